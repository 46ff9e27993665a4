"""Runs of consecutive positions, which index a tensor as slices do, and their padding."""

from dataclasses import dataclass, replace

from tilewright.lang import _sizes
from tilewright.lang._arithmetic import apply, compare, select
from tilewright.lang._program import current
from tilewright.lang._sizes import Size, SizeLike
from tilewright.lang._types import Refusal, i32, index
from tilewright.lang._values import (
    Axis,
    Computable,
    Scalar,
    Shape,
    Value,
    as_value,
    convert,
    fit,
    literal,
    make,
    name_type,
)


def as_scalar(thing: object, role: str) -> Scalar:
    """An integer, which stays symbolic where it can."""
    if isinstance(thing, Size) or type(thing) is int:
        return thing
    value = as_value(thing)
    if value.axes or value.dtype.is_float:
        raise Refusal(f"{role} must be one integer, not {value!r}")
    return replace(convert(value, index), shape=())


def add(a: Scalar, b: Scalar) -> Scalar:
    if isinstance(a, Value) or isinstance(b, Value):
        return a if b == 0 else b if a == 0 else apply("+", a, b)
    return a + b


def subtract(a: Scalar, b: Scalar) -> Scalar:
    if isinstance(a, Value) or isinstance(b, Value):
        return a if b == 0 else apply("-", a, b)
    return a - b


def size_of(axis: Axis) -> Value:
    name = current().constant(f"#{axis.size.name}", axis.size.name.lower())
    return Value(name, index, is_natural=True)


def count_of(axis: Axis) -> Value:
    """How many of a tile's positions are not padding."""
    left = as_value(subtract(axis.end, axis.start))
    return (
        left if axis.is_whole else replace(apply("minimum", left, size_of(axis)), is_natural=True)
    )


@dataclass(frozen=True)
class Span(Computable):
    """The positions of a tile along an axis, plus `shift`, and then divided by `divisor`."""

    axis: Axis
    shift: Scalar = 0
    divisor: int = 1
    #: Its axis in a matrix, after `[:, None]` or `[None, :]`.
    turned: int | None = None

    @property
    def shape(self) -> Shape:
        if self.turned is None:
            return (self.axis,)
        return (None, self.axis) if self.turned else (self.axis, None)

    @property
    def start(self) -> Scalar:
        first = add(self.axis.start, self.shift)
        return first if self.divisor == 1 else apply("//", first, self.divisor)

    @property
    def stop(self) -> Scalar:
        """One past the last position that is not padding."""
        return add(self.start, self.axis.end if self.axis.is_whole else count_of(self.axis))

    @property
    def end(self) -> Scalar:
        """Where padding begins in the last tile."""
        return add(self.axis.end, self.shift)

    def group(self, size: int) -> Scalar:
        """The number of the group of `size` positions that holds the whole tile."""
        if type(size) is not int or size < 1 or not self._is_aligned():
            raise Refusal("group() takes a constant size, and the index of tiles that start at 0")
        rest = _sizes.apply("mod", size, _sizes.named(self.axis.size.name))
        current().require(rest, (0,), f"the size of {self.axis.name}'s tiles must divide {size}")
        return apply("//", self.start, size)

    def divide(self, divisor: int) -> "Span | Value":
        """A small power of two unpacks what a narrower tile holds. Any other needs a gather."""
        given = self.axis.size.given
        if divisor not in (2, 4, 8) or not self._is_aligned() or (given or 0) % divisor:
            return apply("//", self, divisor)
        rest = _sizes.named(self.axis.size.name) % divisor
        why = f"the size of {self.axis.name}'s tiles must be a multiple of {divisor}"
        current().require(rest, (0,), why)
        return replace(self, divisor=divisor)

    def _is_aligned(self) -> bool:
        axis = self.axis
        return axis.is_aligned and not axis.is_whole and self.shift == 0 and self.divisor == 1

    def compute(self) -> Value:
        shape = self.shape
        positions = make(f"tile.iota : {name_type(index, shape)}", index, shape)
        positions = replace(positions, is_natural=True)
        if (first := add(self.axis.start, self.shift)) != 0:
            is_natural = self.shift == 0 and as_value(first).is_natural
            positions = replace(apply("+", positions, first), is_natural=is_natural)
        return positions if self.divisor == 1 else apply("//", positions, self.divisor)

    def __repr__(self) -> str:
        return f"the positions along {self.axis.name}"


def whole_axis(length: SizeLike) -> Axis:
    """The axis of a tile that holds `length` elements. There is one for each length."""
    program = current()
    if isinstance(length, int) and length < 1:
        raise Refusal(f"a tile's axis needs a length of 1 or more, not {length}")
    if ("axis", length) not in program.constants.known:
        program.fix(length)
        label = repr(length).replace("floordiv", "by").replace("ceildiv", "by")
        size = program.find_tile_size(("whole", length), f"W{label}", label)
        size.covers = length
        width, why = _sizes.named(size.name), f"a tile must hold all of {length!r}"
        if size.is_exact:
            program.require(width - length, (0,), why)
        else:
            program.require(_sizes.apply("ceildiv", length, width), (1,), why)
        program.constants.known["axis", length] = Axis(repr(length), size, 0, length)
    return program.constants.known["axis", length]  # type: ignore[no-any-return]


def is_inside(axis: Axis) -> Value:
    """False where a vector along `axis` is padding."""
    positions = make(f"tile.iota : {name_type(i32, (axis,))}", i32, (axis,))
    return compare("<", positions, convert(count_of(axis), i32))


def fill_padding(value: Value, axis: Axis, filler: float) -> Value:
    """`value`, with `filler` in its padding along `axis`. A tile that has none skips the work."""
    if axis.size.is_exact or (filler == 0 and axis in value.zeros):
        return value
    if filler == 0 and value.source and value.source.dtype.name == "f32":
        # A sum of the wider value may need the same.
        return convert(fill_padding(value.source, axis, 0), value.dtype)
    program = current()
    key = value.name, axis, filler
    if key not in program.region.known:
        is_ragged = compare("<", count_of(axis), size_of(axis))
        ragged, full = program.open_region(), program.open_region()
        with program.inside(ragged):
            filled, fillers = value, literal(filler, value.dtype, value.shape)
            for i in (i for i, each in enumerate(value.shape) if each is axis):
                shape = tuple(axis if j == i else None for j in range(len(value.shape)))
                filled = select(replace(is_inside(axis), shape=shape), filled, fillers)
        ragged.end = f"scf.yield {filled} : {value.type}"
        full.end = f"scf.yield {value} : {value.type}"
        result = program.declare("padded", program.sources_of(f"{value} {is_ragged}"))
        program.add(f"scf.if {is_ragged} -> {value.type}", [result], [("", ragged), ("else", full)])
        program.region.known[key] = result
    zeros = value.zeros | {axis} if filler == 0 else frozenset()
    return Value(program.region.known[key], value.dtype, value.shape, zeros)


def as_offset(position: Scalar) -> Value:
    return fit(position, index, ())
