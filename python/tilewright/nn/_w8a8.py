"""A linear layer for inference in int8."""

import functools
from types import MethodType
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import Linear, Module, Parameter

from tilewright import ops
from tilewright._errors import ArgumentError
from tilewright.nn._checkpoint import read_floats, read_int8
from tilewright.nn._dtypes import result_dtype, sparing
from tilewright.nn._rows import as_rows
from tilewright.nn._weight import Int8Weight, as_floats, dequantize, quantize


def _has_forward_of(layer: Module, name: str) -> bool:
    """Knows a class of Hugging Face's without importing it."""
    forward = type(layer).forward
    is_theirs = getattr(forward, "__module__", "").startswith("transformers")
    return is_theirs and getattr(forward, "__qualname__", "") == f"{name}.forward"


def is_conv1d(layer: Module) -> bool:
    """Whether it is a linear layer whose weight is (in_features, out_features)."""
    return _has_forward_of(layer, "Conv1D")


def is_plain_linear(layer: Module) -> bool:
    """Whether the layer's class does nothing but multiply and add."""
    if isinstance(layer, Linear):
        return type(layer).forward is Linear.forward or _has_forward_of(layer, "FalconLinear")
    return is_conv1d(layer)


def quantize_weight_of(layer: Any) -> tuple[Tensor, Tensor]:
    return quantize(layer.weight, is_conv1d(layer))


class W8A8Linear(Module):
    """Keeps an int8 weight, scaled by output channel, and quantises its input by token.

    `weight` and the state dictionary show the floats that the int8 stands for, laid out as the
    original layer had them. The output has the input's type, or autocast's. There is no
    backward pass.
    """

    in_features: int
    out_features: int
    weight_int8: Tensor
    weight_scale: Tensor
    bias: Tensor | None
    _weight_dtype: torch.dtype
    _transposed: bool

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        """Starts from zeros, for `load_state_dict` to fill."""
        Module.__init__(self)
        zeros = torch.zeros(out_features, device=device, dtype=dtype)
        values = zeros.new_zeros(out_features, in_features, dtype=torch.int8)
        self._hold(values, torch.zeros_like(zeros, dtype=torch.float32), zeros.dtype, False)
        self.register_parameter("bias", Parameter(zeros, requires_grad=False) if bias else None)

    def _hold(self, values: Tensor, scale: Tensor, dtype: torch.dtype, transposed: bool) -> None:
        self.out_features, self.in_features = values.shape
        self.register_buffer("weight_int8", values, persistent=False)
        self.register_buffer("weight_scale", scale, persistent=False)
        self._weight_dtype, self._transposed = dtype, transposed

    @classmethod
    def from_float(cls, layer: Module) -> Self:
        """A quantised copy of a `torch.nn.Linear`, or of a `Conv1D` of Hugging Face's."""
        if not is_plain_linear(layer):
            raise ArgumentError(f"layer must be a Linear or a Conv1D, not {type(layer).__name__}")
        original: Any = layer
        made = cls(0, 0, bias=False)
        made._hold(*quantize_weight_of(layer), original.weight.dtype, is_conv1d(layer))
        if original.bias is not None:
            made.bias = Parameter(original.bias.detach().clone(), requires_grad=False)
        return made.train(layer.training)

    def forward(self, input: Tensor) -> Tensor:
        x, scale = ops.quantize_with_scales(as_rows(input, self.in_features))
        dtype = result_dtype(input)
        y = ops.w8a8_linear(x, self.weight_int8, scale, self.weight_scale, self.bias, dtype)
        return y.reshape(*input.shape[:-1], self.out_features)

    @property
    def weight(self) -> Tensor:
        """What is written to it, or assigned, is quantised."""
        weight: Int8Weight = as_floats(*self._source())
        if not torch.compiler.is_compiling():
            weight.layer = self
        return weight

    def _source(self) -> tuple[Tensor, Tensor, tuple[torch.dtype, bool]]:
        return self.weight_int8, self.weight_scale, (self._weight_dtype, self._transposed)

    def _replace_weight(self, weight: Tensor) -> None:
        if not isinstance(weight, Tensor) or weight.dim() != 2 or not weight.is_floating_point():
            raise ArgumentError("weight must be a matrix of floats, which the layer will quantise")
        self._hold(*quantize(weight, self._transposed), weight.dtype, self._transposed)

    def __setattr__(self, name: str, value: Any) -> None:
        # Module would register a Parameter without asking a property's setter.
        if name == "weight":
            self._replace_weight(value)
        else:
            super().__setattr__(name, value)

    def extra_repr(self) -> str:
        has_bias = self.bias is not None
        return f"in_features={self.in_features}, out_features={self.out_features}, bias={has_bias}"

    def _apply(self, fn: Any, recurse: bool = True) -> Self:
        dtype = fn(self.weight_scale.new_empty(0, dtype=self._weight_dtype)).dtype
        super()._apply(sparing(fn, self.weight_int8, self.weight_scale), recurse)  # type: ignore[no-untyped-call]
        self._weight_dtype = dtype
        return self

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        """Saves floats, since a float model would take int8 values for its weights, unscaled."""
        destination[prefix + "weight"] = dequantize(*self._source())
        if hasattr(destination, "_metadata"):
            destination._metadata.setdefault(prefix[:-1], {})["transposed"] = self._transposed
        super()._save_to_state_dict(destination, prefix, keep_vars)

    def _load_from_state_dict(self, *args: Any) -> None:
        # As the last hook, it sees what the others renamed, and can refuse before the bias changes.
        with self.register_load_state_dict_pre_hook(W8A8Linear._load_weight):  # type: ignore[no-untyped-call]
            super()._load_from_state_dict(*args)

    def _load_weight(
        self, state: Any, prefix: str, metadata: Any, strict: bool, missing: list[str], *_: Any
    ) -> None:
        """Takes floats, or an int8 `weight` with a `weight_scale`, out of `state`."""
        key, scale_key = prefix + "weight", prefix + "weight_scale"
        assign = metadata.get("assign_to_params_buffers", False)
        shape, dtype = (self.out_features, self.in_features), self._weight_dtype
        if scale_key in state or getattr(state.get(key), "dtype", None) == torch.int8:
            values, scale = read_int8(state, key, shape, scale_key, self.out_features)
        elif key in state:
            transposed = metadata.get("transposed", self._transposed)
            floats = read_floats(state, key, shape[::-1] if transposed else shape)
            floats = floats if assign else floats.to(self.weight_int8.device, dtype)
            (values, scale), dtype = quantize(floats, transposed), floats.dtype
        else:
            missing.append(key)
            return
        del state[key]
        state.pop(scale_key, None)
        if assign:
            self._hold(values, scale, dtype, self._transposed)
        else:
            self.weight_int8.copy_(values)
            self.weight_scale.copy_(scale)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        # Version 0.1 pickled the int8 values under this name.
        if (values := self._buffers.pop("weight", None)) is not None:
            dtype = torch.float32 if self.bias is None else self.bias.dtype
            self._hold(values, self.weight_scale, dtype, False)


