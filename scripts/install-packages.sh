#!/usr/bin/env bash
# Installs the Debian 12 packages that the build needs and the machine lacks.
# With --lint, also those that `make lint` needs; with --fuzz, those of `make fuzz`.
set -euo pipefail

packages=(
  ccache clang-22 cmake lld-22 make ninja-build python3-dev python3-venv
  libmlir-22-dev llvm-22-dev llvm-22-tools mlir-22-tools libzstd-dev zlib1g-dev
  # The tests compile C and C++ programs, and the GPU bundle is stripped.
  binutils g++ gcc pkgconf
  # Text in the public domain, for a language model to read.
  miscfiles
)
case "$*" in
  "") ;;
  --lint) packages+=(clang-format-22 clang-tidy-22 git) ;;
  --fuzz) packages+=(libclang-rt-22-dev) ;;
  *) echo "usage: $0 [--lint | --fuzz]" >&2; exit 2 ;;
esac

if ! command -v apt-get >/dev/null; then
  echo "note: there is no apt-get here, so nothing was installed." >&2
  echo "note: the build needs the equivalents of: ${packages[*]}" >&2
  exit 0
fi

missing=()
for package in "${packages[@]}"; do
  if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
    missing+=("$package")
  fi
done
((${#missing[@]})) || exit 0

as_root=()
if ((EUID != 0)); then
  if ! command -v sudo >/dev/null; then
    echo "error: there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
    exit 1
  fi
  as_root=(sudo)
fi

"${as_root[@]}" apt-get update -q
if ! "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -q -y --no-install-recommends "${missing[@]}"; then
  echo "error: could not install: ${missing[*]}" >&2
  echo "note: Debian 12 has LLVM 22 in bookworm-security, which must be among apt's sources." >&2
  exit 1
fi
