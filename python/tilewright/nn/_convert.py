"""Choosing which of a model's layers to quantise, and saying so."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch.nn import Linear, Module, ModuleDict, Parameter
from torch.nn.utils import parametrize

from tilewright._errors import ArgumentError
from tilewright.nn._experts import SeparateExperts, is_stacked, unstack
from tilewright.nn._float_layers import is_conv1d, is_plain_linear
from tilewright.nn._in_place import convert_in_place, separate_in_place, split_of
from tilewright.nn._linear import QuantizedLinear, form_of
from tilewright.nn._loading import CheckedLoad
from tilewright.nn._parallel import gathered
from tilewright.nn._schemes import Quantized, Scheme, as_scheme
from tilewright.nn._weight import Form, quantize
from tilewright.ops._checks import FLOATS, check_dtype

Model = TypeVar("Model", bound=Module)

_log = logging.getLogger("tilewright.nn")
_PASSED_OVER = "filter_fn passed it over"
_WEIGHT_READERS = (torch.nn.MultiheadAttention, torch.nn.TransformerEncoderLayer)
# Their matrices are not ones that anybody expects `quantize_` to take.
_UNRELATED = (torch.nn.Embedding, torch.nn.modules.conv._ConvNd, parametrize.ParametrizationList)


@dataclass(frozen=True)
class QuantizationReport:
    """The names of the layers that are quantised, and of those that are not, with the reason."""

    converted: tuple[str, ...]
    left: dict[str, str]

    def __str__(self) -> str:
        lines = [f"quantize_ converted {len(self.converted)} and left {len(self.left)}"]
        if self.converted:
            lines.append(f"  converted: {_summarize(self.converted)}")
        for reason in dict.fromkeys(self.left.values()):
            names = (name for name, why in self.left.items() if why == reason)
            lines.append(f"  left, as {reason}: {_summarize(names)}")
        return "\n".join(lines)


def _summarize(names: Iterable[str]) -> str:
    """Puts a * for the numbers of layers whose names are otherwise the same."""
    groups = defaultdict(list)
    for name in names:
        groups[re.sub(r"(?<=\.)\d+(?=\.)", "*", name)].append(name or "the model")
    return ", ".join(
        group[0] if len(group) == 1 else f"{pattern} ({len(group)})"
        for pattern, group in groups.items()
    )


def _is_of_interest(module: Module) -> bool:
    if isinstance(module, Linear | QuantizedLinear) or is_conv1d(module):
        return True
    has_matrix = any(
        each.dim() > 1
        for each in module.parameters(recurse=False)
        if not torch.nn.parameter.is_lazy(each)
    )
    return has_matrix and not isinstance(module, _UNRELATED)


def find_obstacle(model: Module, name: str) -> str | None:
    """Why the layer cannot be converted with its meaning kept, or would gain nothing."""
    steps = name.split(".")
    path: list[Any] = [model.get_submodule(".".join(steps[:i])) for i in range(len(steps) + 1)]
    layer = path[-1]
    if not is_plain_linear(layer):
        if isinstance(layer, Linear):
            return f"{type(layer).__name__} has a forward of its own"
        return f"{type(layer).__name__} is not a linear layer"
    if parametrize.is_parametrized(layer) or "weight" not in layer._parameters:
        return "its parameters are computed from others"
    if type(layer.weight) is not Parameter and not split_of(layer):
        return f"its weight is of the type {type(layer.weight).__name__}"
    if hasattr(layer, "weight_scale") or hasattr(layer, "scheme"):
        return "it has a weight_scale or a scheme of its own"
    if layer.weight.is_meta and any(hasattr(each, "_hf_hook") for each in path):
        return "its weight is offloaded"
    if isinstance(path[-2], _WEIGHT_READERS):
        return f"{type(path[-2]).__name__} uses its weight directly"
    if any(
        step in getattr(each, "adapter_layer_names", ())
        for each, step in zip(path, steps, strict=False)
    ):
        return "it is part of an adapter"
    return None


def quantize_(
    model: Model,
    filter_fn: Callable[[Module, str], bool] | None = None,
    *,
    scheme: Scheme | str = "w8a8",
) -> Model:
    """Makes linear layers into `QuantizedLinear`s, in place, and returns the model.

    `filter_fn(layer, name)` picks among them. By default it takes all but those whose weight is
    tied to another module's, as a language model's head often is. What was converted and what was
    left is logged, and kept in `model.quantization_report`. An error changes nothing.
    """
    if not isinstance(model, Module):
        raise ArgumentError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    if is_plain_linear(model):
        raise ArgumentError("model is itself a linear layer; use QuantizedLinear.from_float")
    if filter_fn is not None and not callable(filter_fn):
        raise ArgumentError(f"filter_fn is {filter_fn!r}, not a function; a scheme goes by name")
    scheme = as_scheme(scheme)
    owners = Counter(id(p) for module in model.modules() for p in module.parameters(recurse=False))

    def can_separate(module: Module) -> bool:
        return is_stacked(module) and not any(
            owners[id(stack)] > 1 or (stack.is_meta and hasattr(module, "_hf_hook"))
            for stack in module.parameters()
        )

    named = layers_of_interest(model)
    mixtures = {module: unstack(module) for module in named.values() if can_separate(module)}
    inner = {name: _layers_of(mixtures[m], name) for name, m in named.items() if m in mixtures}
    of_experts = {name: layer for layers in inner.values() for name, layer in layers.items()}
    candidates = {name: layer for name, layer in named.items() if name not in inner} | of_experts

    def find_reason(layer: Module, name: str) -> str | None:
        if isinstance(layer, QuantizedLinear):
            return None if layer.scheme == scheme else f"it is already in {layer.scheme}"
        if name not in of_experts and (obstacle := find_obstacle(model, name)):
            return obstacle
        if filter_fn:
            return None if filter_fn(layer, name) else _PASSED_OVER
        return "its weight is tied to another module's" if owners[id(layer.weight)] > 1 else None

    reasons = {each: why for name, each in candidates.items() if (why := find_reason(each, name))}
    quantized = {}
    for name, layer in candidates.items():
        if not (layer in reasons or layer in quantized or isinstance(layer, QuantizedLinear)):
            quantized[layer] = _quantize_layer(layer, name, scheme)

    for layer, held in quantized.items():
        convert_in_place(layer, *held)
    # Stacking copies the experts' weights, and these would keep the originals alive.
    converted = set(quantized)
    quantized.clear()
    for module, experts in mixtures.items():
        if any(layer in converted for layer in _layers_of(experts, "").values()):
            separate_in_place(module, experts)
        else:
            reasons[module] = _PASSED_OVER
    finish(model, reasons)
    return model


def _layers_of(experts: Mapping[str, ModuleDict], name: str) -> dict[str, Module]:
    return {
        f"{name}.{number}.{key}".lstrip("."): layer
        for number, expert in experts.items()
        for key, layer in expert.items()
    }


def _quantize_layer(layer: Module, name: str, scheme: Scheme) -> tuple[Quantized, Form]:
    weight, form = layer.get_parameter("weight"), form_of(layer, scheme)
    check_dtype(f"{name}.weight", weight.dtype, FLOATS)
    if split := split_of(layer):
        split.check(name, scheme, (weight.shape[0], weight.shape[1]))
    return quantize(gathered(weight), form), form


def layers_of_interest(model: Module) -> dict[str, Module]:
    return {n: m for n, m in model.named_modules(remove_duplicate=False) if _is_of_interest(m)}


def finish(model: Module, reasons: dict[Module, str]) -> None:
    """Reports on a model whose layers were converted, and guards its `load_state_dict`."""
    for module in model.modules():
        if isinstance(module, SeparateExperts):
            module.restack()
    named = layers_of_interest(model)
    report = QuantizationReport(
        converted=tuple(name for name, layer in named.items() if layer not in reasons),
        left={name: reasons[layer] for name, layer in named.items() if layer in reasons},
    )
    vars(model)["quantization_report"] = report
    if report.converted and type(model).load_state_dict is Module.load_state_dict:
        vars(model).setdefault("load_state_dict", CheckedLoad(model))
    _log.log(
        logging.INFO if report.converted and not report.left else logging.WARNING, "%s", report
    )
