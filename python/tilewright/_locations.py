"""Where the package keeps things."""

import os
import sys
from pathlib import Path

#: The installed tree, with the tools, the C runtime and its CMake package.
PREFIX = Path(__file__).parent
#: The shipped .mlir kernels.
KERNELS = PREFIX / "share" / "tilewright" / "kernels"


def cache_folder() -> str:
    """Where compiled kernels are kept; empty for nowhere."""
    if (chosen := os.environ.get("TILEWRIGHT_CACHE_DIR")) is not None:
        return chosen and os.path.abspath(os.path.expanduser(chosen))
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.abspath(os.path.join(caches, "tilewright"))


def tuning_path(kernel: str | None, named: str | os.PathLike[str] | None) -> str:
    """Where a kernel's tuning results are kept, as for the command; empty for nowhere."""
    if named is None:
        beside = kernel.removesuffix(".mlir") + ".tuning.json" if kernel else ""
        named = os.environ.get("TILEWRIGHT_TUNING", beside)
    return os.path.abspath(named) if named else ""


def package_folders() -> list[str]:
    """Where NVIDIA's wheels or Triton may have put a ptxas."""
    return [os.path.abspath(f) for f in sys.path if isinstance(f, str) and f.isprintable()]
