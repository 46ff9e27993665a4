"""Where the tests find the sources and what was built from them."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TILEWRIGHT_BUILD") or ROOT / "build").resolve()
TILEWRIGHT = BUILD / "bin" / "tilewright"
OPT = BUILD / "bin" / "tilewright-opt"
#: As LD_LIBRARY_PATH, this puts the fake in place of the CUDA driver.
FAKE_DRIVER = BUILD / "lib" / "fake-driver"
ON_FAKE_DRIVER = {"LD_LIBRARY_PATH": str(FAKE_DRIVER)}
_PROGRAMS = [*ROOT.glob("kernels/*.mlir"), *ROOT.glob("examples/*.mlir")]
#: These take each other's results, so they have tests of their own.
ATTENTION_FILES = {ROOT / "kernels" / f"{x}.mlir" for x in ("attention_ranges", "flash_attention")}
SHIPPED = sorted(set(_PROGRAMS) - ATTENTION_FILES)
