"""Where the tests find the sources and what was built from them."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TILEWRIGHT_BUILD") or ROOT / "build").resolve()
TILEWRIGHT = BUILD / "bin" / "tilewright"
