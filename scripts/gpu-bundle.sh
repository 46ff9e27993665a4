#!/usr/bin/env bash
# Copies stripped binaries and test data to build/gpu-bundle. From a checkout on a GPU host
# with no LLVM:
#   TILEWRIGHT_BUILD=build/gpu-bundle python3 -m pytest test
#   TILEWRIGHT_BUILD=build/gpu-bundle python3 bench/run.py --rivals RIVALS --entrant bench/entrant.py
set -euo pipefail
python=$(realpath -s "$(command -v "${1:?usage: $0 PYTHON, of the version that the host has}")")
cd "$(dirname "$0")/../build"

limit_mib=60
files=(bin/tilewright bin/tilewright-opt lib/libtilewright_compiler.so lib/libtilewright_runtime.so
  lib/fake-driver/libcuda.so.1)

fail() {
  echo "error: $1" >&2
  rm -rf gpu-bundle
  exit 1
}

rm -rf gpu-bundle
for file in "${files[@]}"; do
  install -D --strip "$file" "gpu-bundle/$file" || fail "cannot copy build/$file"
  if [[ $(LC_ALL=C readelf -d "$file") =~ Shared\ library:\ \[(lib(LLVM|MLIR)[^]]*)\] ]]; then
    fail "build/$file needs ${BASH_REMATCH[1]}; it must link that statically"
  fi
done

# Programs that link the runtime look for it under its versioned name.
cp gpu-bundle/lib/libtilewright_runtime.so gpu-bundle/lib/libtilewright_runtime.so.0

# Only the extension depends on the version of Python.
folder=gpu-python-$("$python" -c 'import sys; print(sys.implementation.cache_tag)')
cmake -S ../python -B "$folder" -G Ninja -DCMAKE_BUILD_TYPE=Release -DPython_EXECUTABLE="$python" \
  -D"$(grep ^DLPACK_INCLUDE_DIR CMakeCache.txt)" \
  -Dnanobind_DIR="$(../.venv/bin/python -m nanobind --cmake_dir)" \
  -DTILEWRIGHT_COMPILER="$PWD/lib/libtilewright_compiler.so" >/dev/null
cmake --build "$folder"
mkdir -p gpu-bundle/python/tilewright/share/tilewright
cp -r ../python/tilewright "$folder/tilewright" gpu-bundle/python
cp -r ../kernels gpu-bundle/python/tilewright/share/tilewright

# The GPU host may have no network to fetch the model from.
../.venv/bin/python ../examples/distilgpt2_mlp.py prepare gpu-bundle/distilgpt2 ||
  fail "cannot prepare the distilgpt2 layer"

size_mib=$(du -sm --apparent-size gpu-bundle | cut -f1)
((size_mib < limit_mib)) || fail "the bundle takes $size_mib MiB, but must be under $limit_mib"
echo "build/gpu-bundle: $size_mib MiB"
