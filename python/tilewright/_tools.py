"""The commands that a wheel puts on PATH."""

import os
import signal
import sys
from typing import NoReturn

from tilewright._locations import PREFIX


def _become(name: str) -> NoReturn:
    # Python ignores this signal, and a program that it starts would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(PREFIX / "bin" / name, [name, *sys.argv[1:]])


def tilewright() -> NoReturn:
    _become("tilewright")


def tilewright_lsp() -> NoReturn:
    _become("tilewright-lsp")


def tilewright_opt() -> NoReturn:
    _become("tilewright-opt")
