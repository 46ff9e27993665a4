"""What all the operators share: registering, checking arguments and launching."""

import contextvars
import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch._C import (
    _are_functorch_transforms_active,
    _is_torch_function_mode_enabled,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad, profiler
from torch.compiler import is_compiling

from tilewright._errors import ArgumentError
from tilewright._kernel import Kernel, load
from tilewright._locations import KERNELS
from tilewright._torch import forbid_gradient, has_tangent

P = ParamSpec("P")
R = TypeVar("R")

I8 = (torch.int8,)
F32 = (torch.float32,)
HALVES = (torch.float16, torch.bfloat16)
FLOATS = (*HALVES, torch.float32)
FP8 = (torch.float8_e4m3fn, torch.float8_e5m2)

_PLAIN = (Tensor, torch.nn.Parameter)
_HOLDERS = (Tensor, list, tuple)

shapes_only = contextvars.ContextVar("shapes_only", default=False)


def is_plain_call(args: Iterable[object], may_track: bool = False) -> bool:
    """Whether PyTorch's dispatcher would only run the function, in several times as long.

    With `may_track`, it might also record the call for a backward pass.
    """
    if is_compiling() or (
        _len_torch_dispatch_stack()
        or _is_torch_function_mode_enabled()
        or _are_functorch_transforms_active()
        or _is_tracing()
        or profiler._is_profiler_enabled
        or forward_ad._current_level >= 0
    ):
        return False
    is_tracking = not may_track and torch.is_grad_enabled()
    arg: Any
    for arg in args:
        if type(arg) in _PLAIN:
            if arg.is_meta or arg.is_neg() or (is_tracking and arg.requires_grad):
                return False
        elif arg is not None and isinstance(arg, _HOLDERS):
            return False
    return True


def operator(*mutates: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Makes a function into torch.ops.tilewright.NAME, less any leading underscore.

    Its fake version is the same function with `launch` switched off, so the two cannot disagree.
    """

    def register(function: Callable[P, R]) -> Callable[P, R]:
        name = function.__name__.lstrip("_")
        definition = torch.library.custom_op(f"tilewright::{name}", function, mutates_args=mutates)

        @definition.register_fake
        def _(*args: P.args, **named: P.kwargs) -> R:
            before = shapes_only.set(True)
            try:
                return function(*args, **named)
            finally:
                shapes_only.reset(before)

        overload: Callable[P, R] = getattr(torch.ops.tilewright, name).default

        written = [list(inspect.signature(function).parameters).index(each) for each in mutates]

        @functools.wraps(function)
        def call(*args: P.args, **named: P.kwargs) -> R:
            if is_plain_call((*args, *named.values())):
                return function(*args, **named)
            if forward_ad._current_level >= 0 and any(map(has_tangent, [*args, *named.values()])):
                raise ArgumentError(f"an argument has a tangent, and {name} has no derivative")
            if not written or not torch.is_grad_enabled():
                return overload(*args, **named)
            tracked = [arg for arg in args if isinstance(arg, Tensor) and arg.requires_grad]
            if not tracked:
                return overload(*args, **named)
            with torch.no_grad():
                result = overload(*args, **named)
            for i in written:
                if args[i] is not None:
                    forbid_gradient(args[i], tracked)
            return result if result is None else forbid_gradient(result, tracked)

        return call

    return register


def allows_tf32(dtype: torch.dtype) -> bool:
    """Both torch.set_float32_matmul_precision and the newer settings end in this one."""
    return dtype == torch.float32 and torch.backends.cuda.matmul.fp32_precision == "tf32"


@functools.lru_cache(maxsize=256)
def _load(name: str, parameters: tuple[tuple[str, Any], ...]) -> Kernel:
    """`name` is a file's, or FILE:KERNEL for one of several."""
    file, _, kernel = name.partition(":")
    return load(KERNELS / f"{file}.mlir", kernel, **dict(parameters))


def shipped(name: str, parameters: Mapping[str, object]) -> Kernel:
    return _load(name, tuple(parameters.items()))


def launch(
    name: str, parameters: Mapping[str, object], *args: Any, sm_budget: int | None = None
) -> None:
    """Runs a shipped kernel on its first argument's rows. An argument that is None is left out."""
    if not shapes_only.get():
        kernel, shape = shipped(name, parameters), args[0].shape
        # An empty tensor counts as aligned, which may be a layout to compile for.
        if shape[-2] if len(shape) > 1 else shape[0]:
            given = [arg for arg in args if arg is not None]
            # Any keyword takes the call through Python.
            kernel(*given) if sm_budget is None else kernel(*given, sm_budget=sm_budget)


def check_apart(operands: Mapping[str, Tensor], **outputs: Tensor | None) -> None:
    """The launch would refuse this too, but by the kernel's names for the arguments."""
    if shapes_only.get():
        return
    for name, output in outputs.items():
        for other, operand in operands.items():
            if output is not None and output.numel() and output.data_ptr() == operand.data_ptr():
                raise ArgumentError(f"{name} is written, but overlaps {other}")


def check_layer_device(x: Tensor, weight: Tensor, bias: Tensor | None) -> None:
    """A meta tensor selects the fake version, which would return memory that nothing wrote."""
    for name, tensor in ("weight", weight), ("bias", bias):
        if tensor is not None and tensor.device != x.device:
            raise ArgumentError(f"x is on {x.device}, but the layer's {name} is on {tensor.device}")


def check_dtype(name: str, dtype: torch.dtype, allowed: Sequence[torch.dtype]) -> None:
    if dtype not in allowed:
        choices = " or ".join([str(each) for each in allowed])
        raise ArgumentError(f"{name} is {dtype}, but must be {choices}")


def check_constants(**numbers: object) -> None:
    """PyTorch would take a tensor for a number, and drop its gradient."""
    for name, number in numbers.items():
        if isinstance(number, Tensor) and number.requires_grad and torch.is_grad_enabled():
            raise ArgumentError(f"{name} requires a gradient, but is a number that gets none")


class Sizes:
    """Checks tensors one by one, and names both sides of any disagreement."""

    def __init__(self) -> None:
        self._sizes: dict[str, tuple[int, str]] = {}
        self._first: tuple[torch.device, str] | None = None

    def __getitem__(self, axis: str) -> int:
        return self._sizes[axis][0]

    def of(self, axes: str) -> list[int]:
        return [self[axis] for axis in axes]

    def define(self, axis: str, size: int, origin: str) -> None:
        self._sizes[axis] = size, origin

    def divide(self, axis: str, whole: str, step: int) -> None:
        """Defines `axis` as the number of steps that cover `whole`."""
        self.define(axis, (self[whole] + step - 1) // step, f"{whole} / {step}, rounded up")

    def check(self, name: str, tensor: Tensor, axes: str, dtypes: Sequence[torch.dtype]) -> None:
        """`axes` has a letter for each axis. A letter's first use gives its size."""
        if not isinstance(tensor, Tensor):
            raise ArgumentError(f"{name} must be a tensor, not {type(tensor).__name__}")
        check_dtype(name, tensor.dtype, dtypes)
        if tensor.dim() != len(axes):
            raise ArgumentError(
                f"{name} has rank {tensor.dim()}, but must have the shape ({', '.join(axes)})"
            )
        if self._first is None:
            self._first = tensor.device, name
        device, first = self._first
        if tensor.device != device:
            raise ArgumentError(f"{name} is on {tensor.device}, but {first} is on {device}")
        for i, size in enumerate(tensor.shape):
            wanted, origin = self._sizes.setdefault(axes[i], (size, name))
            if size != wanted:
                raise ArgumentError(
                    f"{name} has size {size} on axis {i}, but {axes[i]} is {wanted} from {origin}"
                )

    def check_optional(
        self, name: str, tensor: Tensor | None, axes: str, dtypes: Sequence[torch.dtype]
    ) -> None:
        if tensor is not None:
            self.check(name, tensor, axes, dtypes)


def optional(flag: str, type_name: str, tensor: Tensor | None) -> dict[str, object]:
    """The parameters that say whether an argument is present, and what it holds."""
    return {flag: False} if tensor is None else {flag: True, type_name: tensor.dtype}


def output_dtype(name: str, asked: torch.dtype | None, operand: Tensor) -> torch.dtype:
    if asked is None:
        return torch.bfloat16 if operand.dtype in FP8 else operand.dtype
    check_dtype(name, asked, FLOATS + FP8)
    return asked
