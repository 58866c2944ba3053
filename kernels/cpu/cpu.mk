GENERATE += generate-x86
LINT += lint-x86-generator

.PHONY: generate-x86 lint-x86-generator test-avx512

generate-x86:
	cd kernels/cpu/internal/gen && $(GO) run .

lint-x86-generator:
	cd kernels/cpu/internal/gen && $(GO) vet . && golangci-lint run .
