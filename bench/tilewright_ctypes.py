"""A ctypes binding of the C runtime, for the benchmarks and the tests.

    kernel = Module.open("gemm.twm").load()
    kernel.launch(a, b.T, c, 1.0, 0.0, stream=torch.cuda.current_stream().cuda_stream)

A tensor is a `View`, or a PyTorch CUDA tensor with any strides. PyTorch is not imported.

Some launches need a workspace. Zero it once, and keep one for each stream:

    size = kernel.plan(*args).workspace_bytes
    kernel.launch(*args, workspace=torch.zeros(size, dtype=torch.uint8, device="cuda"))
"""

import ctypes
import functools
import json
import numbers
import os
import weakref
from collections.abc import Sequence
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, Protocol

ROOT = Path(__file__).resolve().parents[1]
CURRENT_CONTEXT = -1
MAX_RANK = 8

# In the order of tw_dtype, which starts at 1: the manifest's name, and PyTorch's.
_DTYPES = {
    "i1": "torch.bool",
    "i8": "torch.int8",
    "i16": "torch.int16",
    "i32": "torch.int32",
    "i64": "torch.int64",
    "index": None,
    "f8E4M3FN": "torch.float8_e4m3fn",
    "f8E5M2": "torch.float8_e5m2",
    "f16": "torch.float16",
    "bf16": "torch.bfloat16",
    "f32": "torch.float32",
}
_DTYPE_CODES = {name: code for code, name in enumerate(_DTYPES, 1)}
_FROM_TORCH = {theirs: ours for ours, theirs in _DTYPES.items()}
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


class TorchTensor(Protocol):
    @property
    def device(self) -> Any: ...
    @property
    def dtype(self) -> Any: ...
    @property
    def shape(self) -> Sequence[int]: ...
    @property
    def nbytes(self) -> int: ...
    def is_contiguous(self) -> bool: ...
    def stride(self) -> Sequence[int]: ...
    def data_ptr(self) -> int: ...


Argument = View | TorchTensor | int | float
# A contiguous tensor of any type, or an address and a size in bytes.
Workspace = TorchTensor | tuple[int, int]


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


def build_dir() -> Path:
    """The folder that holds bin/ and lib/."""
    return Path(os.environ.get("TILEWRIGHT_BUILD") or ROOT / "build").resolve()


@functools.cache
def library() -> ctypes.CDLL:
    runtime = ctypes.CDLL(str(build_dir() / "lib" / "libtilewright_runtime.so"))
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


def _invalid(message: str) -> TilewrightError:
    return TilewrightError(Status.INVALID_ARGUMENT, message)


class _Handle:
    """Owns a C handle until `close`, or until it is collected."""

    def __init__(self, handle: c_void_p, release: Any) -> None:
        self._handle = handle
        self._release = weakref.finalize(self, release, handle)

    @property
    def handle(self) -> c_void_p:
        if not self._release.alive:
            raise _invalid(f"the {type(self).__name__.lower()} is closed")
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
        return Kernel(handle, device, [argument["name"] for argument in self.manifest["arguments"]])


class Kernel(_Handle):
    """Keep one alive until its launches finish, and while a graph that captured it is in use."""

    def __init__(self, handle: c_void_p, device: int, names: list[str]) -> None:
        super().__init__(handle, library().tw_kernel_release)
        self._device = device
        self._names = names

    def launch(
        self,
        *args: Argument,
        stream: int = 0,
        sm_budget: int = 0,
        workspace: Workspace | None = None,
    ) -> None:
        options = self._options(stream, sm_budget)
        if workspace is not None:
            options.workspace, options.workspace_bytes = self._workspace(workspace)
        check(library().tw_kernel_launch(self.handle, self.pack(args), len(args), options))

    def plan(self, *args: Argument, sm_budget: int = 0) -> Plan:
        """The variant, the grid and the size of workspace that `launch` would use."""
        plan, options = Plan(ctypes.sizeof(Plan)), self._options(0, sm_budget)
        check(library().tw_kernel_plan(self.handle, self.pack(args), len(args), options, plan))
        return plan

    def pack(self, args: Sequence[Argument]) -> "ctypes.Array[RawArg]":
        raw = (RawArg * len(args))()
        # The runtime reports a wrong count.
        for name, arg, slot in zip(self._names, args, raw, strict=False):
            if isinstance(arg, int | numbers.Integral):
                slot.kind, slot.value.integer = _ARG_INTEGER, int(arg)
                if slot.value.integer != arg:
                    raise _invalid(f"{name} is {arg}, which does not fit in 64 bits")
            elif isinstance(arg, float | numbers.Real):
                slot.kind, slot.value.real = _ARG_REAL, float(arg)
            else:
                view = arg if isinstance(arg, View) else self._view(name, arg)
                slot.kind, slot.value.tensor = _ARG_TENSOR, self._tensor(name, view)
        return raw

    def _workspace(self, given: Workspace) -> tuple[int, int]:
        if isinstance(given, tuple):
            if len(given) != 2 or not all(isinstance(n, int) and 0 <= n < 1 << 64 for n in given):
                raise _invalid(f"the workspace is {given}, not an address and a size")
            return given
        self._check_device("the workspace", given, "an address and a size")
        if not given.is_contiguous():
            raise _invalid("the workspace must be contiguous")
        return given.data_ptr(), given.nbytes

    def _check_device(self, name: str, tensor: TorchTensor, other: str) -> None:
        if not hasattr(tensor, "data_ptr"):
            raise _invalid(f"{name} is a {type(tensor).__name__}, not a CUDA tensor or {other}")
        if tensor.device.type != "cuda":
            raise _invalid(f"{name} is on {tensor.device}, not on a CUDA device")
        if self._device not in (CURRENT_CONTEXT, tensor.device.index):
            raise _invalid(f"{name} is on {tensor.device}, but the kernel on cuda:{self._device}")

    def _view(self, name: str, tensor: TorchTensor) -> View:
        self._check_device(name, tensor, "a number")
        dtype = _FROM_TORCH.get(str(tensor.dtype), str(tensor.dtype))
        return View(tensor.data_ptr(), dtype, tensor.shape, tensor.stride())

    @staticmethod
    def _tensor(name: str, view: View) -> RawTensor:
        if view.dtype not in _DTYPE_CODES:
            raise _invalid(f"{name} has elements of {view.dtype}, which no kernel takes")
        rank = len(view.sizes)
        if len(view.strides) != rank:
            raise _invalid(f"{name} has {rank} sizes, but {len(view.strides)} strides")
        # The runtime refuses a rank past MAX_RANK before it looks at the sizes.
        sizes, strides = tuple(view.sizes)[:MAX_RANK], tuple(view.strides)[:MAX_RANK]
        return RawTensor(view.data, _DTYPE_CODES[view.dtype], rank, sizes, strides)

    @staticmethod
    def _options(stream: int, sm_budget: int) -> RawOptions:
        if not 0 <= sm_budget < 1 << 32:
            raise _invalid(f"the SM budget is {sm_budget}, but must be from 0 to 2^32 - 1")
        return RawOptions(ctypes.sizeof(RawOptions), sm_budget, stream)
