"""The arrays of other libraries: their types, their streams, and making new ones.

No library is imported here. One that made an argument is already in `sys.modules`.
"""

import sys
from collections.abc import Sequence
from typing import Any

from tilewright._errors import ArgumentError

#: From a kernel's name for a type to the one that PyTorch and NumPy share, in tw_dtype's order.
TYPE_NAMES = {
    "i1": "bool",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "index": "int64",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E5M2": "float8_e5m2",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
}
_OUR_NAMES = {theirs: ours for ours, theirs in reversed(TYPE_NAMES.items())}
# DLPack's number for the legacy default stream, which is 0 to the driver.
_DEFAULT_STREAM = 1
_HOST_DEVICES = (1, 3)


def type_name(dtype: object) -> str | None:
    """A kernel's name for a dtype of PyTorch's or NumPy's."""
    return _OUR_NAMES.get(str(getattr(dtype, "__name__", dtype)).removeprefix("torch."))


def _is_from(value: object, library: str, kind: str) -> bool:
    return library in sys.modules and isinstance(value, getattr(sys.modules[library], kind))


def stream_handle(stream: object) -> int:
    if isinstance(stream, int) and 0 <= stream < 2**64:
        return stream
    if protocol := getattr(stream, "__cuda_stream__", None):
        return int((protocol() if callable(protocol) else protocol)[1])
    for name in ("cuda_stream", "ptr"):
        if hasattr(stream, name):
            return int(getattr(stream, name))
    raise ArgumentError(f"stream must be a CUDA stream or its handle, not {stream!r}")


def current_stream(array: Any) -> int:
    """The stream on which the library of `array` is working."""
    if _is_from(array, "torch", "Tensor"):
        cuda = sys.modules["torch"].cuda
        return stream_handle(cuda.current_stream(array.device)) if array.is_cuda else 0
    if _is_from(array, "cupy", "ndarray"):
        return stream_handle(sys.modules["cupy"].cuda.get_current_stream(array.device.id))
    return 0


def export(name: str, array: Any, stream: int) -> tuple[object, int]:
    """A DLPack capsule that is ready for `stream`, and a tw_dtype if the capsule's is not it."""
    if not hasattr(array, "__dlpack__"):
        raise ArgumentError(f"{name} must be a tensor, not {type(array).__name__}")
    dtype = 0
    if _is_from(array, "torch", "Tensor"):
        array = array.detach()
    elif _is_from(array, "numpy", "ndarray") and (ours := type_name(array.dtype)):
        # NumPy exports none of the types that ml_dtypes adds to it.
        dtype = list(TYPE_NAMES).index(ours) + 1
        array = array.view(f"u{array.itemsize}")
    try:
        on_host = array.__dlpack_device__()[0] in _HOST_DEVICES
        options = {} if on_host else {"stream": stream or _DEFAULT_STREAM}
        try:
            capsule = array.__dlpack__(max_version=(1, 0), **options)
        except TypeError:
            capsule = array.__dlpack__(**options)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(f"{name} has no memory that a kernel can use: {error}") from error
    if type(capsule).__name__ != "PyCapsule":
        raise ArgumentError(f"{name} has a __dlpack__ that returns no capsule")
    return capsule, dtype


def zeros(name: str, like: Any, shape: Sequence[int], kernel_type: str) -> Any:
    """A new array for the argument `name`, from the library and on the device of `like`."""
    dtype = TYPE_NAMES[kernel_type]
    if _is_from(like, "torch", "Tensor"):
        return like.new_zeros(shape, dtype=getattr(sys.modules["torch"], dtype))
    try:
        if _is_from(like, "numpy", "ndarray"):
            return sys.modules["numpy"].zeros(shape, dtype)
        if _is_from(like, "cupy", "ndarray"):
            with like.device:
                return sys.modules["cupy"].zeros(shape, dtype)
    except TypeError as error:
        raise ArgumentError(f"{name} holds {dtype}, for which NumPy needs ml_dtypes") from error
    raise ArgumentError(
        f"{name} has to be passed: only PyTorch, NumPy and CuPy arrays can be made to match"
    )
