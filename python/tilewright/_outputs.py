"""A kernel's `out` tensors, from its signature. Unlike the runtime, this takes symbolic sizes."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from tilewright._errors import ArgumentError
from tilewright._native import TYPES
from tilewright._torch import zeros

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "mul": operator.mul,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: (a + b - 1) // b,
    "mod": operator.mod,
}


def _evaluate(size: Any, dims: Mapping[str, Any]) -> Any:
    if isinstance(size, list):
        return _OPERATORS[size[0]](_evaluate(size[1], dims), _evaluate(size[2], dims))
    return dims[size] if isinstance(size, str) else size


def _require(holds: Any, message: str, *values: object) -> None:
    """What tracing cannot decide is left as an assertion in the graph."""
    if holds is not True:
        torch._check_with(ArgumentError, holds, lambda: message.format(*values))


def make_outputs(
    formals: Sequence[Mapping[str, Any]], values: Mapping[str, Any]
) -> dict[str, Tensor]:
    """Checks a call, in which an output's value is its shape or None, and makes them as zeros."""
    tensors = [formal for formal in formals if "shape" in formal]
    first = next(formal["name"] for formal in tensors if not formal["out"])
    shapes, dims, origins = {}, {}, {}
    for formal in sorted(tensors, key=lambda formal: formal["out"]):
        name, value, rank = formal["name"], values[formal["name"]], len(formal["shape"])
        if value is None:
            continue
        if not formal["out"]:
            if value.dtype != (dtype := getattr(torch, TYPES[formal["type"]])):
                raise ArgumentError(f"{name} is {value.dtype}, but must be {dtype}")
            if value.device != (device := values[first].device):
                raise ArgumentError(f"{name} is on {value.device}, but {first} is on {device}")
        shapes[name] = shape = value if formal["out"] else value.shape
        if len(shape) != rank:
            raise ArgumentError(f"{name} has rank {len(shape)}, but must have rank {rank}")
        for size, given in zip(formal["shape"], shape, strict=True):
            if isinstance(size, str) and size not in dims:
                dims[size], origins[size] = given, f"{size} is {{}} from {name}"

    for formal in tensors:
        if unknown := [s for s in formal["shape"] if isinstance(s, str) and s not in dims]:
            raise ArgumentError(
                f"no input gives '{unknown[0]}' a value; pass the shape of {formal['name']}, as "
                f"{formal['name']}=(...)"
            )
    wanted = {each["name"]: [_evaluate(size, dims) for size in each["shape"]] for each in tensors}
    for formal in tensors:
        name = formal["name"]
        for axis, size in enumerate(wanted[name]):
            _require(size >= 0, "{} cannot have size {} on axis {}", name, size, axis)
            if name in shapes:
                reason = origins.get(str(formal["shape"][axis]), "must have {}")
                message, given = "{} has size {} on axis {}, but " + reason, shapes[name][axis]
                _require(given == size, message, name, given, axis, size)
    # Autograd forbids writing to an operator's result if it is a view, as a turned one is.
    return {
        each["name"]: zeros(
            values[first], wanted[each["name"]], TYPES[each["type"]], each["column_major"]
        ).detach()
        for each in tensors
        if each["out"]
    }
