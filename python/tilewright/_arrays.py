"""What a call needs from the libraries that own its arrays.

No library is imported here. One that made an argument is already in `sys.modules`.
"""

import contextlib
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from tilewright._errors import ArgumentError
from tilewright._native import TYPES

_Function = TypeVar("_Function", bound=Callable[..., Any])

_OUR_NAMES = {theirs: ours for ours, theirs in reversed(TYPES.items())}
# DLPack's number for the legacy default stream, which is 0 to the driver.
_DEFAULT_STREAM = 1
_HOST_DEVICES = (1, 3)


def type_name(dtype: object) -> str | None:
    """A kernel's name for a dtype of PyTorch's or NumPy's."""
    return _OUR_NAMES.get(str(getattr(dtype, "__name__", dtype)).removeprefix("torch."))


def unbox(value: Any) -> Any:
    """Python's own bool or number for a scalar of NumPy's. Anything else stays as it is."""
    numpy = sys.modules.get("numpy")
    return value.item() if numpy and isinstance(value, numpy.generic) else value


def stream_handle(stream: object) -> int:
    if isinstance(stream := unbox(stream), int) and 0 <= stream < 2**64:
        return stream
    if protocol := getattr(stream, "__cuda_stream__", None):
        return int((protocol() if callable(protocol) else protocol)[1])
    for name in ("cuda_stream", "ptr"):
        if hasattr(stream, name):
            return int(getattr(stream, name))
    raise ArgumentError(f"stream must be a CUDA stream or its handle, not {stream!r}")


def outside_dynamo(function: _Function) -> _Function:
    """The same function, which `torch.compile` calls and does not follow."""
    is_loaded = "torch._dynamo" in sys.modules
    return sys.modules["torch"]._disable_dynamo(function) if is_loaded else function


class Library:
    """One of which nothing is known but that it has DLPack."""

    #: Its arrays never change, and it cannot be told that a new one is still being written.
    is_immutable = False

    def current_stream(self, array: Any) -> int | None:
        return None

    def export(self, array: Any, stream: int) -> tuple[object, int]:
        """A DLPack capsule that is ready for `stream`, and a tw_dtype if its own is wrong."""
        on_host = array.__dlpack_device__()[0] in _HOST_DEVICES
        options = {} if on_host else {"stream": stream or _DEFAULT_STREAM}
        try:
            return array.__dlpack__(max_version=(1, 0), **options), 0
        except TypeError:
            return array.__dlpack__(**options), 0

    def zeros(self, like: Any, shape: Sequence[int], dtype: str, stream: object) -> Any:
        """A new array beside `like`, for work on `stream`, or on the current one for None."""
        raise TypeError("only PyTorch, NumPy, CuPy and JAX arrays can be made to match")

    def keep(self, array: Any, stream: object) -> bool:
        """Asks that the memory outlast the work on `stream`, and says whether it will."""
        return False

    def writing(
        self, arrays: Mapping[str, Any], written: Sequence[str]
    ) -> contextlib.AbstractContextManager[None]:
        """Surrounds a launch that is given these of its arrays."""
        return contextlib.nullcontext()


class _NumPy(Library):
    def export(self, array: Any, stream: int) -> tuple[object, int]:
        if "numpy.ma" in sys.modules and sys.modules["numpy.ma"].is_masked(array):
            raise TypeError("some of it is masked; pass its filled()")
        if not (ours := type_name(array.dtype)):
            return super().export(array, stream)
        # NumPy exports none of the types that ml_dtypes adds to it.
        capsule, _ = super().export(array.view(f"u{array.itemsize}"), stream)
        return capsule, list(TYPES).index(ours) + 1

    def zeros(self, like: Any, shape: Sequence[int], dtype: str, stream: object) -> Any:
        try:
            return sys.modules["numpy"].zeros(shape, dtype)
        except TypeError:
            raise TypeError(f"it holds {dtype}, for which NumPy needs ml_dtypes") from None


class _CuPy(Library):
    def current_stream(self, array: Any) -> int:
        return int(sys.modules["cupy"].cuda.get_current_stream(array.device.id).ptr)

    def zeros(self, like: Any, shape: Sequence[int], dtype: str, stream: object) -> Any:
        cupy = sys.modules["cupy"]
        own: Any = stream if isinstance(stream, cupy.cuda.Stream) else contextlib.nullcontext()
        with like.device, own:
            return cupy.zeros(shape, dtype)


class _Jax(Library):
    is_immutable = True

    def zeros(self, like: Any, shape: Sequence[int], dtype: str, stream: object) -> Any:
        jax = sys.modules["jax"]
        if jax.dtypes.canonicalize_dtype(dtype) != dtype:
            raise TypeError(f"it holds {dtype}, for which JAX needs jax_enable_x64")
        with jax.ensure_compile_time_eval():
            return jax.numpy.zeros(shape, dtype, device=like.device)


_KNOWN = {("numpy", "ndarray"): _NumPy(), ("cupy", "ndarray"): _CuPy(), ("jax", "Array"): _Jax()}
_UNKNOWN = Library()


def library_of(name: str, array: object) -> Library:
    def is_a(module: str, kind: str) -> bool:
        return isinstance(array, getattr(sys.modules.get(module), kind, ()))

    if is_a("torch", "Tensor"):
        from tilewright._torch import PYTORCH

        return PYTORCH
    for kind, library in _KNOWN.items():
        if is_a(*kind):
            return library
    if not hasattr(array, "__dlpack__"):
        raise ArgumentError(f"{name} must be a tensor, not {type(array).__name__}")
    return _UNKNOWN
