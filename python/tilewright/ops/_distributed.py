"""Keeps an operator's first call from holding on to the default process group."""

import importlib
import inspect
import sys

import torch.distributed as dist

_COLLECTIVES = "torch.distributed.nn.functional"


def import_collectives() -> None:
    """Imports a module that PyTorch would import at the first call of any custom operator.

    Its functions take the process group of that moment as a default argument. The group then
    outlives `destroy_process_group`, and gloo's threads can abort the process as it exits.
    """
    if not dist.is_available() or _COLLECTIVES in sys.modules:
        return
    module = importlib.import_module(_COLLECTIVES)
    for _, function in inspect.getmembers(module, inspect.isfunction):
        if defaults := function.__defaults__:
            # None means the current group, and is what an earlier import would have found.
            function.__defaults__ = tuple(None if x is dist.group.WORLD else x for x in defaults)
