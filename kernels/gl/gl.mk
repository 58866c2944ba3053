# The OpenGL device, which TAGS=gl turns on. go-gl needs the egl tag to work without a display.

ifneq ($(filter gl,$(shell echo '$(TAGS)' | tr , ' ')),)
BUILD_TAGS += egl
gpu-kit: gpu-kit-gl
endif

.PHONY: test-gl gpu-kit-gl

test-gl:
	$(GO) test -count=1 -tags gl,egl ./kernels/gl/...

# It is a binary of its own because it does not start without libEGL.
gpu-kit-gl:
	mkdir -p '$(KIT)'
	$(call KIT_GO,build -tags 'gl egl',tadpole-gl) ./cmd/tadpole
