# The OpenGL device. go-gl needs the egl tag to work without a display.

ifneq ($(filter gl,$(shell echo '$(TAGS)' | tr , ' ')),)
BUILD_TAGS += egl
endif

.PHONY: test-gl

test-gl:
	$(GO) test -count=1 -tags 'gl egl' ./kernels/gl/...
