"""The sizes of tiles: how a kernel uses each, and so which values the compiler may choose."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Flag, auto

from tilewright.lang._sizes import SizeLike, apply, evaluate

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
        if self.uses & Use.DOT == Use.DEPTH:
            # A deeper dot of fp8 would be summed less exactly.
            depths = {"f32": [32, 64], "i8": [128, 256], "f8E4M3FN": [128], "f8E5M2": [128]}
            return depths.get(self.operand, [64, 128])
        if Use.DEPTH in self.uses:
            return [128, 64, 32]
        if self.uses & Use.DOT and any(each._links_dots() for each in self.partners):
            return [128, 64, 192] if Use.ROWS in self.uses else [128, 64, 256]
        if Use.ROWS in self.uses:
            return [128, 16, 32, 64, 192, 256]
        if Use.COLUMNS in self.uses:
            return [128, 32, 48, 64, 96, 112, 160, 192, 224, 256]
        size = self._suit_threads(sizes)
        return [each for each in (size, size // 2, size // 4, size * 2, size * 4) if each]

    def _links_dots(self) -> bool:
        """Whether one dot's result is summed along it by another, as attention's scores are."""
        return Use.DEPTH in self.uses and bool(self.uses & (Use.ROWS | Use.COLUMNS))

    def _suit_threads(self, sizes: Mapping[str, int]) -> int:
        if not self.partners:
            return _ELEMENTS if Use.LOOP in self.uses else _ELEMENTS // 4
        return min(self._suit_partner(each, sizes) for each in self.partners)

    def _suit_partner(self, other: "TileSize", sizes: Mapping[str, int]) -> int:
        if other.covers is not None:
            taken = evaluate(other.pad(sizes), sizes)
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
