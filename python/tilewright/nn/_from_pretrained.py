"""Loading a checkpoint in the compressed-tensors format into quantised layers.

The files' headers are checked first. Each float layer is then given a parameter for each part of
its quantised weight, which transformers fills, and is converted once all are there.
"""

import copy
import re
import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.nn import Module, Parameter
from transformers.core_model_loading import WeightConverter, WeightRenaming, rename_source_key
from transformers.quantizers import auto
from transformers.quantizers.base import HfQuantizer
from transformers.quantizers.quantizer_compressed_tensors import CompressedTensorsHfQuantizer
from transformers.utils import quantization_config as theirs
from transformers.utils.import_utils import is_compressed_tensors_available

from tilewright._errors import ArgumentError
from tilewright.nn import _checkpoint, _config
from tilewright.nn._config import METHOD, unsupported
from tilewright.nn._convert import find_obstacle, finish, layers_of_interest
from tilewright.nn._experts import LAYERS, SAVED_NAMES, STACKS, is_stacked, unstack
from tilewright.nn._float_layers import is_plain_linear
from tilewright.nn._headers import read_headers
from tilewright.nn._in_place import convert_in_place, separate_in_place
from tilewright.nn._linear import form_of
from tilewright.nn._schemes import SCHEMES
from tilewright.nn._weight import Form

#: What the format keeps beside a weight, an input or a cache.
_QUANTIZATION = re.compile(r"\.(weight_\w+|(input|output|[qkv])_\w*(scale|zero_point))$")
_EXPERT = re.compile(r"(.*)\.\d+\.(\w+)\.weight_scale$")


class CompressedTensorsConfig(theirs.CompressedTensorsConfig):
    """Needs no library. transformers merges a caller's options only into a class of this name."""

    def __init__(self, **settings: Any) -> None:
        self.settings, self.quant_method = settings, theirs.QuantizationMethod(METHOD)
        self.dequantize = self.use_optimized_inference = False

    def to_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self.settings)

    to_diff_dict = to_dict


