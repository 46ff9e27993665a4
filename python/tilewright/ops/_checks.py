"""The types that operators and layers take, and the checks of their arguments."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tilewright._errors import ArgumentError

I8 = (torch.int8,)
F32 = (torch.float32,)
HALVES = (torch.float16, torch.bfloat16)
FLOATS = (*HALVES, torch.float32)
E4M3 = torch.float8_e4m3fn
FP8 = (E4M3, torch.float8_e5m2)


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


def output_dtype(name: str, asked: torch.dtype | None, operand: Tensor) -> torch.dtype:
    if asked is None:
        return torch.bfloat16 if operand.dtype in FP8 else operand.dtype
    check_dtype(name, asked, FLOATS + FP8)
    return asked
