#!/usr/bin/env bash
# Brings .venv up to date with requirements.txt, and puts a ptxas in it if PATH has none.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! cmp -s scripts/requirements.txt .venv/installed-requirements.txt; then
  [[ -x .venv/bin/pip ]] || python3 -m venv .venv
  .venv/bin/pip install -q --disable-pip-version-check -r scripts/requirements.txt
  cp scripts/requirements.txt .venv/installed-requirements.txt
fi

if [[ ! -x .venv/bin/ptxas ]] && ! command -v ptxas >/dev/null; then
  # ptxas needs none of the rest of the toolkit.
  .venv/bin/pip install -q --disable-pip-version-check --no-deps nvidia-cuda-nvcc==13.0.88
  ln -sfr .venv/lib/python3*/site-packages/nvidia/cu13/bin/ptxas .venv/bin/ptxas
  .venv/bin/ptxas --version
fi
