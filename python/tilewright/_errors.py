"""What can go wrong."""

import os
import sys
import warnings


class Error(Exception):
    """The base of Tilewright's exceptions."""


class ArgumentError(Error, TypeError, ValueError):
    """An argument is missing, or has the wrong type, shape or device. Nothing ran."""


class CompileError(Error, ValueError):
    """The kernel, or a parameter's value, was refused. The message quotes the source."""


class RunError(Error, RuntimeError):
    """The interpreter or the CUDA driver could not do the work."""


class CompileWarning(UserWarning):
    """The kernel works, but is slower, or slower to load, than it could be."""


def deliver(fault: int, message: str, warned: str, printed: str) -> None:
    """Acts on a report from the extension, whose faults are numbered from 1."""
    if printed:
        sys.stdout.write(printed)
    if warned:
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_code.co_filename.startswith(os.path.dirname(__file__)):
            frame, level = frame.f_back, level + 1
        warnings.warn(warned.rstrip(), CompileWarning, stacklevel=level)
    if fault:
        raise (ArgumentError, CompileError, RunError)[fault - 1](message)