class _Quantizer(HfQuantizer):
    requires_calibration = True

    def __init__(self, config: CompressedTensorsConfig, **options: Any) -> None:
        super().__init__(config, **options)
        self._plan = _config.read(config.settings)
        self._headers: dict[str, Tensor] = {}
        self._renamings: list[WeightRenaming] = []
        self._stand_ins: list[tuple[Module, str]] = []
        #: For each layer to convert, its name and form, and the headers of its weight's parts.
        self._layers: dict[Module, tuple[str, Form, dict[str, Tensor]]] = {}

    def preprocess_model(self, model: Any, dtype: Any = None, **options: Any) -> None:
        if not options.get("checkpoint_files"):
            raise unsupported("Tilewright reads a quantised checkpoint only from safetensors files")
        self._model, self._headers = model, read_headers(options["checkpoint_files"])
        # transformers gives Llama 4 a linear layer for each expert, as the library's files have.
        if any(".experts.0." in key for key in self._headers):
            self._convert_model_for_quantization(model)  # type: ignore[no-untyped-call]

    def update_weight_conversions(self, weight_conversions: Any, model: Any = None) -> Any:
        """This is the first that a quantiser sees of the names that the files' keys will take."""
        # Only some versions of transformers pass it.
        model = self._model
        renamings = [each for each in weight_conversions if isinstance(each, WeightRenaming)]
        converters = [each for each in weight_conversions if isinstance(each, WeightConverter)]
        floats = model.state_dict()

        def locate(key: str) -> tuple[str | None, bool]:
            """The module that would get a float tensor, and whether it would get it unchanged."""
            own, pattern = rename_source_key(
                key, renamings, converters, model.base_model_prefix, floats
            )
            if own not in floats:
                own, pattern = key, None
            return own.rpartition(".")[0] if own in floats else None, pattern is None

        self._renamings, of_experts = self._separate_experts(model, locate)
        by_layer = defaultdict(list)
        for key in self._headers:
            by_layer[key.rpartition(".")[0]].append(key)
        for saved, keys in by_layer.items():
            name, is_whole = (
                (of_experts[saved], True) if saved in of_experts else locate(f"{saved}.weight")
            )
            # A tensor for a part that this model lacks, such as a head, is transformers' concern.
            if name is None:
                continue
            module = model.get_submodule(name)
            taken = (
                self._prepare(model, name, saved) if is_whole and is_plain_linear(module) else []
            )
            for key in filter(_QUANTIZATION.search, keys):
                if key not in taken and not hasattr(module, key.rpartition(".")[2]):
                    raise unsupported(f"The checkpoint has {key}, which Tilewright does not take")
            weight = self._headers.get(f"{saved}.weight")
            # transformers would load the values as they are, with no scale.
            if not taken and is_plain_linear(module) and weight is not None and weight.itemsize < 2:
                raise ArgumentError(
                    f"{saved}.weight is {weight.dtype}, but the configuration has it in floats"
                )
        return self._renamings + weight_conversions

    def _separate_experts(
        self, model: Any, locate: Callable[[str], tuple[str | None, bool]]
    ) -> tuple[list[WeightRenaming], dict[str, str]]:
        """Gives a layer to each quantised matrix of a mixture, and says where their keys go."""
        renamings, layers = [], {}
        for saved, found in {m[1]: m[2] for m in map(_EXPERT.match, self._headers) if m}.items():
            name, _ = locate(f"{saved}.{STACKS[0]}")
            known = [each for each in SAVED_NAMES if found in each]
            if not name or not known or not is_stacked(module := model.get_submodule(name)):
                continue
            experts, stacks = unstack(module), [module.get_parameter(each) for each in STACKS]
            separate_in_place(module, experts)
            self._stand_in(module, dict(zip(STACKS, stacks, strict=True)))
            for their_name, ours in zip(known[0], LAYERS, strict=True):
                source = rf"^{saved}\.(\d+)\.{their_name}\."
                renamings.append(WeightRenaming(source, rf"{saved}.\1.{ours}."))
                for number in experts:
                    if not any(
                        f"{saved}.{number}.{their_name}.{part}" in self._headers
                        for part in _checkpoint.PARTS
                    ):
                        raise ArgumentError(
                            f"{saved}.{number}.{their_name}.weight is missing from the checkpoint"
                        )
                    layers[f"{saved}.{number}.{their_name}"] = f"{name}.{number}.{ours}"
        return renamings, layers

    def _stand_in(self, module: Module, tensors: dict[str, Tensor]) -> None:
        """A model's initialiser still looks for its floats, and may do as it likes with these."""
        vars(module).update({name: tensor.detach() for name, tensor in tensors.items()})
        self._stand_ins += [(module, name) for name in tensors]

    def _prepare(self, model: Any, name: str, saved: str) -> list[str]:
        """Readies a layer for the keys that start with `saved`, and gives those that it takes."""
        layer = model.get_submodule(name)
        scheme = self._plan.scheme_of(layer, [saved, name])
        if scheme is None or layer in self._layers:
            return []
        if obstacle := find_obstacle(model, name):
            raise unsupported(f"{name} is quantised in the checkpoint, but {obstacle}")
        form = form_of(layer, scheme)
        shape = layer.get_parameter("weight").shape[form.transposed], form.columns
        parts = _checkpoint.find(self._headers, f"{saved}.", scheme, shape, form.transposed)
        if _checkpoint.SCALE not in parts:
            raise ArgumentError(
                f"{saved}.weight_scale is missing from the checkpoint, which has it in {scheme}"
            )
        if layer.bias is not None and f"{saved}.bias" not in self._headers:
            raise ArgumentError(f"{saved}.bias is missing from the checkpoint")
        self._layers[layer] = name, form, parts
        # Or else transformers would draw random numbers for an int8 weight that it has offloaded.
        vars(layer)["_is_hf_initialized"] = True
        floats = layer.get_parameter("weight")
        del layer._parameters["weight"]
        if "weight" not in parts:
            self._stand_in(layer, {"weight": floats})
        for part, like in parts.items():
            layer._parameters[part] = Parameter(like, requires_grad=False)
        tied = model.all_tied_weights_keys
        for pair in [pair for pair in tied.items() if f"{name}.weight" in pair]:
            del tied[pair[0]]
        return [f"{saved}.{part}" for part in parts]

    def postprocess_model(self, model: Any, **options: Any) -> Any:
        """Leaves the model as `quantize_` does. Marked as quantised, it would refuse `half()`."""
        _check_complete(model)
        for module, name in self._stand_ins:
            del vars(module)[name]
        # Saving undoes these, and has its own way with experts.
        used = model._weight_conversions
        model._weight_conversions = [each for each in used if each not in self._renamings]
        for layer, (name, form, parts) in self._layers.items():
            state = {}
            for part, like in parts.items():
                loaded: Any = layer._parameters.pop(part)
                if loaded.is_meta:
                    raise unsupported(
                        f"{name}.{part} is offloaded, which a quantised layer cannot be"
                    )
                # A model's list of layers to keep in float32 applies to fp8 too.
                state[f"{name}.{part}"] = loaded.detach().to(like.dtype)
            scheme = SCHEMES[form.scheme]
            shape = len(next(iter(parts.values()))), form.columns
            found = _checkpoint.find(state, f"{name}.", scheme, shape, form.transposed)
            convert_in_place(layer, _checkpoint.read(scheme, found, form.columns), form)
        del model.hf_quantizer, model.config.quantization_config
        left = [layer for layer in layers_of_interest(model).values() if layer not in self._layers]
        finish(model, dict.fromkeys(left, "it was saved in floats"))
        return model

    def is_serializable(self) -> bool:
        return True

    @property
    def is_trainable(self) -> bool:
        return True


def _check_complete(model: Any) -> None:
    """transformers would only warn, and draw what is missing at random. That suits a new head."""
    if type(model).__name__ not in (model.config.architectures or ()):
        return
    optional = model._keys_to_ignore_on_load_missing or ()
    for key, parameter in model.named_parameters():
        is_loaded = getattr(parameter, "_is_hf_initialized", False) or parameter.is_meta
        if not is_loaded and not any(re.search(pattern, key) for pattern in optional):
            raise ArgumentError(f"{key} is missing from the checkpoint")


def _make_quantizer(config: Any, **options: Any) -> HfQuantizer:
    """The library gets what a caller asks it for, and the schemes that only it has."""
    asked = config.get_loading_attributes()
    if isinstance(config, CompressedTensorsConfig):
        try:
            if not any(asked.values()):
                return _Quantizer(config, **options)
        except ArgumentError as refusal:
            if not is_compressed_tensors_available():
                raise
            reason = str(refusal).removesuffix(_config.REMEDY)
            warnings.warn(f"{reason}. The compressed-tensors library loads it", stacklevel=2)
        config = theirs.CompressedTensorsConfig(**config.settings | asked)
    return CompressedTensorsHfQuantizer(config, **options)


def register() -> None:
    auto.AUTO_QUANTIZATION_CONFIG_MAPPING[METHOD] = CompressedTensorsConfig
    auto.AUTO_QUANTIZER_MAPPING[METHOD] = _make_quantizer  # type: ignore[assignment]
