"""A linear layer for inference in int8, and converting a model to it."""

from collections import Counter
from collections.abc import Callable
from typing import Any, Self, TypeVar

import torch
from torch import Tensor
from torch.nn import Module

from tilewright import ops
from tilewright._errors import ArgumentError
from tilewright.nn._rows import as_rows

Model = TypeVar("Model", bound=Module)

# These read their layers' weights, and may never call the layers.
_WEIGHT_READERS = (torch.nn.MultiheadAttention, torch.nn.TransformerEncoderLayer)


def _linear_weight(layer: Module) -> Tensor | None:
    """The (out_features, in_features) weight, if the layer does nothing but multiply and add."""
    kind = type(layer)
    if isinstance(layer, torch.nn.Linear) and kind.forward is torch.nn.Linear.forward:
        return layer.weight
    if kind.__name__ == "Conv1D" and kind.__module__.startswith("transformers."):
        return layer.get_parameter("weight").T
    return None


class W8A8Linear(Module):
    """Keeps an int8 weight, scaled by output channel, and quantises its input by token.

    The output has the input's type. There is no backward pass.
    """

    weight: Tensor
    weight_scale: Tensor
    bias: Tensor | None

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        """Starts from zeros, for `load_state_dict` to fill. `dtype` is the bias's."""
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        weight = torch.zeros(out_features, in_features, device=device, dtype=torch.int8)
        self.register_buffer("weight", weight)
        self.register_buffer("weight_scale", weight.new_zeros(out_features, dtype=torch.float32))
        offsets = torch.zeros(out_features, device=device, dtype=dtype) if bias else None
        self.register_buffer("bias", offsets)

    @classmethod
    def from_float(cls, layer: Module) -> Self:
        """Quantises a `torch.nn.Linear`, or a `Conv1D` of Hugging Face's."""
        weight = _linear_weight(layer)
        if weight is None:
            raise ArgumentError(f"layer must be a Linear or a Conv1D, not {type(layer).__name__}")
        made = cls(weight.shape[1], weight.shape[0], bias=False, device="meta")
        made.weight, made.weight_scale = ops.quantize_with_scales(weight.detach().contiguous())
        if isinstance(layer.bias, Tensor):
            made.bias = layer.bias.detach().clone()
        return made.train(layer.training)

    def forward(self, input: Tensor) -> Tensor:
        x, scale = ops.quantize_with_scales(as_rows(input, self.in_features))
        y = ops.w8a8_linear(x, self.weight, scale, self.weight_scale, self.bias, input.dtype)
        return y.reshape(*input.shape[:-1], self.out_features)

    def extra_repr(self) -> str:
        has_bias = self.bias is not None
        return f"in_features={self.in_features}, out_features={self.out_features}, bias={has_bias}"

    def _apply(self, fn: Any, recurse: bool = True) -> Self:
        """`half()` and its like leave the scales in float32, as float16 cannot hold small ones."""
        scale = self.weight_scale
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        if self.weight_scale.dtype != scale.dtype:
            self.weight_scale = scale.to(self.weight_scale.device)
        return self


def quantize_(model: Model, filter_fn: Callable[[Module, str], bool] | None = None) -> Model:
    """Replaces linear layers with `W8A8Linear`s, in place, and returns the model.

    `filter_fn(layer, name)` picks among them. By default it takes all but those whose weight is
    tied to another module's, as a language model's head often is. An error changes nothing.
    """
    if _linear_weight(model) is not None:
        raise ArgumentError("model is itself a linear layer; use W8A8Linear.from_float")
    owners = Counter(id(p) for module in model.modules() for p in module.parameters(recurse=False))
    made: dict[Module, W8A8Linear] = {}
    places = []
    for name, layer in model.named_modules(remove_duplicate=False):
        parent = model.get_submodule(name.rpartition(".")[0])
        if _linear_weight(layer) is None or isinstance(parent, _WEIGHT_READERS):
            continue
        if filter_fn(layer, name) if filter_fn else owners[id(layer.weight)] <= 1:
            if layer not in made:
                made[layer] = W8A8Linear.from_float(layer)
            places.append((parent, name.rpartition(".")[2], made[layer]))
    for parent, name, replacement in places:
        setattr(parent, name, replacement)
    return model
