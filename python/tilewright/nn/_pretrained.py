"""What makes `save_pretrained` and `from_pretrained` give back a quantised model.

The saved weights are floats that any reader can use. The configuration names the layers that were
in int8, and `_hf_quantizer` converts those again once they are loaded.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from tilewright.nn._w8a8 import W8A8Linear

METHOD = "tilewright"
_REGISTRY = "transformers.quantizers.auto"


def name_in_base_model(model: Any, name: str) -> str:
    """A layer's name with no trace of an adapter or a head, which the next reader may not have."""
    return name.removeprefix(f"{model.base_model_prefix}.").removesuffix(".base_layer")


def note_in_configs(model: Any) -> None:
    """Names the int8 layers in the configuration of each outermost `PreTrainedModel`."""
    transformers = sys.modules.get("transformers.modeling_utils")
    if transformers is None:
        return
    if not isinstance(model, transformers.PreTrainedModel):
        for child in model.children():
            note_in_configs(child)
        return
    names = [name for name, layer in model.named_modules() if isinstance(layer, W8A8Linear)]
    earlier = dict(getattr(model.config, "quantization_config", None) or {})
    if names and earlier.get("quant_method", METHOD) == METHOD:
        layers = [name_in_base_model(model, name) for name in names]
        model.config.quantization_config = {"quant_method": METHOD, "layers": layers}


def _register() -> None:
    importlib.import_module("tilewright.nn._hf_quantizer")


class _RegisterOnImport(MetaPathFinder):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(fullname, path) if fullname == _REGISTRY else None
        if spec is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                _register()

            loader.exec_module = execute_and_register
        return spec


def register_with_transformers() -> None:
    """Now, or when the program imports transformers, which takes seconds and may be absent."""
    if _REGISTRY in sys.modules:
        _register()
    else:
        sys.meta_path.insert(0, _RegisterOnImport())
