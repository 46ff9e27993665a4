"""Refusing a state dictionary before any of it is loaded. PyTorch would stop half way."""

import weakref
from collections.abc import Mapping
from typing import Any

from torch.nn import Module
from torch.nn.parameter import is_lazy

from tilewright._errors import ArgumentError
from tilewright.nn._checkpoint import entry, names
from tilewright.nn._experts import STACKS, SeparateExperts
from tilewright.nn._linear import QuantizedLinear


def _may_edit_state(module: Module) -> bool:
    kind = type(module)
    usual = [each._load_from_state_dict for each in (Module, QuantizedLinear, SeparateExperts)]
    return (
        bool(module._load_state_dict_pre_hooks)
        or kind._load_from_state_dict not in usual
        or kind.set_extra_state is not Module.set_extra_state
    )


def _check_module(module: Module, state: Mapping[str, Any], prefix: str, strict: bool) -> set[str]:
    """Gives the keys that the module and its children will take."""
    if _may_edit_state(module):
        return {key for key in state if key.startswith(prefix)}
    taken, wanted = set(), []
    if isinstance(module, SeparateExperts):
        taken, state = {prefix + name for name in STACKS}, module._without_stacks(state, prefix)
    if isinstance(module, QuantizedLinear):
        found = module._find_weight(state, prefix)
        wanted = [prefix + name for name in found or names(module.scheme)]
    for name, own in (module._parameters | module._buffers).items():
        if own is None or name in module._non_persistent_buffers_set:
            continue
        wanted.append(prefix + name)
        if prefix + name in state and not is_lazy(own):
            # PyTorch takes a vector of one element for a scalar.
            entry(state, prefix + name, tuple(own.shape), tuple(own.shape) or (1,))
    for key in wanted:
        if strict and key not in state:
            raise ArgumentError(f"{key} is missing from the state dictionary")
        taken.add(key)
    for name, child in module._modules.items():
        if child is not None:
            taken |= _check_module(child, state, f"{prefix}{name}.", strict)
    return taken


class CheckedLoad:
    """Stands in for one model's `load_state_dict`, since a hook is never told `strict`."""

    def __init__(self, model: Module) -> None:
        # With a cycle, `del model` would not free the model's memory.
        self._model = weakref.ref(model)
        # In `make_model().load_state_dict(...)`, the model is gone by the time of the call.
        self._twin = object.__new__(type(model))
        vars(self._twin).update(vars(model))
        vars(self._twin).pop("load_state_dict", None)

    def _find_model(self) -> Module:
        model = self._model()
        return self._twin if model is None else model

    def __reduce__(self) -> tuple[Any, ...]:
        return CheckedLoad, (self._find_model(),), {"_twin": self._twin}

    def __call__(self, state_dict: Any, strict: bool = True, assign: bool = False) -> Any:
        model = self._find_model()
        if isinstance(state_dict, Mapping):
            taken = _check_module(model, state_dict, "", strict)
            if strict and (extra := [key for key in state_dict if key not in taken]):
                raise ArgumentError(f"{extra[0]} is in the state dictionary, but not in the model")
        return type(model).load_state_dict(model, state_dict, strict, assign)
