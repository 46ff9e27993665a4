"""What all the operators share: registering and launching."""

import contextvars
import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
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


def new_rows(like: Tensor, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    """With rows that start on multiples of 16 bytes, whatever their length, so TMA fetches them."""
    return like.new_empty(*shape[:-1], (shape[-1] + 3) // 4 * 4, dtype=dtype)[..., : shape[-1]]


def optional(flag: str, type_name: str, tensor: Tensor | None) -> dict[str, object]:
    """The parameters that say whether an argument is present, and what it holds."""
    return {flag: False} if tensor is None else {flag: True, type_name: tensor.dtype}
