"""Runs of consecutive positions, which index a tensor as slices do."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from tilewright.lang import _sizes
from tilewright.lang._arithmetic import apply, compare
from tilewright.lang._program import current, spell_size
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
    make,
    name_type,
)

_FACTORS = {float(each): each for n in range(1, 65) for each in (Fraction(n), Fraction(1, n))}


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
    width = spell_size(axis.width)
    attribute = width if axis.scale == 1 else f"#tile.index<{width}>"
    return Value(current().constant(attribute, axis.size.name.lower()), index, is_natural=True)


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
        rest = _sizes.apply("mod", size, self.axis.width)
        current().require(rest, (0,), f"the size of {self.axis.name}'s tiles must divide {size}")
        return apply("//", self.start, size)

    def scaled(self, factor: object) -> "Span":
        """The tile that has `factor` positions for each of this one's."""
        if not isinstance(factor, int | float) or factor not in _FACTORS:
            raise Refusal(f"scaled() takes a constant such as 2 or 1 / 2, up to 64, not {factor!r}")
        if self.shift != 0:
            raise Refusal("scaled() takes a loop's own index; move its result")
        return replace(self, axis=scale_axis(self.axis, _FACTORS[factor]))

    def divide(self, divisor: int) -> "Span | Value":
        """A small power of two unpacks what a narrower tile holds. Any other needs a gather."""
        given = self.axis.size.given
        if divisor not in (2, 4, 8) or not self._is_aligned() or (given or 0) % divisor:
            return apply("//", self, divisor)
        scale_axis(self.axis, Fraction(1, divisor))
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


def _scale(position: Scalar, factor: Fraction) -> Scalar:
    """Rounds up."""
    times, parts = factor.numerator, factor.denominator
    if not isinstance(position, Value):
        return _sizes.count_steps(position * times, parts)
    wide = apply("*", position, times) if times > 1 else position
    result = apply("//", apply("+", wide, parts - 1), parts) if parts > 1 else wide
    return replace(result, is_natural=position.is_natural)


def scale_axis(axis: Axis, factor: Fraction) -> Axis:
    """The axis with `factor` positions for each of this one's. There is one for each factor."""
    if axis.size.covers is not None:
        return whole_axis(
            _sizes.count_steps(axis.size.covers * factor.numerator, factor.denominator)
        )
    program, root, scale = current(), axis.parent or axis, Fraction(axis.scale * factor)
    if scale == 1:
        return root
    if (parts := scale.denominator) > 1:
        if not root.is_aligned:
            raise Refusal(f"to divide the tiles of {root.name}, their loop has to start at 0")
        why = f"the size of {root.name}'s tiles must be a multiple of {parts}"
        program.require(_sizes.apply("mod", root.width, parts), (0,), why)
    # Its bounds are computed in its loop's body, so that all of that body sees them.
    with program.inside(region := program.region.known[root]):
        if (root, scale) not in region.known:
            root.size.scales.add(scale)
            start = root.start
            if scale.numerator > 1:
                start = _scale(start, Fraction(scale.numerator))
            start = apply("//", start, parts) if parts > 1 else start
            name, end = f"{root.name}.scaled({scale})", _scale(root.end, scale)
            region.known[root, scale] = Axis(
                name, root.size, start, end, root.is_aligned, root, scale
            )
    return region.known[root, scale]  # type: ignore[no-any-return]


def read_slice(part: slice, size: SizeLike) -> tuple[SizeLike, SizeLike, int]:
    """Its start, its count and its step, along an axis of this size."""
    for each in (part.start, part.stop):
        if each is not None and not isinstance(each, Size) and type(each) is not int:
            raise Refusal(
                "a slice's bounds must be constants or dimensions; for a start that is known only "
                "at run time, write start + arange(length)"
            )
    step = 1 if part.step is None else part.step
    if type(step) is not int or step < 1:
        raise Refusal(
            "a slice's step must be a positive constant; to go back, index with N - 1 - n"
        )
    start, stop = (
        default if each is None else size + each if isinstance(each, int) and each < 0 else each
        for each, default in ((part.start, 0), (part.stop, size))
    )
    # Python would cut the slice short, and so give another shape.
    for end in {start, stop} - {0, size}:
        why = f"the slice from {start!r} to {stop!r} does not lie within {size!r} elements"
        current().require(_sizes.apply("floordiv", end, size + 1), (0,), why)
    return start, _sizes.count_steps(stop - start, step), step


def _find_base(thing: Any) -> tuple[Axis, Scalar] | None:
    """A span's axis and first position, if that cannot be near the ends of 64 bits."""
    is_plain = isinstance(thing, Span) and thing.divisor == 1 and not isinstance(thing.shift, Value)
    return (thing.axis, thing.start) if is_plain else None


def compare_positions(symbol: str, a: object, b: object) -> Value:
    """A span is compared with a span or an integer in 32 bits, by counting from its start."""
    base = _find_base(a) or _find_base(b)
    is_simple = all(
        each.divisor == 1 if isinstance(each, Span) else is_integer(each) for each in (a, b)
    )
    if not base or not is_simple:
        return compare(symbol, a, b)
    origin, reach = base[1], 2**30

    def count(thing: object) -> Value:
        first = thing.start if isinstance(thing, Span) else as_scalar(thing, "a position")
        offset: object = 0
        if first != origin:
            near = apply("maximum", as_offset(first), as_offset(subtract(origin, reach)))
            near = apply("minimum", near, as_offset(add(origin, reach)))
            offset = convert(as_offset(subtract(near, origin)), i32)
        if not isinstance(thing, Span):
            return fit(offset, i32)
        steps = make(f"tile.iota : {name_type(i32, thing.shape)}", i32, thing.shape)
        return steps if offset == 0 else apply("+", steps, offset)

    return compare(symbol, count(a), count(b))


def is_integer(thing: object) -> bool:
    """Whether it is one integer."""
    if isinstance(thing, Value):
        return not thing.axes and not thing.dtype.is_float
    return isinstance(thing, Size) or type(thing) is int


def as_offset(position: Scalar) -> Value:
    return fit(position, index, ())
