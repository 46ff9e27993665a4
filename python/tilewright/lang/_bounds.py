"""What is known of a number as the kernel is read. NaN is never ruled out."""

import itertools
import math
import operator
from collections.abc import Iterable
from ctypes import c_float
from typing import NamedTuple

_ON_CORNERS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
LOWEST_FLOAT = -(2 - 2**-23) * 2**127


class Bounds(NamedTuple):
    """-0 counts as less than +0."""

    low: float = -math.inf
    high: float = math.inf
    is_whole: bool = False

    def fits(self, bits: int) -> bool:
        """Whether a float with so many significant bits holds it exactly."""
        return self.is_whole and max(-self.low, self.high) <= 2**bits

    def round(self) -> "Bounds":
        """After a rounding to f32, which keeps the order."""
        return Bounds(c_float(self.low).value, c_float(self.high).value, self.is_whole)


ANY = Bounds()


def _order(number: float) -> tuple[float, float]:
    return number, math.copysign(1, number)


def enclose(numbers: Iterable[float], is_whole: bool) -> Bounds:
    ordered = sorted(numbers, key=_order)
    return ANY if any(map(math.isnan, ordered)) else Bounds(ordered[0], ordered[-1], is_whole)


def _has_plus_sign(bounds: Bounds) -> bool:
    return math.copysign(1, bounds.low) > 0


def follow(symbol: str, a: Bounds, b: Bounds = ANY) -> Bounds:
    """Of an op's result, before it is rounded or wraps."""
    is_whole = a.is_whole and b.is_whole
    if symbol in _ON_CORNERS:
        corners = itertools.product(a[:2], b[:2])
        return enclose(itertools.starmap(_ON_CORNERS[symbol], corners), is_whole)
    if symbol == "maximum":
        return Bounds(max(a.low, b.low, key=_order), max(a.high, b.high, key=_order), is_whole)
    if symbol == "&" and (limits := [each.high for each in (a, b) if each.low >= 0]):
        return Bounds(0, min(limits), is_whole)
    if symbol == ">>":
        return enclose((a.low, 0, a.high), is_whole)
    if symbol == "arith.negf":
        return Bounds(-float(a.high), -float(a.low), a.is_whole)
    if symbol == "/" and _has_plus_sign(a) and _has_plus_sign(b) and 0 < b.high < math.inf:
        return Bounds(a.low / b.high)
    if symbol == "math.sqrt" and _has_plus_sign(a):
        return Bounds(math.sqrt(a.low), math.sqrt(a.high))
    if symbol == "math.rsqrt" and _has_plus_sign(a) and a.high > 0:
        # The half covers its error.
        return Bounds(0.5 / math.sqrt(a.high))
    return ANY
