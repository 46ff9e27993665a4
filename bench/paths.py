"""Where the benchmarks find the sources and what was built from them."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
#: The folder that holds bin/ and lib/.
BUILD = Path(os.environ.get("TILEWRIGHT_BUILD") or ROOT / "build").resolve()
