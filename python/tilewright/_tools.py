"""The commands that a wheel puts on PATH."""

import functools
import os
import signal
import sys
from typing import NoReturn

from tilewright._locations import PREFIX


def _become(name: str) -> NoReturn:
    # Python ignores this signal, and a program that it starts would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(PREFIX / "bin" / name, [name, *sys.argv[1:]])


tilewright, tilewright_lsp, tilewright_opt = (
    functools.partial(_become, f"tilewright{suffix}") for suffix in ("", "-lsp", "-opt")
)
