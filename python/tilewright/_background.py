"""Compiling the variants that no call has needed yet."""

import atexit
import os
import time

from tilewright import _native
from tilewright._errors import ArgumentError

_SETTING = "TILEWRIGHT_BACKGROUND_THREADS"

atexit.register(_native.stop_compiling)


def count_threads() -> int:
    """How many variants may be compiled at a time."""
    cores = len(os.sched_getaffinity(0))
    asked = os.environ.get(_SETTING) or str(max(cores // 4, 1))
    if not asked.isdecimal():
        raise ArgumentError(f"{_SETTING} must be a whole number, 0 or more, not {asked!r}")
    return min(int(asked), cores)


def finish_compiling() -> None:
    """Waits until nothing is being compiled in the background."""
    while _native.is_compiling():
        time.sleep(0.01)
