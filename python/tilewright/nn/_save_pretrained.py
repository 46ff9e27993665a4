"""Saving a model that has quantised layers in the compressed-tensors format.

`save_pretrained` is wrapped, so that the configuration is made from the layers as they are at that
moment, however they came to be quantised. No hook of transformers' sees a model that it did not
quantise itself.
"""

import functools
import inspect
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from torch import Tensor
from torch.nn import Module
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import revert_weight_conversion
from transformers.modeling_utils import PreTrainedModel

from tilewright._errors import ArgumentError
from tilewright.nn import _config
from tilewright.nn._checkpoint import SCALE, VALUES, names
from tilewright.nn._experts import LAYERS, SAVED_NAMES, SeparateExperts
from tilewright.nn._float_layers import is_plain_linear
from tilewright.nn._linear import QuantizedLinear
from tilewright.nn._schemes import Scheme


def _saved_names(model: Any) -> dict[str, str]:
    """For each module, its name in a checkpoint, before transformers' own renaming."""
    saved = {name: name for name, _ in model.named_modules(remove_duplicate=False)}
    patterns = [p for each in get_model_conversion_mapping(model) for p in each.source_patterns]
    is_numbered = any(f"experts.*.{SAVED_NAMES[1][0]}." in pattern for pattern in patterns)
    theirs = dict(zip(LAYERS, SAVED_NAMES[is_numbered], strict=True))
    for name, module in model.named_modules(remove_duplicate=False):
        if isinstance(module, SeparateExperts):
            for inner, _ in module.named_modules(prefix=name):
                stem, _, last = inner.rpartition(".")
                saved[inner] = f"{stem}.{theirs[last]}" if last in theirs else inner
    return saved


def _saved_key(key: str, modules: Mapping[str, str]) -> str:
    name, dot, part = key.rpartition(".")
    return modules.get(name, name) + dot + ("weight" if part == VALUES else part)


def _describe(
    model: Any, layers: Mapping[str, Module], state: Mapping[str, Tensor], renames: bool
) -> dict[str, Any]:
    """Names each layer both as the model does and as the files will, since readers differ."""
    quantized = {name: each for name, each in layers.items() if isinstance(each, QuantizedLinear)}
    shapes = {key: tensor.detach().to("meta") for key, tensor in state.items()}
    saved = revert_weight_conversion(model, shapes) if renames else shapes
    saved_key = {id(tensor): key for key, tensor in saved.items()}

    targets: dict[Scheme, list[str]] = defaultdict(list)
    for name, layer in quantized.items():
        if f"{name}.{SCALE}" not in shapes:
            raise ArgumentError(f"{name} is quantised, but state_dict has no {name}.{SCALE}")
        parts = [shapes.get(_saved_key(f"{name}.{part}", {})) for part in names(layer.scheme)]
        keys = [saved_key.get(id(part), "") for part in parts]
        stems = {key.rpartition(".")[0] for key in keys}
        if "" in stems or len(stems) > 1:
            raise ArgumentError(
                f"transformers would rearrange {name}, which is quantised, as it saves it; "
                "pass save_original_format=False"
            )
        targets[layer.scheme] += dict.fromkeys([name, stems.pop()])

    named = {name for each in targets.values() for name in each}
    matrices = [key for key, each in saved.items() if key.endswith(".weight") and each.dim() == 2]
    floats = [name for name, layer in layers.items() if is_plain_linear(layer)]
    ignore = sorted({*floats, *(key.removesuffix(".weight") for key in matrices)} - named)
    if len(targets) == 1:
        kinds = {"Conv1D" if each._form.transposed else "Linear" for each in quantized.values()}
        targets = dict.fromkeys(targets, sorted(kinds))
    return _config.write(targets, ignore)


def register() -> None:
    plain = PreTrainedModel.save_pretrained

    @functools.wraps(plain)
    def save_pretrained(model: Any, *args: Any, **named: Any) -> Any:
        is_quantized = any(isinstance(layer, QuantizedLinear) for layer in model.modules())
        # With an adapter loaded, transformers saves nothing else.
        if not is_quantized or getattr(model, "_hf_peft_config_loaded", False):
            return plain(model, *args, **named)
        if getattr(model.config, "quantization_config", None):
            raise ArgumentError("model has layers of another quantiser's too, and cannot be saved")
        call = inspect.signature(plain).bind(model, *args, **named)
        state = call.arguments.get("state_dict") or model.state_dict()
        saved = _saved_names(model)
        state = {_saved_key(key, saved): tensor for key, tensor in state.items()}
        layers = {saved[name]: each for name, each in model.named_modules(remove_duplicate=False)}
        call.arguments["state_dict"] = state
        renames = call.arguments.get("save_original_format", True)
        model.config.quantization_config = _describe(model, layers, state, renames)
        try:
            return plain(*call.args, **call.kwargs)
        finally:
            del model.config.quantization_config

    PreTrainedModel.save_pretrained = save_pretrained  # type: ignore[assignment]
