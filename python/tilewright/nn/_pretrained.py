"""Joining the loading, saving and attention of transformers, without importing it first."""

import importlib
import sys
import warnings
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_MODELS = "transformers.modeling_utils"


def _register() -> None:
    # This runs inside the import of transformers, which has to succeed whatever its version.
    try:
        for name in "_from_pretrained", "_save_pretrained", "_hf_attention":
            importlib.import_module(f"tilewright.nn.{name}").register()
    except ImportError as error:
        warnings.warn(
            f"This version of transformers cannot use Tilewright's layers or attention: {error}",
            stacklevel=2,
        )


class _RegisterOnImport(MetaPathFinder):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(fullname, path) if fullname == _MODELS else None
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
    if _MODELS in sys.modules:
        _register()
    else:
        sys.meta_path.insert(0, _RegisterOnImport())