@functools.cache
def _quantized_class(original: type) -> type[W8A8Linear]:
    """Derives from `original` too, since models and libraries ask what their layers are."""

    def reduce(layer: Module, protocol: int) -> tuple[Any, ...]:
        return _blank, (original,), layer.__getstate__()

    members = {"__module__": __name__, "__reduce_ex__": reduce, "__repr__": Module.__repr__}
    return type("W8A8Linear", (W8A8Linear, original), members)


def _blank(original: type) -> Module:
    """Pickles name this function, since they cannot name a class that is made on demand."""
    return object.__new__(_quantized_class(original))


def convert_in_place(layer: Any, values: Tensor, scale: Tensor) -> None:
    """The layer stays the same object, so its hooks and all references to it still hold."""
    forward, transposed = MethodType(type(layer).forward, layer), is_conv1d(layer)
    dtype = layer._parameters.pop("weight").dtype
    layer.__class__ = _quantized_class(layer.__class__)
    layer._hold(values, scale, dtype, transposed)
    if isinstance(layer.bias, Parameter):
        # A tensor that is mapped from a file may not be aligned to its elements.
        with torch.inference_mode(layer.bias.is_inference()):
            layer.bias.requires_grad_(False).data = layer.bias.data.clone()
    # A wrapper such as accelerate's keeps the `forward` that it found.
    for name, value in vars(layer).items():
        if isinstance(value, MethodType) and value == forward:
            vars(layer)[name] = MethodType(W8A8Linear.forward, layer)
