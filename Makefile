# make             build the compiler and the runtime into build/
# make python      also build the Python package, into build/python
# make demo        install what is missing, build, then compile, run and check a GEMM
# make setup       install everything that building, testing and linting need
# make test        run every test; those that need a GPU run where there is one
# make test-wheel  build a wheel from the latest commit, and try it in a clean environment
# make fuzz        fuzz each parser under sanitizers, for FUZZ_SECONDS
# make lint        check formatting, then run ruff, mypy and clang-tidy
# make format      reformat the sources in place
# make gpu-bundle  gather what a GPU host with no LLVM needs, in build/gpu-bundle

export PATH := $(CURDIR)/.venv/bin:$(PATH)

sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
C_SOURCES = $(call sources,'*.c' '*.cpp' '*.h')
TYPED_PYTHON = $(call sources,'*.py' '*.pyi' ':!test/')
# The Python that the GPU host has, or one of the same version.
GPU_PYTHON = .venv/bin/python
FUZZ_TARGETS = module settings syntax tensor tuning
FUZZ_SECONDS = 600

.PHONY: build python demo setup venv test-venv test test-wheel fuzz lint format gpu-bundle
.NOTPARALLEL:

build: build/build.ninja
	cmake --build build

build/build.ninja:
	cmake -S . -B build -G Ninja

python: venv
	cmake -S . -B build -G Ninja -DTILEWRIGHT_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/.venv/bin/python
	cmake --build build

setup:
	scripts/install-packages.sh --lint
	scripts/install-venv.sh --test

venv:
	scripts/install-venv.sh

test-venv:
	scripts/install-venv.sh --test

demo:
	scripts/install-packages.sh
	$(MAKE) venv build
	mkdir -p build/demo
	build/bin/tilewright compile kernels/gemm.mlir --emit ptx -o build/demo/gemm.ptx
	.venv/bin/python examples/demo.py build/demo

test: test-venv python
	.venv/bin/lit -sv build/test
	.venv/bin/pytest -n auto --dist worksteal test

test-wheel: test-venv
	.venv/bin/pytest test/wheel --wheel

# The ordinary build prints some of the seeds.
fuzz: test-venv build
	scripts/install-packages.sh --fuzz
	cmake -S . -B build/fuzz -G Ninja -DTILEWRIGHT_FUZZ=ON
	cmake --build build/fuzz --target fuzzers
	.venv/bin/python test/fuzz/seeds.py build/fuzz/corpus
	cd build/fuzz && for target in $(FUZZ_TARGETS); do \
	  test/fuzz/fuzz-$$target -max_total_time=$(FUZZ_SECONDS) -max_len=8192 -timeout=10 \
	    -print_funcs=0 -artifact_prefix=$$target- corpus/$$target || exit; \
	done

# clang-tidy reads the generated headers and the precompiled one, so it needs the build.
lint: test-venv python
	@clang-format-22 --dry-run --Werror $(C_SOURCES)
	.venv/bin/ruff format --check
	.venv/bin/ruff check
	.venv/bin/mypy $(TYPED_PYTHON)
	run-clang-tidy-22 -p build -quiet '^(?!$(CURDIR)/(build|\.venv)/).*\.(c|cpp)$$'

format: test-venv
	@clang-format-22 -i $(C_SOURCES)
	.venv/bin/ruff check --select I --fix
	.venv/bin/ruff format

gpu-bundle: test-venv python
	scripts/gpu-bundle.sh $(GPU_PYTHON)
