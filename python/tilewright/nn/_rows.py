"""A layer's input as a matrix."""

from torch import Tensor

from tilewright._errors import ArgumentError


def as_rows(x: Tensor, in_features: int) -> Tensor:
    if x.dim() == 0 or x.shape[-1] != in_features:
        raise ArgumentError(f"x has the shape {tuple(x.shape)}, but must end in {in_features}")
    return x[None] if x.dim() == 1 else x.flatten(0, -2)
