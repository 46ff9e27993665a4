"""runtime.h in ctypes, for the tests of the C functions themselves.

Every other test launches as users do, through the command or the Python package.
"""

import ctypes
import functools
import json
import os
import re
import weakref
from collections.abc import Sequence
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from locations import BUILD, ROOT

CURRENT_CONTEXT = -1
MAX_RANK = 8

_TYPES = re.findall(r'^DTYPE\(\w+, +"(\w+)"', (ROOT / "runtime/src/dtypes.def").read_text(), re.M)
_ARG_TENSOR, _ARG_INTEGER, _ARG_REAL = 1, 2, 3


class Status(IntEnum):
    OK = 0
    INVALID_ARGUMENT = 1
    INVALID_MODULE = 2
    UNSUPPORTED = 3
    UNAVAILABLE = 4
    DRIVER_ERROR = 5
    IO_ERROR = 6
    OUT_OF_MEMORY = 7


class TilewrightError(Exception):
    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class View:
    """Device memory. `dtype` is spelled as in a kernel, and `strides` count elements."""

    data: int
    dtype: str
    sizes: Sequence[int]
    strides: Sequence[int]


Argument = View | int | float


class RawTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("dtype", c_int),
        ("rank", ctypes.c_int32),
        ("sizes", c_int64 * MAX_RANK),
        ("strides", c_int64 * MAX_RANK),
    )


class RawValue(ctypes.Union):
    _fields_ = (("tensor", RawTensor), ("integer", c_int64), ("real", ctypes.c_double))


class RawArg(ctypes.Structure):
    _fields_ = (("kind", c_int), ("value", RawValue))


class RawOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("sm_budget", c_uint32),
        ("stream", c_void_p),
        ("workspace", c_void_p),
        ("workspace_bytes", c_uint64),
    )


class Plan(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("struct_size", "variant", "blocks", "from_ptx")),
        ("workspace_bytes", c_uint64),
    )


@functools.cache
def library() -> ctypes.CDLL:
    runtime = ctypes.CDLL(str(BUILD / "lib" / "libtilewright_runtime.so"))
    launch = [c_void_p, POINTER(RawArg), c_size_t, POINTER(RawOptions)]
    signatures: dict[str, tuple[Any, list[Any]]] = {
        "tw_last_error": (c_char_p, []),
        "tw_module_open": (c_int, [c_char_p, c_size_t, POINTER(c_void_p)]),
        "tw_module_open_file": (c_int, [c_char_p, POINTER(c_void_p)]),
        "tw_module_manifest": (c_void_p, [c_void_p, POINTER(c_size_t)]),
        "tw_module_source": (c_void_p, [c_void_p, POINTER(c_size_t)]),
        "tw_module_bind": (c_int, [c_void_p, POINTER(RawArg), c_size_t, POINTER(ctypes.c_int64)]),
        "tw_module_release": (None, [c_void_p]),
        "tw_kernel_load": (c_int, [c_void_p, c_int, POINTER(c_void_p)]),
        "tw_kernel_launch": (c_int, launch),
        "tw_kernel_plan": (c_int, [*launch, POINTER(Plan)]),
        "tw_kernel_release": (None, [c_void_p]),
    }
    for name, (result, parameters) in signatures.items():
        function = getattr(runtime, name)
        function.restype, function.argtypes = result, parameters
    return runtime


def check(status: int) -> None:
    if status != Status.OK:
        raise TilewrightError(Status(status), library().tw_last_error().decode(errors="replace"))


class _Handle:
    """Owns a C handle until `close`, or until it is collected."""

    def __init__(self, handle: c_void_p, release: Any) -> None:
        self._handle = handle
        self._release = weakref.finalize(self, release, handle)

    @property
    def handle(self) -> c_void_p:
        assert self._release.alive
        return self._handle

    def close(self) -> None:
        self._release()


class Module(_Handle):
    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Module":
        handle = c_void_p()
        check(library().tw_module_open_file(os.fsencode(path), byref(handle)))
        return cls(handle, library().tw_module_release)

    @classmethod
    def from_bytes(cls, image: bytes) -> "Module":
        handle = c_void_p()
        check(library().tw_module_open(image, len(image), byref(handle)))
        return cls(handle, library().tw_module_release)

    def _text(self, getter: Any) -> str:
        size = c_size_t()
        start = getter(self.handle, byref(size))
        return ctypes.string_at(start, size.value).decode()

    @property
    def manifest(self) -> Any:
        return json.loads(self._text(library().tw_module_manifest))

    @property
    def source(self) -> str:
        return self._text(library().tw_module_source)

    def load(self, device: int = 0) -> "Kernel":
        """Loads into the primary context of `device`, or into CURRENT_CONTEXT."""
        handle = c_void_p()
        check(library().tw_kernel_load(self.handle, device, byref(handle)))
        return Kernel(handle, library().tw_kernel_release)


def pack(args: Sequence[Argument]) -> "ctypes.Array[RawArg]":
    raw = (RawArg * len(args))()
    for arg, slot in zip(args, raw, strict=True):
        if isinstance(arg, View):
            # The runtime refuses a rank past MAX_RANK before it looks at the sizes.
            sizes, strides = tuple(arg.sizes)[:MAX_RANK], tuple(arg.strides)[:MAX_RANK]
            tensor = RawTensor(
                arg.data, _TYPES.index(arg.dtype) + 1, len(arg.sizes), sizes, strides
            )
            slot.kind, slot.value.tensor = _ARG_TENSOR, tensor
        elif isinstance(arg, int):
            slot.kind, slot.value.integer = _ARG_INTEGER, arg
        else:
            slot.kind, slot.value.real = _ARG_REAL, arg
    return raw


class Kernel(_Handle):
    def launch(self, *args: Argument, stream=0, sm_budget=0, workspace=None) -> None:
        """`workspace` is an address and a size."""
        options = RawOptions(ctypes.sizeof(RawOptions), sm_budget, stream, *workspace or ())
        check(library().tw_kernel_launch(self.handle, pack(args), len(args), options))

    def plan(self, *args: Argument, stream=0, sm_budget=0) -> Plan:
        plan = Plan(ctypes.sizeof(Plan))
        options = RawOptions(ctypes.sizeof(RawOptions), sm_budget, stream)
        check(library().tw_kernel_plan(self.handle, pack(args), len(args), options, plan))
        return plan
