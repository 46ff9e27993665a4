"""From a call's positional and named arguments to all of a kernel's."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tilewright import _arrays
from tilewright._errors import ArgumentError

_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "mul": operator.mul,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: -(-a // b),
    "mod": operator.mod,
}


def _evaluate(size: Any, dims: Mapping[str, int]) -> int:
    if isinstance(size, list):
        return _OPERATORS[size[0]](_evaluate(size[1], dims), _evaluate(size[2], dims))
    return size if isinstance(size, int) else dims[size]


class Signature:
    """The "arguments" of a manifest."""

    def __init__(self, kernel: str, arguments: list[dict[str, Any]]) -> None:
        self.kernel = kernel
        self.arguments = arguments
        self.names = tuple(argument["name"] for argument in arguments)
        self.tensors = [i for i, argument in enumerate(arguments) if "shape" in argument]
        self.outs = [i for i in self.tensors if arguments[i]["out"]]

    def complete(self, given: Sequence[Any], named: Mapping[str, Any]) -> tuple[Any, ...]:
        """Puts the arguments in order, and makes each `out` tensor that is absent."""
        takes = f"{self.kernel} takes {', '.join(self.names) or 'no arguments'}"
        if len(given) > len(self.names):
            raise ArgumentError(f"{takes}, but was given {len(given)} arguments")
        values = [*given, *[None] * (len(self.names) - len(given))]
        for name, value in named.items():
            if name not in self.names:
                raise ArgumentError(f"there is no argument '{name}'; {takes}")
            if self.names.index(name) < len(given):
                raise ArgumentError(f"{name} is given twice")
            values[self.names.index(name)] = value
        absent = [i for i, value in enumerate(values) if value is None]
        if missing := [self.names[i] for i in absent if i not in self.outs]:
            raise ArgumentError(f"missing {', '.join(missing)}; {takes}")
        if absent:
            present = [i for i in self.tensors if i not in absent]
            dims = self._read_dims({i: values[i] for i in present})
            for i in absent:
                values[i] = self._make(i, dims, values[present[0]] if present else None)
        return tuple(values)

    def _read_dims(self, tensors: Mapping[int, Any]) -> dict[str, int]:
        dims: dict[str, int] = {}
        for i, tensor in tensors.items():
            name, declared = self.names[i], self.arguments[i]["shape"]
            if not hasattr(tensor, "shape"):
                raise ArgumentError(f"{name} must be a tensor, not {type(tensor).__name__}")
            if len(tensor.shape) != len(declared):
                raise ArgumentError(
                    f"{name} has rank {len(tensor.shape)}, but must have rank {len(declared)}"
                )
            for size, value in zip(declared, tensor.shape, strict=True):
                if isinstance(size, str):
                    dims.setdefault(size, value)
        return dims

    def _make(self, i: int, dims: Mapping[str, int], like: Any) -> Any:
        name, argument = self.names[i], self.arguments[i]
        try:
            shape = [_evaluate(size, dims) for size in argument["shape"]]
        except KeyError as error:
            raise ArgumentError(
                f"{name} has to be passed: no input gives {error} a value"
            ) from None
        if min(shape) < 0:
            raise ArgumentError(f"{name} would have the negative size {min(shape)}")
        if not argument["column_major"]:
            return _arrays.zeros(name, like, shape, argument["type"])
        shape[-2:] = shape[-1], shape[-2]
        return _arrays.zeros(name, like, shape, argument["type"]).swapaxes(-1, -2)
