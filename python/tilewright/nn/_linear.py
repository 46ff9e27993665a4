"""The layer that holds a quantised weight, whatever its scheme."""

from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from torch.nn import Module, Parameter

from tilewright._errors import ArgumentError
from tilewright.nn import _checkpoint
from tilewright.nn._dtypes import sparing
from tilewright.nn._float_layers import is_conv1d, is_plain_linear
from tilewright.nn._parallel import DISTRIBUTED, Split, gathered, is_distributed
from tilewright.nn._product import multiply
from tilewright.nn._schemes import SCHEMES, Quantized, Scheme, as_scheme
from tilewright.nn._stacks import Stacks
from tilewright.nn._weight import Form, QuantizedWeight, as_floats, note_write, quantize


def form_of(layer: Any, scheme: Scheme) -> Form:
    """The form that a float layer's weight has once it is quantised."""
    transposed = is_conv1d(layer)
    return Form(repr(scheme), layer.weight.shape[not transposed], layer.weight.dtype, transposed)


class QuantizedLinear(Module):
    """A linear layer whose weight is quantised, and frozen. It gives its input's gradient.

    `weight` shows the floats that the quantised values stand for, laid out as the original layer
    had them. The output has the input's type, or autocast's.
    """

    in_features: int
    out_features: int
    weight_quantized: Tensor
    weight_scale: Tensor
    weight_zero_point: Tensor | None
    bias: Tensor | None
    _form: Form
    #: Under tensor parallelism, which part of the weight the buffers hold.
    _split: Split | None = None
    #: In an expert of a mixture, where the buffers lie.
    _stacks: Stacks | None = None
    _only_scheme: ClassVar[Scheme | None] = None
    _BUFFERS = ("weight_quantized", "weight_scale", "weight_zero_point")

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        scheme: Scheme | str = "w8a8",
    ) -> None:
        """Starts from zeros, for `load_state_dict` to fill."""
        Module.__init__(self)
        zeros = torch.zeros(out_features, device=device, dtype=dtype)
        form = Form(repr(self._check_scheme(scheme)), in_features, zeros.dtype, transposed=False)
        like = quantize(zeros.new_empty(out_features, in_features, device="meta"), form)
        parts = [torch.zeros_like(each, device=zeros.device) for each in like if each is not None]
        self._hold(Quantized(*parts), form)
        self.register_parameter("bias", Parameter(zeros, requires_grad=False) if bias else None)

    @classmethod
    def _check_scheme(cls, scheme: Scheme | str) -> Scheme:
        found = as_scheme(scheme)
        if cls._only_scheme not in (None, found):
            raise ArgumentError(f"{cls.__name__} cannot hold {found}; use QuantizedLinear")
        return found

    def _hold(self, weight: Quantized, form: Form) -> None:
        """Takes a whole weight, and keeps this process's part of it."""
        self.out_features, self.in_features, self._form = len(weight.values), form.columns, form
        if self._split:
            weight, self._form = self._split.take(weight, form)
        for name, tensor in zip(self._BUFFERS, weight, strict=True):
            self.register_buffer(name, tensor, persistent=False)

    def _quantized(self) -> Quantized:
        held: Any = self._buffers
        return Quantized(held["weight_quantized"], held["weight_scale"], held["weight_zero_point"])

    @property
    def scheme(self) -> Scheme:
        return SCHEMES[self._form.scheme]

    @classmethod
    def from_float(cls, layer: Module, *, scheme: Scheme | str = "w8a8") -> Self:
        """A quantised copy of a `torch.nn.Linear`, or of a `Conv1D` of Hugging Face's."""
        if not is_plain_linear(layer):
            raise ArgumentError(f"layer must be a Linear or a Conv1D, not {type(layer).__name__}")
        original: Any = layer
        made, form = cls(0, 0, bias=False), form_of(layer, cls._check_scheme(scheme))
        made._hold(quantize(original.weight, form), form)
        if original.bias is not None:
            made.bias = Parameter(original.bias.detach().clone(), requires_grad=False)
        return made.train(layer.training)

    def forward(self, input: Tensor) -> Tensor:
        # Module's way to its attributes would take a good part of the call.
        parameters = self._parameters
        bias = parameters["bias"] if "bias" in parameters else self.bias  # noqa: SIM401
        if self._split:
            return self._split.run(self._multiply, input, bias)
        return self._multiply(input, bias)

    def _multiply(self, x: Tensor, bias: Tensor | None) -> Tensor:
        held: Any = self._buffers
        scale, zero = held["weight_scale"], held["weight_zero_point"]
        return multiply(x, held["weight_quantized"], scale, zero, bias, self._form)

    @property
    def weight(self) -> Tensor:
        """What is written to it, or assigned, is quantised."""
        weight: QuantizedWeight = as_floats(*self._quantized(), *self._form)
        if not torch.compiler.is_compiling():
            weight.layer = self
        return self._split.join(weight, self._split.axis) if self._split else weight

    def _replace_weight(self, weight: Tensor) -> None:
        if not isinstance(weight, Tensor) or weight.dim() != 2 or not weight.is_floating_point():
            raise ArgumentError("weight must be a matrix of floats, which the layer will quantise")
        columns = weight.shape[not self._form.transposed]
        form = self._form._replace(columns=columns, dtype=weight.dtype)
        self._hold(quantize(gathered(weight), form), form)

    def __setattr__(self, name: str, value: Any) -> None:
        # Module would register a Parameter without asking a property's setter.
        if name == "weight":
            self._replace_weight(value)
            return
        super().__setattr__(name, value)
        # Whatever replaces or moves the weight also sets the form.
        if self._stacks and name in ("_form", "bias", *self._BUFFERS):
            self._stacks.device = None
        if name == DISTRIBUTED and value:
            self._keep_own_part()

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        if name == "weight" and is_distributed(param):
            self._split = Split.of(param)
        else:
            super().register_parameter(name, param)

    def _keep_own_part(self) -> None:
        """PyTorch's parallel styles know only float weights, and have replicated the buffers.

        `RowwiseParallel` has also registered a `weight`. `ColwiseParallel` found none to replace.
        """
        replicated: Any = self._quantized()
        self._split = self._split or Split(replicated.values.device_mesh, axis=0)
        parts = [each.to_local() for each in replicated if each is not None]
        self._hold(Quantized(*parts), self._form)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}, scheme={self.scheme}"

    def _apply(self, fn: Any, recurse: bool = True) -> Self:
        dtype = fn(self.weight_scale.new_empty(0, dtype=self._form.dtype)).dtype
        kept = [each for each in self._quantized() if each is not None]
        super()._apply(sparing(fn, *kept), recurse)  # type: ignore[no-untyped-call]
        self._form = self._form._replace(dtype=dtype)
        return self

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        entries = _checkpoint.write(self.scheme, self._quantized(), self._form.columns)
        if self._split:
            entries = self._split.join_entries(entries, self.scheme)
        destination.update({prefix + name: tensor for name, tensor in entries.items()})
        super()._save_to_state_dict(destination, prefix, keep_vars)

    def _load_from_state_dict(self, *args: Any) -> None:
        # As the last hook, it sees what the others renamed, and can refuse before the bias changes.
        with self.register_load_state_dict_pre_hook(QuantizedLinear._load_weight):  # type: ignore[no-untyped-call]
            super()._load_from_state_dict(*args)

    def _find_weight(self, state: Any, prefix: str) -> dict[str, Tensor]:
        """The entries of `state` that make up this layer's weight, once they are checked."""
        shape = self.out_features, self.in_features
        return _checkpoint.find(state, prefix, self.scheme, shape, self._form.transposed)

    def _load_weight(
        self, state: Any, prefix: str, metadata: Any, strict: bool, missing: list[str], *_: Any
    ) -> None:
        """Takes a quantised weight, or floats to quantise, out of `state`."""
        found = {name: gathered(each) for name, each in self._find_weight(state, prefix).items()}
        if not found:
            missing.extend(prefix + name for name in _checkpoint.names(self.scheme))
            return
        for name in found:
            del state[prefix + name]
        assign, old = metadata.get("assign_to_params_buffers", False), self._quantized()
        form = self._form._replace(columns=self.in_features)
        if found.keys() == {"weight"}:
            floats = (
                found["weight"] if assign else found["weight"].to(old.values.device, form.dtype)
            )
            form = form._replace(dtype=floats.dtype)
            weight = quantize(floats, form)
        else:
            weight = _checkpoint.read(self.scheme, found, self.in_features)
        self._hold(weight, form)
        if assign:
            return
        # A CUDA graph may have the old addresses. Scales of another type have to move, though.
        for name, kept, new in zip(self._BUFFERS, old, self._quantized(), strict=True):
            if kept is not None and new is not None:
                fits = kept.dtype == new.dtype
                self._buffers[name] = kept.copy_(new) if fits else new.to(kept.device)
        note_write(old)
