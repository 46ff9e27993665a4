"""Choosing which of a model's layers to quantise, and saying so."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch.nn import Linear, Module, Parameter
from torch.nn.utils import parametrize

from tilewright._errors import ArgumentError
from tilewright.nn._pretrained import note_in_configs
from tilewright.nn._w8a8 import (
    W8A8Linear,
    convert_in_place,
    is_conv1d,
    is_plain_linear,
    quantize_weight_of,
)
from tilewright.ops._library import FLOATS, check_dtype

Model = TypeVar("Model", bound=Module)

_log = logging.getLogger("tilewright.nn")
_WEIGHT_READERS = (torch.nn.MultiheadAttention, torch.nn.TransformerEncoderLayer)
# Their matrices are not ones that anybody expects `quantize_` to take.
_UNRELATED = (torch.nn.Embedding, torch.nn.modules.conv._ConvNd, parametrize.ParametrizationList)


@dataclass(frozen=True)
class QuantizationReport:
    """The names of the layers that are in int8, and of those that are not, with the reason."""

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
    if isinstance(module, Linear | W8A8Linear) or is_conv1d(module):
        return True
    has_matrix = any(
        each.dim() > 1
        for each in module.parameters(recurse=False)
        if not torch.nn.parameter.is_lazy(each)
    )
    return has_matrix and not isinstance(module, _UNRELATED)


def _find_obstacle(model: Module, name: str) -> str | None:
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
    if type(layer.weight) is not Parameter:
        return f"its weight is of the type {type(layer.weight).__name__}"
    if hasattr(layer, "weight_scale") or hasattr(layer, "weight_int8"):
        return "it has a weight_scale or a weight_int8 of its own"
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


def quantize_(model: Model, filter_fn: Callable[[Module, str], bool] | None = None) -> Model:
    """Makes linear layers into `W8A8Linear`s, in place, and returns the model.

    `filter_fn(layer, name)` picks among them. By default it takes all but those whose weight is
    tied to another module's, as a language model's head often is. What was converted and what was
    left is logged, and kept in `model.quantization_report`. An error changes nothing.
    """
    if not isinstance(model, Module):
        raise ArgumentError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    if is_plain_linear(model):
        raise ArgumentError("model is itself a linear layer; use W8A8Linear.from_float")
    if filter_fn:
        return convert(model, filter_fn, "filter_fn passed it over")
    owners = Counter(id(p) for module in model.modules() for p in module.parameters(recurse=False))
    return convert(
        model,
        lambda layer, _: owners[id(layer.weight)] == 1,
        "its weight is tied to another module's",
    )


def convert(model: Model, is_wanted: Callable[[Module, str], bool], why_not: str) -> Model:
    named = {n: m for n, m in model.named_modules(remove_duplicate=False) if _is_of_interest(m)}
    reasons: dict[Module, str] = {}
    for name, layer in named.items():
        if isinstance(layer, W8A8Linear):
            continue
        if obstacle := _find_obstacle(model, name):
            reasons[layer] = obstacle
        elif not is_wanted(layer, name):
            reasons[layer] = why_not

    quantized = {}
    for name, layer in named.items():
        if not (layer in reasons or layer in quantized or isinstance(layer, W8A8Linear)):
            check_dtype(f"{name}.weight", layer.get_parameter("weight").dtype, FLOATS)
            quantized[layer] = quantize_weight_of(layer)
    for layer, weight in quantized.items():
        convert_in_place(layer, *weight)
    note_in_configs(model)

    report = QuantizationReport(
        converted=tuple(name for name, layer in named.items() if layer not in reasons),
        left={name: reasons[layer] for name, layer in named.items() if layer in reasons},
    )
    vars(model)["quantization_report"] = report
    _log.log(
        logging.INFO if report.converted and not report.left else logging.WARNING, "%s", report
    )
    return model
