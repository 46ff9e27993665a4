"""Sizes that are made of named dimensions, such as `2 * N` or `K // 128`."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from tilewright._arrays import unbox
from tilewright._errors import CompileError

_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "*": operator.mul,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: -(-a // b),
    "mod": operator.mod,
}


class Product(NamedTuple):
    """A term that is not linear. `operation` is spelled as in a kernel file."""

    operation: str
    left: SizeLike
    right: SizeLike


@dataclass(frozen=True)
class Size:
    """A sum of terms, in one order, so that sizes which are written differently compare equal."""

    terms: tuple[tuple[str | Product, int], ...]
    constant: int = 0

    @property
    def name(self) -> str | None:
        """The dimension's, if this is one alone."""
        (term, factor), *others = self.terms
        is_alone = factor == 1 and not others and not self.constant
        return term if is_alone and isinstance(term, str) else None

    def __add__(self, other: SizeLike) -> SizeLike:
        if isinstance(other := check_size(other), int):
            return Size(self.terms, self.constant + other)
        factors = Counter(dict(self.terms))
        factors.update(dict(other.terms))
        terms = tuple(sorted((each for each in factors.items() if each[1]), key=repr))
        constant = self.constant + other.constant
        return Size(terms, constant) if terms else constant

    def __mul__(self, other: SizeLike) -> SizeLike:
        if isinstance(other := check_size(other), Size):
            return apply("*", self, other)
        terms = tuple((term, factor * other) for term, factor in self.terms)
        return Size(terms, self.constant * other) if other else 0

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> SizeLike:
        return self * -1

    def __sub__(self, other: SizeLike) -> SizeLike:
        return self + -check_size(other)

    def __rsub__(self, other: int) -> SizeLike:
        return -self + other

    def __floordiv__(self, other: SizeLike) -> SizeLike:
        return apply("floordiv", self, check_size(other))

    def __mod__(self, other: SizeLike) -> SizeLike:
        return apply("mod", self, check_size(other))

    def __repr__(self) -> str:
        return spell(self, str)


SizeLike: TypeAlias = Size | int


def check_size(size: object) -> SizeLike:
    if isinstance(size := unbox(size), Size) or type(size) is int:
        return size
    raise CompileError(f"a size is a whole number or made of dimensions, not {size!r}")


def named(name: str) -> Size:
    return Size(((name, 1),))


def apply(operation: str, left: SizeLike, right: SizeLike) -> SizeLike:
    if isinstance(left, int) and isinstance(right, int):
        return _OPERATIONS[operation](left, right)
    return Size(((Product(operation, left, right), 1),))


def count_steps(length: SizeLike, step: int) -> SizeLike:
    """The quotient, rounded up. `x[::2]` and `x[1::2]` have one axis if x has `2 * N` elements."""
    if isinstance(length, int) or any(factor % step for _, factor in length.terms):
        return apply("ceildiv", length, step)
    terms = tuple((term, factor // step) for term, factor in length.terms)
    return Size(terms, -(-length.constant // step))


def names_in(size: SizeLike) -> set[str]:
    found: set[str] = set()
    for term, _ in () if isinstance(size, int) else size.terms:
        found |= {term} if isinstance(term, str) else names_in(term.left) | names_in(term.right)
    return found


def evaluate(size: SizeLike, values: Mapping[str, int]) -> int:
    if isinstance(size, int):
        return size

    def value_of(term: str | Product) -> int:
        if isinstance(term, str):
            return values[term]
        left, right = evaluate(term.left, values), evaluate(term.right, values)
        return _OPERATIONS[term.operation](left, right)

    return size.constant + sum(factor * value_of(term) for term, factor in size.terms)


def spell(size: SizeLike, spell_name: Callable[[str], str]) -> str:
    """As a kernel file has it."""
    if isinstance(size, int):
        return str(size) if size >= 0 else f"0 - {-size}"

    def enclose(part: SizeLike) -> str:
        text = spell(part, spell_name)
        return f"({text})" if " " in text else text

    text = ""
    for term, factor in sorted(size.terms, key=lambda each: each[1] < 0):
        if isinstance(term, str):
            part = spell_name(term)
        else:
            part = f"{enclose(term.left)} {term.operation} {enclose(term.right)}"
        if abs(factor) != 1:
            part = f"{abs(factor)} * ({part})" if " " in part else f"{abs(factor)} * {part}"
        text += f" {'+' if factor > 0 else '-'} {part}"
    if size.constant:
        text += f" {'+' if size.constant > 0 else '-'} {abs(size.constant)}"
    return text[3:] if text.startswith(" +") else "0" + text
