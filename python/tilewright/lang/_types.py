"""What a kernel's signature is written with."""

import re
from dataclasses import dataclass, replace
from typing import Self

from tilewright._errors import CompileError
from tilewright.lang._sizes import Size, SizeLike, check_size, named


class Refusal(Exception):
    """Why a kernel cannot be emitted. Whoever knows the line makes a CompileError of it."""


@dataclass(frozen=True)
class DType:
    """An element type, or a variable that stands for one. `T[M, N]` is a tensor of it."""

    name: str
    is_variable: bool = False

    def __getitem__(self, shape: SizeLike | tuple[SizeLike, ...]) -> "TensorType":
        sizes = shape if isinstance(shape, tuple) else (shape,)
        return TensorType(self, tuple(map(check_size, sizes)))

    @property
    def is_float(self) -> bool:
        """A variable that stands for an integer type is replaced before any op sees it."""
        return self.is_variable or self.name.startswith(("f", "bf"))

    @property
    def bits(self) -> int:
        return 64 if self == index else int(re.findall(r"\d+", self.name)[0])

    @property
    def is_unsigned(self) -> bool:
        return self in (i1, ui8)

    @property
    def span(self) -> range:
        """An integer type's values."""
        least = 0 if self.is_unsigned else -(1 << self.bits - 1)
        return range(least, least + (1 << self.bits))

    def __repr__(self) -> str:
        return self.name

    def __str__(self) -> str:
        """As an op spells it. Only a tensor's type says that bytes have no sign."""
        return f"!{self.name}" if self.is_variable else self.name.removeprefix("u")


@dataclass(frozen=True)
class TensorType:
    dtype: DType
    shape: tuple[SizeLike, ...]
    is_out: bool = False
    is_written: bool = False
    is_optional: bool = False
    is_column_major: bool = False

    @property
    def column_major(self) -> Self:
        """The same, but expected to be contiguous along its last axis but one."""
        return replace(self, is_column_major=True)

    def __or__(self, other: None) -> Self:
        return replace(self, is_optional=True) if other is None else NotImplemented


def _check_tensor(tensor: object) -> TensorType:
    if not isinstance(tensor, TensorType):
        raise CompileError(f"this takes a tensor's type, such as T[M, N], not {tensor!r}")
    return tensor


class Out:
    """`Out[T[M, N]]` is a result, which a call makes, filled with zeros, unless it is passed."""

    def __class_getitem__(cls, tensor: TensorType) -> TensorType:
        return replace(_check_tensor(tensor), is_out=True, is_written=True)


class InOut:
    """`InOut[T[M, N]]` is a tensor of the caller's that the kernel changes."""

    def __class_getitem__(cls, tensor: TensorType) -> TensorType:
        return replace(_check_tensor(tensor), is_written=True)


def check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise CompileError(
            f"{name!r} is part of a kernel's signature, so it must be an ASCII letter, then "
            "letters, digits and underscores"
        )
    return name


def _split(names: str) -> list[str]:
    return [check_name(name) for name in names.replace(",", " ").split()]


def dims(names: str) -> tuple[Size, ...]:
    """`H, D = dims("H D")` makes dimensions, whose sizes come from a call's tensors."""
    return tuple(map(named, _split(names)))


def types(names: str) -> tuple[DType, ...]:
    """`U, V = types("U V")` makes variables, whose types come from a call's tensors."""
    return tuple(DType(name, is_variable=True) for name in _split(names))


i1, i8, ui8, i16, i32, i64, index = map(DType, ("i1", "i8", "ui8", "i16", "i32", "i64", "index"))
f16, bf16, f32, e4m3, e5m2 = map(DType, ("f16", "bf16", "f32", "f8E4M3FN", "f8E5M2"))
#: What Python's own types mean in a signature, and to `.to()`.
PYTHON_TYPES: dict[object, DType] = {bool: i1, int: index, float: f32}
