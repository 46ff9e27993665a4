# make             build the compiler and the runtime into build/
# make demo        install what is missing, build, then compile, run and check a GEMM
# make setup       install everything that building, testing and linting need
# make test        run every test; those that need a GPU run where there is one
# make lint        check formatting, then run ruff, mypy and clang-tidy
# make format      reformat the sources in place
# make gpu-bundle  gather what a GPU host with no LLVM needs, in build/gpu-bundle

export PATH := $(CURDIR)/.venv/bin:$(PATH)

sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
C_SOURCES = $(call sources,'*.c' '*.cpp' '*.h')
TYPED_PYTHON = $(call sources,'*.py' ':!test/')

.PHONY: build demo setup venv test lint format gpu-bundle
.NOTPARALLEL:

build: build/build.ninja
	cmake --build build

build/build.ninja:
	cmake -S . -B build -G Ninja

setup:
	scripts/install-packages.sh --lint
	scripts/install-venv.sh

venv:
	scripts/install-venv.sh

demo:
	scripts/install-packages.sh
	$(MAKE) venv build
	mkdir -p build/demo
	build/bin/tilewright compile kernels/gemm.mlir --emit ptx -o build/demo/gemm.ptx
	.venv/bin/python examples/demo.py build/demo

test: venv build
	.venv/bin/lit -sv build/test
	.venv/bin/pytest -n auto test

# clang-tidy reads the generated headers and the precompiled one, so it needs the build.
lint: venv build
	clang-format-22 --dry-run --Werror $(C_SOURCES)
	.venv/bin/ruff format --check
	.venv/bin/ruff check
	.venv/bin/mypy $(TYPED_PYTHON)
	run-clang-tidy-22 -p build -quiet '^(?!$(CURDIR)/build/).*\.(c|cpp)$$'

format: venv
	clang-format-22 -i $(C_SOURCES)
	.venv/bin/ruff check --select I --fix
	.venv/bin/ruff format

gpu-bundle: venv build
	scripts/gpu-bundle.sh
