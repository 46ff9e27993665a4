#!/usr/bin/env bash
# Brings .venv up to date with requirements.txt, and puts a ptxas in it if PATH has none.
# With --test, it adds what the tests and the linters need, PyTorch among them.
set -euo pipefail
cd "$(dirname "$0")/.."

case "$*" in
  "") list=requirements.txt ;;
  --test) list=requirements-test.txt ;;
  *) echo "usage: $0 [--test]" >&2; exit 2 ;;
esac

if ! cat scripts/requirements*.txt | cmp -s - ".venv/installed-$list"; then
  [[ -x .venv/bin/pip ]] || python3 -m venv .venv
  .venv/bin/pip install -q --disable-pip-version-check -r "scripts/$list"
  cat scripts/requirements*.txt >".venv/installed-$list"
fi

if [[ ! -x .venv/bin/ptxas ]] && ! command -v ptxas >/dev/null; then
  # ptxas needs none of the rest of the toolkit.
  .venv/bin/pip install -q --disable-pip-version-check --no-deps nvidia-cuda-nvcc==13.0.88
  ln -sfr .venv/lib/python3*/site-packages/nvidia/cu13/bin/ptxas .venv/bin/ptxas
  .venv/bin/ptxas --version
fi
