"""Scalars and tiles, their types and shapes, and how one becomes another.

A loop over tiles makes an Axis, and every tile that comes from its index has that axis. So the
shape of a value says where its padding is: in `x[m, k]`, past the bounds of the loops over m and k.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TypeAlias, TypeGuard, cast

from tilewright.lang._bounds import ANY, Bounds, enclose
from tilewright.lang._program import current
from tilewright.lang._sizes import Product, Size, SizeLike
from tilewright.lang._tiles import TileSize
from tilewright.lang._types import DType, Refusal, bf16, f16, f32, i1, i32, i64, index


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    size: TileSize
    #: The position of the tile's first element, and that at which its padding would begin.
    start: Scalar
    end: Scalar
    #: Whether `start` is a multiple of the size.
    is_aligned: bool = True
    #: The loop's own axis, if this one has `scale` positions for each of that one's.
    parent: Axis | None = None
    scale: Fraction | int = 1

    @property
    def width(self) -> SizeLike:
        """Of a tile, with its padding."""
        return self.size.measure(self.scale)

    @property
    def is_whole(self) -> bool:
        return self.size.covers is not None


@dataclass(frozen=True)
class Value:
    name: str
    dtype: DType
    shape: Shape = ()
    #: The axes along which its padding is known to hold zeros.
    zeros: frozenset[Axis] = frozenset()
    #: It is a literal, or a loop carries it from one, so it takes the type of whatever it meets.
    is_weak: bool = False
    #: It is an integer that is not negative.
    is_natural: bool = False
    #: The float that it is a conversion of.
    source: Value | None = field(default=None, compare=False)
    #: What is known of its elements beyond their type. Padding may lie outside.
    known: Bounds = ANY
    #: An axis, and the number that its padding holds in each line that is not all NaN.
    padding: tuple[Axis, float] | None = None
    #: Computes it in a narrower float type, if that gives what rounding it would.
    recipe: Callable[[DType], Value | None] | None = field(default=None, compare=False)

    @property
    def bounds(self) -> Bounds:
        if self.dtype.is_float:
            return self.known
        span = self.dtype.span
        if span.start <= self.known.low <= self.known.high < span.stop:
            return self.known
        return Bounds(0 if self.is_natural else span.start, span.stop - 1, True)

    @property
    def axes(self) -> tuple[Axis, ...]:
        return axes_of(self.shape)

    @property
    def type(self) -> str:
        return name_type(self.dtype, self.shape)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"{self.dtype!r}{describe(self.shape)}" if self.shape else f"a scalar {self.dtype!r}"


Scalar: TypeAlias = Value | Size | int
#: None is an axis of size 1, which broadcasts.
Shape: TypeAlias = tuple[Axis | None, ...]


class Computable:
    """Something that stands for a value, but is cheaper to use as it is."""

    def compute(self) -> Value:
        raise NotImplementedError


def axes_of(shape: Shape) -> tuple[Axis, ...]:
    return tuple(axis for axis in shape if axis)


def describe(shape: Shape) -> str:
    return f"[{', '.join(axis.name if axis else '1' for axis in shape)}]"


def name_type(dtype: DType, shape: Shape) -> str:
    return current().name_type(dtype, [(axis.size, axis.scale) for axis in axes_of(shape)])


def make(text: str, dtype: DType, shape: Shape = (), zeros: frozenset[Axis] = frozenset()) -> Value:
    return Value(current().compute(text), dtype, shape, zeros)


def is_numeric(thing: object) -> bool:
    return isinstance(thing, Value | Computable | Size | int | float)


def _spell_float(number: float) -> str:
    if not math.isfinite(number):
        return "0x7FC00000" if math.isnan(number) else "0x7F800000" if number > 0 else "0xFF800000"
    digits, _, exponent = repr(number).partition("e")
    return (digits if "." in digits else f"{digits}.0") + (exponent and f"e{exponent}")


def literal(number: float, dtype: DType, shape: Shape = ()) -> Value:
    # Every float type holds these. As constants, they merge with a conversion from integers.
    if dtype.is_float and dtype != f32 and abs(number) not in (*range(9), 16, 32, 64, 128):
        return broadcast(convert(literal(number, f32), dtype), shape)
    if dtype.is_float:
        text = _spell_float(float(number))
    elif dtype == i1:
        text = "true" if number else "false"
    elif dtype.span.start <= number < dtype.span.stop:
        text = str(int(number))
    else:
        raise Refusal(f"{number} does not fit {dtype!r}")
    hint = f"{number:g}".replace("-", "m").replace("+", "")
    if axes := axes_of(shape):
        name = current().constant(f"dense<{text}> : {name_type(dtype, shape)}", f"all{hint}")
    else:
        typed = text if dtype == i1 else f"{text} : {dtype}"
        name = current().constant(typed, ("f" if dtype.is_float else "c") + hint)
    zeros = frozenset(axes if number == 0 else ())
    if dtype.is_float:
        known = enclose([number], float(number).is_integer()).round()
        return Value(name, dtype, shape, zeros, known=known)
    held = bool(number) if dtype == i1 else int(number)
    return Value(name, dtype, shape, zeros, is_natural=held >= 0, known=enclose([held], True))


def _compute_size(size: SizeLike) -> Value:
    if isinstance(size, int):
        return literal(size, index)

    def combine(op: str, a: Value, b: Value, is_natural: bool) -> Value:
        return replace(make(f"arith.{op} {a}, {b} : index", index), is_natural=is_natural)

    def compute_term(term: str | Product) -> Value:
        if isinstance(term, str):
            return Value(current().find_dimension(term), index, is_natural=True)
        a, b = _compute_size(term.left), _compute_size(term.right)
        is_natural = a.is_natural and b.is_natural
        if term.operation == "mod":
            whole = compute_term(term._replace(operation="floordiv"))
            return combine("subi", a, combine("muli", whole, b, False), b.is_natural)
        floor = "divsi" if is_natural else "floordivsi"
        op = {"*": "muli", "ceildiv": "ceildivsi", "floordiv": floor}[term.operation]
        return combine(op, a, b, is_natural)

    parts = [literal(size.constant, index)] if size.constant else []
    for term, factor in size.terms:
        part = compute_term(term)
        if factor != 1:
            part = combine("muli", part, literal(factor, index), part.is_natural and factor > 0)
        parts.append(part)
    total, *others = parts
    for part in others:
        total = combine("addi", part, total, total.is_natural and part.is_natural)
    return total


def as_value(thing: object) -> Value:
    if isinstance(thing, Value):
        return thing
    if isinstance(thing, Computable):
        return thing.compute()
    if isinstance(thing, Size):
        return _compute_size(thing)
    if isinstance(thing, bool):
        return literal(thing, i1)
    if isinstance(thing, int | float):
        return replace(literal(thing, index if isinstance(thing, int) else f32), is_weak=True)
    raise Refusal(f"a number or a tile is needed here, not {thing!r}")


def _is_huge(thing: object) -> TypeGuard[int]:
    return type(thing) is int and thing not in index.span


def as_operand(thing: object) -> Value:
    """For its shape and its bounds. No integer type holds 2**64, but it may meet a float."""
    return as_value(float(thing) if _is_huge(thing) else thing)


def stays_weak(things: Sequence[object]) -> bool:
    """A choice among literals is known only at run time, when it may need all its bits."""
    values = [each for each in things if not isinstance(each, int | float)]
    return bool(values) and all(isinstance(each, Value) and each.is_weak for each in values)


def widen(dtype: DType) -> DType:
    """The type in which arithmetic on it is done."""
    return f32 if dtype.is_float else i32 if dtype.bits < 32 else dtype


def common_type(things: Sequence[object]) -> DType:
    """The one that they all have, or else one in which arithmetic on them is done."""
    values = [as_value(0 if _is_huge(each) else each) for each in things]
    strong = {value.dtype for value in values if not value.is_weak}
    weak = {value.dtype for value in values if value.is_weak}
    if len(strong | weak) == 1:
        return values[0].dtype
    if any(dtype.is_float for dtype in strong | weak):
        return f32
    is_large = any(isinstance(each, int) and not -(2**31) <= each < 2**31 for each in things)
    return index if index in strong else i64 if i64 in strong or is_large else i32


def convert(value: Value, dtype: DType) -> Value:
    old = value.dtype
    if old == dtype:
        return replace(value, is_weak=False)
    if dtype == i1:
        compare = "cmpf une" if old.is_float else "cmpi ne"
        zero = literal(0, old, value.shape)
        return make(f"arith.{compare}, {value}, {zero} : {value.type}", i1, value.shape)
    if value.recipe and _may_be_half(dtype) and (made := value.recipe(dtype)):
        return replace(made, shape=value.shape, zeros=value.zeros)
    if index in (old, dtype) and (old.is_float or dtype.is_float):
        return convert(convert(value, i64), dtype)
    if str(old) == str(dtype):
        return Value(value.name, dtype, value.shape, value.zeros)
    text = f"{_name_conversion(old, dtype)} {value} : {value.type}"
    result = make(f"{text} to {name_type(dtype, value.shape)}", dtype, value.shape, value.zeros)
    bounds = value.bounds
    if not dtype.is_float:
        stays = not old.is_float and dtype.span.start <= bounds.low <= bounds.high < dtype.span.stop
        return replace(result, is_natural=bounds.low >= 0, known=bounds) if stays else result
    return replace(
        result,
        source=value if old.is_float else None,
        known=bounds.round() if dtype == f32 or _holds(dtype, bounds) else ANY,
        # fp8 has no room for an infinity.
        padding=value.padding if value.padding and value.padding[1] == 0 else None,
    )


def _name_conversion(old: DType, new: DType) -> str:
    sign = "ui" if old.is_unsigned else "si"
    if old.is_float:
        return "tile.convert" if new.is_float else f"arith.fpto{'ui' if new.is_unsigned else 'si'}"
    if new.is_float:
        return f"arith.{sign}tofp"
    if index in (old, new):
        return "arith.index_cast" + "ui" * old.is_unsigned
    return f"arith.ext{sign}" if old.bits < new.bits else "arith.trunci"


def _may_be_half(dtype: DType) -> bool:
    return dtype.is_variable or dtype in (f16, bf16)


def _holds(dtype: DType, bounds: Bounds) -> bool:
    """`-D` may make a variable any float type, and fp8 has as few as 3 bits."""
    return bounds.fits(8 if dtype in (f16, bf16) else 3)


def convert_exactly(thing: object, dtype: DType) -> Value | None:
    """None unless this float type is sure to hold it."""
    value = as_operand(thing)
    if value.source and value.source.dtype == dtype and value.dtype == f32:
        return replace(value.source, shape=value.shape)
    if isinstance(thing, int | float):
        return literal(thing, dtype) if _holds(dtype, value.bounds) else None
    return convert(value, dtype) if value.dtype == dtype or _holds(dtype, value.bounds) else None


def line_up(shape: Shape, beside: Shape) -> Shape:
    """A vector runs along the last axis, as in NumPy, unless a matrix has its axis first."""
    if len(shape) == 1 and len(axes_of(beside)) == 2 and shape[0] is beside[0] is not beside[1]:
        return (shape[0], None)
    return (None,) * (len(beside) - len(shape)) + shape


def _merge(a: Shape, b: Shape) -> Shape:
    pairs = list(zip(line_up(a, b), line_up(b, a), strict=True))
    if any(x and y and x is not y for x, y in pairs):
        remedy = "; transpose one with .T" if len(b) == 2 and set(a) == set(b) else ""
        remedy = "; make one a column with [:, None]" if len(a) == 1 else remedy
        raise Refusal(f"the axes {describe(a)} and {describe(b)} differ{remedy}")
    return tuple(x or y for x, y in pairs)


def common_shape(shapes: Sequence[Shape]) -> Shape:
    ordered = sorted(shapes, key=lambda each: (-len(each), -len(axes_of(each))))
    result = functools.reduce(_merge, ordered, cast(Shape, ()))
    if len(result) == 2 and (axis := result[0]) and axis is result[1]:
        if result in shapes and (axis,) in shapes:
            raise Refusal(
                f"a vector could lie along either axis of {describe(result)}; say which, with "
                "[:, None] or [None, :]"
            )
        if result not in shapes and not axis.is_whole and not axis.size.given:
            raise Refusal(
                f"{describe(result)} would pair only the positions within one tile; take a second "
                "loop, or drop the axis of size 1"
            )
    return result


def broadcast(value: Value, shape: Shape) -> Value:
    if _merge(shape, value.shape) != shape:
        raise Refusal(f"{value!r} has more axes than {describe(shape)}; reduce it first")
    if len(value.axes) == len(axes_of(shape)):
        return value if value.shape == shape else replace(value, shape=shape, source=None)
    by = "" if not value.axes else " by rows" if line_up(value.shape, shape)[0] else " by columns"
    text = f"tile.broadcast {value}{by} : {value.type} to {name_type(value.dtype, shape)}"
    zeros = value.zeros if len(set(shape)) == len(shape) else frozenset()
    result = make(text, value.dtype, shape, zeros)
    return replace(result, is_natural=value.is_natural, known=value.known)


def fit(thing: object, dtype: DType, shape: Shape | None = None) -> Value:
    """`thing`, with this type, and this shape or its own."""
    if isinstance(thing, int | float):
        return literal(thing, dtype, shape or ())
    value = convert(as_value(thing), dtype)
    return value if shape is None else broadcast(value, shape)


def transpose(value: Value) -> Value:
    turned = replace(value, shape=value.shape[::-1], source=None)
    if len(value.axes) < 2:
        return turned
    text = f"tile.transpose {value} : {value.type} to {turned.type}"

    def recipe(dtype: DType) -> Value | None:
        made = value.recipe and value.recipe(dtype)
        return made and transpose(made)

    name = current().compute(text)
    if value.name in current().loaded:
        current().loaded.add(name)
    return replace(turned, name=name, recipe=recipe)


def read_new_axis(shape: Shape, key: object) -> int:
    """Which axis of a matrix a vector becomes, as `v[:, None]` or `v[None, :]`."""
    everything = slice(None)
    if len(shape) < 2 and key in [(everything, None), (..., None), (None, everything), None]:
        return int(key in [(None, everything), None])
    raise Refusal(
        f"a tile with the axes {describe(shape)} cannot be indexed so: it takes slices, and a "
        "vector takes [:, None] or [None, :]. For one position, load that part from its tensor"
    )


def add_axis(value: Value, key: object) -> Value:
    shape = (None, *value.shape) if read_new_axis(value.shape, key) else (*value.shape, None)
    return replace(value, shape=shape, source=None) if value.shape else value
