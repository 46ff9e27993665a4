"""Changing a module so that it stays the same object, and its hooks and references still hold."""

import functools
from collections.abc import Mapping
from types import MethodType
from typing import Any

import torch
from torch.nn import Linear, Module, Parameter

from tilewright.nn._experts import STACKS, SeparateExperts, restack_after_loading
from tilewright.nn._linear import QuantizedLinear
from tilewright.nn._parallel import DISTRIBUTED, Split, is_distributed
from tilewright.nn._schemes import SCHEMES, W8A8, Quantized
from tilewright.nn._stacks import Stacks
from tilewright.nn._w8a8 import W8A8Linear
from tilewright.nn._weight import Form


@functools.cache
def _derived_class(ours: type, original: type) -> type[Module]:
    """Derives from `original` too, since models and libraries ask what their layers are."""

    def reduce(layer: Module, protocol: int) -> tuple[Any, ...]:
        return _blank, (ours, original), layer.__getstate__()

    members = {"__module__": __name__, "__reduce_ex__": reduce, "__repr__": Module.__repr__}
    return type(ours.__name__, (ours, original), members)


def _blank(ours: type, original: type) -> Module:
    """Pickles name this function, since they cannot name a class that is made on demand."""
    return object.__new__(_derived_class(ours, original))


def split_of(layer: Module) -> Split | None:
    """How a parallel style has cut a float layer. FSDP cuts weights too, but gathers them again."""
    is_parallel = isinstance(layer, Linear) and getattr(layer, DISTRIBUTED, False)
    return Split.of(layer.weight) if is_parallel else None


def _change_class(module: Module, ours: type[Module]) -> None:
    forward = MethodType(type(module).forward, module)
    bases: tuple[type, type] = ours, type(module)
    module.__class__ = _derived_class(*bases)
    # A wrapper such as accelerate's keeps the `forward` that it found.
    for name, value in vars(module).items():
        if isinstance(value, MethodType) and value == forward:
            vars(module)[name] = MethodType(ours.forward, module)


def convert_in_place(layer: Any, weight: Quantized, form: Form) -> None:
    split = split_of(layer)
    layer._parameters.pop("weight", None)
    _change_class(layer, W8A8Linear if SCHEMES[form.scheme] == W8A8() else QuantizedLinear)
    layer._split = split
    layer._hold(weight, form)
    if isinstance(layer.bias, Parameter):
        with torch.inference_mode(layer.bias.is_inference()):
            layer.bias.requires_grad_(False)
            # A tensor that is mapped from a file may not be aligned to its elements.
            if not is_distributed(layer.bias):
                layer.bias.data = layer.bias.data.clone()


def separate_in_place(module: Module, experts: Mapping[str, Module]) -> None:
    """Replaces a mixture's stacks with what `unstack` made of them."""
    for name in STACKS:
        del module._parameters[name]
    _change_class(module, SeparateExperts)
    vars(module)["_stacks"] = Stacks()
    module.register_load_state_dict_post_hook(restack_after_loading)
    for name, expert in experts.items():
        module.add_module(name, expert)
        # A view that is left in floats would keep its whole stack alive.
        for weight in expert.parameters():
            weight.data = weight.data.clone()
