"""The sizes of tiles: how a kernel uses each, and so which values the compiler may choose."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Flag, auto
from fractions import Fraction

from tilewright.lang._sizes import SizeLike, apply, evaluate, named

#: The elements in a tile of a kernel with no dot.
_ELEMENTS = 4096


class Use(Flag):
    NONE = 0
    #: Of a dot's result, or the axis that it sums over.
    ROWS = auto()
    COLUMNS = auto()
    DEPTH = auto()
    #: Along a tensor's last axis, in a load or a store.
    INNER = auto()
    #: A loop within the grid walks it.
    LOOP = auto()
    #: Of the result of a dot that computes only its right operand, and so runs as its transpose.
    SWAPPED = auto()
    #: Of an atomic's operand.
    ATOMIC = auto()
    #: Of random numbers, whose work leaves no time to start many blocks.
    RANDOM = auto()
    DOT = ROWS | COLUMNS | DEPTH


@dataclass(eq=False)
class TileSize:
    """One axis's size in a tile, which is a parameter of the emitted kernel."""

    name: str
    #: What the names of types call it.
    label: str
    #: What the author asked for.
    given: int | None = None
    #: The length of an axis that one tile holds whole.
    covers: SizeLike | None = None
    uses: Use = Use.NONE
    #: The sizes that it shares a matrix with.
    partners: list["TileSize"] = field(default_factory=list)
    #: Of the operands whose depth it is.
    operand: str = ""
    #: Of the widest elements that are loaded or stored along it.
    bits: int = 0
    #: Of the axes that have more or fewer positions than this, and of the one that a dot takes.
    scales: set[Fraction | int] = field(default_factory=lambda: {1})
    scale_in_dot: Fraction | int = 1

    def measure(self, scale: Fraction | int) -> SizeLike:
        size = named(self.name) * scale.numerator
        return size if scale.denominator == 1 else apply("floordiv", size, scale.denominator)

    @property
    def is_exact(self) -> bool:
        """Whether it is a whole axis that needs no padding, whatever it is used for."""
        return isinstance(self.covers, int) and self.covers % 64 == 0

    def pad(self, sizes: Mapping[str, int]) -> SizeLike:
        """Rounds a whole axis up to a size that the tensor cores take, or that threads share."""
        assert self.covers is not None
        length = evaluate(self.covers, sizes)
        if self.is_exact:
            return length
        if self.uses & Use.DOT:
            unit = 32 if length <= 128 else 64
        else:
            unit = _floor_power(max(length // 4, min(2 * length - 1, 32)))
        return apply("ceildiv", self.covers, unit) * unit

    def list_choices(self, sizes: Mapping[str, int], allows: Callable[[int], bool]) -> list[int]:
        """The default comes first. If no value is allowed, the default stands alone."""
        usual = [self.given] if self.given else self._list_usual(sizes)
        others: Iterable[int] = () if self.given else range(usual[0], 0, -1)
        return [*filter(allows, usual)] or [next(filter(allows, others), usual[0])]

    def _list_usual(self, sizes: Mapping[str, int]) -> list[int]:
        if self.uses & Use.DOT:
            # Atomics are slow, and only tiles that two teams take in turn can hide them.
            most = 128 if Use.ATOMIC in self.uses else math.inf
            usual = (each for each in self._suit_dots(sizes) if each <= most)
            return [max(each // self.scale_in_dot, 1) for each in usual]
        size = _floor_power(self._suit_threads(sizes) // max(self.scales))
        return [each for each in (size, size // 2, size // 4, size * 2, size * 4) if each]

    def _suit_dots(self, sizes: Mapping[str, int]) -> list[int]:
        if self.uses & Use.DOT == Use.DEPTH:
            # A deeper dot of fp8 would be summed less exactly.
            depths = {"f32": [32, 64], "i8": [128, 256], "f8E4M3FN": [128], "f8E5M2": [128]}
            is_packed = min(self.scales) < self.scale_in_dot
            return depths.get(self.operand, [128, 256] if is_packed else [64, 128])
        if Use.DEPTH in self.uses:
            return [128, 64, 32]
        if any(each._links_dots() for each in self.partners):
            if Use.ROWS not in self.uses:
                return [128, 64, 256]
            # Three warpgroups have the registers only for narrow sums.
            sums = [each for each in self.partners if Use.COLUMNS in each.uses]
            widths = [evaluate(each.pad(sizes), sizes) for each in sums if each.covers is not None]
            return [192, 128, 64] if widths and max(widths) <= 64 else [128, 64]
        if Use.SWAPPED in self.uses:
            # Each warpgroup computes the operand for 64 of the columns.
            return [128, 16, 64, 256] if Use.ROWS in self.uses else [128, 64]
        if Use.ROWS in self.uses:
            return [128, 16, 32, 48, *range(64, 128, 8), 136, 144, 160, 176, 192, 208, 256]
        return [128, 32, 48, 64, 96, 112, 160, 192, 224, 256]

    def _links_dots(self) -> bool:
        """Whether one dot's result is summed along it by another, as attention's scores are."""
        return Use.DEPTH in self.uses and bool(self.uses & (Use.ROWS | Use.COLUMNS))

    def _suit_threads(self, sizes: Mapping[str, int]) -> int:
        if not self.partners:
            return _ELEMENTS if self.uses & (Use.LOOP | Use.RANDOM) else _ELEMENTS // 4
        return min(self._suit_partner(each, sizes) for each in self.partners)

    def _suit_partner(self, other: "TileSize", sizes: Mapping[str, int]) -> int:
        if other.covers is not None:
            taken = evaluate(other.pad(sizes), sizes)
            if Use.LOOP not in self.uses and taken < _ELEMENTS // 16:
                # Short rows are often few, as heads are, and small tiles give more blocks.
                return max(_floor_power(_ELEMENTS // 4 // taken), 16)
            if Use.LOOP not in self.uses and 0 < other.bits <= 16:
                # It is a block's bytes in flight that hide the latency of memory.
                return _floor_power(2 * _ELEMENTS // taken)
        elif other.given or other.uses & Use.DOT:
            taken = other.given or 128
        elif (Use.INNER in self.uses) == (Use.INNER in other.uses):
            taken = 64
        else:
            inner = self if Use.INNER in self.uses else other
            # A loop along the rows leaves the grid only rows to share out, and the reverse.
            outer = other if inner is self else self
            width = 2048 if Use.LOOP in inner.uses else 64 if Use.LOOP in outer.uses else 256
            taken = _ELEMENTS // width if inner is self else width
        return _floor_power(_ELEMENTS // taken)


def _floor_power(number: int) -> int:
    return 1 << max(number.bit_length() - 1, 0)
