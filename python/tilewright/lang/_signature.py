"""A kernel's arguments, from its function's annotations."""

import inspect
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from tilewright.lang._sizes import SizeLike, named, names_in
from tilewright.lang._types import PYTHON_TYPES, DType, Refusal, TensorType, check_name

REQUIRED: Any = inspect.Parameter.empty


@dataclass(frozen=True)
class Argument:
    name: str
    type: TensorType | DType
    default: object

    @property
    def dtype(self) -> DType:
        return self.type if isinstance(self.type, DType) else self.type.dtype

    @property
    def is_out(self) -> bool:
        return isinstance(self.type, TensorType) and self.type.is_out

    @property
    def is_optional(self) -> bool:
        return isinstance(self.type, TensorType) and self.type.is_optional

    @property
    def shape(self) -> tuple[SizeLike, ...]:
        return self.type.shape if isinstance(self.type, TensorType) else ()

    @property
    def dimensions(self) -> set[str]:
        return {name for size in self.shape for name in names_in(size)}

    def describe(self) -> dict[str, Any]:
        """As a module's manifest would, as far as that is known before the types are."""
        formal: dict[str, Any] = {"name": self.name}
        if isinstance(tensor := self.type, TensorType):
            formal |= {"shape": self.shape, "out": tensor.is_out, "written": tensor.is_written}
        if self.default is not REQUIRED or self.is_optional:
            formal["default"] = None if self.is_optional else self.default
        return formal


def _read_argument(parameter: inspect.Parameter, scope: Mapping[str, object]) -> Argument:
    name, kind, default = check_name(parameter.name), parameter.annotation, parameter.default
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise Refusal(f"a kernel cannot take '{parameter}'")
    # With `from __future__ import annotations`, Python leaves them as text.
    kind = eval(kind, dict(scope)) if isinstance(kind, str) else kind
    kind = PYTHON_TYPES.get(kind, kind)
    if isinstance(kind, TensorType):
        if default is not REQUIRED and (
            default is not None or not (kind.is_optional or kind.is_out)
        ):
            raise Refusal(f"{name} is a tensor, so its default can only be None, with '| None'")
        if kind.is_out and kind.is_optional:
            raise Refusal(f"{name} is an Out, which a call makes if it is left out; drop '| None'")
    elif not isinstance(kind, DType):
        raise Refusal(
            f"{name} needs a type, such as T[M, N], Out[T[M, N]], float or int. An argument that "
            "is fixed as the kernel is read goes after '*'"
        )
    return Argument(name, kind, default)


class Signature:
    def __init__(self, function: FunctionType) -> None:
        parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        scope = function.__globals__
        if any(isinstance(each.annotation, str) for each in parameters):
            scope = scope | {name: cell.cell_contents for name, cell in cells}
        self.arguments = [_read_argument(p, scope) for p in parameters if p.kind != p.KEYWORD_ONLY]
        #: Those after `*`, with their defaults.
        self.constants = {p.name: p.default for p in parameters if p.kind == p.KEYWORD_ONLY}
        self.inputs_first = sorted(self.arguments, key=lambda each: each.is_out)
        self.types = sorted({each.dtype.name for each in self.arguments if each.dtype.is_variable})
        self.dimensions = sorted({name for each in self.arguments for name in each.dimensions})
        names = [*(a.name for a in self.arguments), *self.constants, *self.types, *self.dimensions]
        if twice := [name for name in names if names.count(name) > 1]:
            raise Refusal(f"'{twice[0]}' is more than one of an argument, a type and a dimension")
        if taken := [name for name in names if name in ("stream", "sm_budget")]:
            raise Refusal(f"'{taken[0]}' is a keyword of every call; rename it")

    def list_sources(self, absent: Collection[str]) -> list[str]:
        """The tensors that give the type variables."""
        tensors = (a for a in reversed(self.inputs_first) if a.shape and a.name not in absent)
        return [*{a.dtype: a.name for a in tensors if a.dtype.is_variable}.values()]

    def find_dimension(self, name: str, arguments: Sequence[str]) -> tuple[int, int] | None:
        """Which of these `arguments` gives it, and along which axis."""
        for each in self.inputs_first:
            if each.name in arguments and named(name) in each.shape:
                return arguments.index(each.name), each.shape.index(named(name))
        return None
