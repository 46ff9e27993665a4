"""A layer's input as a matrix."""

from collections.abc import Sequence

from torch import Tensor

from tilewright._errors import ArgumentError


def check_width(shape: Sequence[int], in_features: int) -> None:
    if not shape or shape[-1] != in_features:
        raise ArgumentError(f"x has the shape {tuple(shape)}, but must end in {in_features}")


def as_rows(x: Tensor, in_features: int) -> Tensor:
    check_width(x.shape, in_features)
    return x[None] if x.dim() == 1 else x.flatten(0, -2)
