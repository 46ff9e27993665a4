"""Ops that combine the elements along an axis, and so must leave its padding out."""

import math
from dataclasses import replace

from tilewright.lang._arithmetic import apply
from tilewright.lang._program import current
from tilewright.lang._sizes import apply as apply_to_sizes
from tilewright.lang._spans import Span, count_of, fill_padding
from tilewright.lang._tiles import Use
from tilewright.lang._types import DType, Refusal, f32, i1, i8, i32, i64
from tilewright.lang._values import (
    Axis,
    Shape,
    Value,
    as_value,
    axes_of,
    convert,
    describe,
    fit,
    make,
    name_type,
    widen,
)


def _find_axes(value: Value, axis: object) -> list[int]:
    """Positions in the shape, the last first."""
    rank = len(value.shape)
    if axis is None:
        return list(reversed(range(rank)))
    if isinstance(axis, Span) and value.shape.count(axis.axis) == 1:
        return [value.shape.index(axis.axis)]
    if type(axis) is int and -rank <= axis < rank:
        return [axis % rank]
    remedy = "; a tile that a loop builds up can start as zeros(m, n)" if not rank else ""
    raise Refusal(f"{value!r} has no axis {axis!r}{remedy}")


def _find_one_axis(value: Value, axis: object, name: str) -> tuple[int, Axis]:
    found = _find_axes(value, axis)
    if len(found) != 1 or not (along := value.shape[found[0]]):
        raise Refusal(
            f"{name} works along one axis of a tile; say which of {describe(value.shape)}"
        )
    return found[0], along


def _neutral(kind: str, dtype: DType) -> float:
    if kind == "sum":
        return 0
    if dtype.is_float:
        return -math.inf if kind == "max" else math.inf
    return -(1 << dtype.bits - 1) if kind == "max" else (1 << dtype.bits - 1) - 1


def _spell_operand(value: Value, position: int) -> str:
    by = "" if len(value.axes) == 1 else " by rows" if position else " by columns"
    return f"{value}{by} : {value.type}"


def _put(shape: Shape, position: int, *axes: Axis | None) -> Shape:
    shape = (*shape[:position], *axes, *shape[position + 1 :])
    return shape if axes_of(shape) else ()


def _widen(thing: object) -> Value:
    value = as_value(thing)
    return convert(value, widen(value.dtype))


def _widen_for_sum(thing: object) -> Value:
    value = as_value(thing)
    return convert(value, i64 if widen(value.dtype) == i32 else widen(value.dtype))


def reduce(kind: str, thing: object, axis: object, keeps_axes: bool) -> Value:
    """`kind` is sum, max, min or mean."""
    dtype = as_value(thing).dtype
    value = _widen_for_sum(thing) if kind == "sum" else _widen(thing)
    value = convert(value, f32) if kind == "mean" else value
    for position in _find_axes(value, axis):
        shape = _put(value.shape, position, *[None] * keeps_axes)
        if not value.shape or not (along := value.shape[position]):
            value = replace(value, shape=shape)
            continue
        op = "sum" if kind == "mean" else kind
        filled = fill_padding(value, along, _neutral(op, value.dtype))
        text = f"tile.reduce {op} {_spell_operand(filled, position)}"
        value = make(f"{text} to {name_type(value.dtype, shape)}", value.dtype, shape)
        if kind == "mean":
            value = apply("/", value, count_of(along))
    return convert(value, i1) if dtype == i1 and kind in ("max", "min") else value


def find_extreme(kind: str, thing: object, axis: object, keeps_axes: bool) -> Value:
    value = _widen(thing)
    position, along = _find_one_axis(value, axis, f"arg{kind}")
    # Padding comes last, so it loses a tie.
    filled = fill_padding(value, along, _neutral(kind, value.dtype))
    shape = _put(value.shape, position, *[None] * keeps_axes)
    text = f"tile.arg {kind} {_spell_operand(filled, position)} to {name_type(i32, shape)}"
    found = make(text, i32, shape)
    return found if along.start == 0 else apply("+", found, along.start)


def accumulate(thing: object, axis: object = None) -> Value:
    """Padding comes last, so it reaches no sum but its own."""
    value = _widen_for_sum(thing)
    position, _ = _find_one_axis(value, axis, "cumsum")
    return make(f"tile.cumsum {_spell_operand(value, position)}", value.dtype, value.shape)


def find_largest(thing: object, kept: Axis, axis: object) -> tuple[Value, Value]:
    value = _widen(thing)
    position, along = _find_one_axis(value, axis, "topk")
    if (length := along.size.covers) is None:
        raise Refusal(f"topk needs a whole axis, as x[m, :] has, not the tiles of {along.name}")
    program, count = current(), kept.size.covers
    assert count is not None
    excess = apply_to_sizes("ceildiv", count, length)
    program.require(excess, (1,), f"topk cannot take {count!r} of {length!r} elements")
    filled = fill_padding(value, along, _neutral("max", value.dtype))
    shape = _put(value.shape, position, kept)
    types = f"{name_type(value.dtype, shape)}, {name_type(i32, shape)}"
    text = f"tile.top {_spell_operand(filled, position)} to {types}"
    results = [program.declare("", program.sources_of(text)) for _ in range(2)]
    program.add(text, results)
    return Value(results[0], value.dtype, shape), Value(results[1], i32, shape)


def dot(left: object, right: object, addend: object = None, tf32: bool = False) -> Value:
    """`left @ right`, plus any `addend`, which goes through the tensor cores if it can."""
    a, b = as_value(left), as_value(right)
    if len(a.axes) != 2 or len(b.axes) != 2:
        raise Refusal(
            f"'@' takes two matrices, not {a!r} and {b!r}; with a vector, multiply and sum()"
        )
    (rows, depth), (other_depth, columns) = a.axes, b.axes
    if depth is not other_depth:
        remedy = "; transpose one with .T" if set(a.axes) & set(b.axes) else ""
        raise Refusal(f"'@' sums along one axis, which {a!r} must end and {b!r} begin with{remedy}")
    program = current()
    if a.dtype != b.dtype and {program.types.get(x.dtype.name, x.dtype) for x in (a, b)} == {f32}:
        a, b = (convert(x, program.pin(x.dtype)) for x in (a, b))
    if a.dtype.is_float != b.dtype.is_float or (a.dtype == f32) != (b.dtype == f32):
        raise Refusal(
            f"'@' takes operands of one type, not {a.dtype!r} and {b.dtype!r}. Arithmetic gives "
            "f32, so round its result with .to()"
        )
    if not a.dtype.is_float and {a.dtype, b.dtype} != {i8}:
        raise Refusal(f"'@' takes floats or i8, not {a.dtype!r} and {b.dtype!r}; use .to()")
    rows.size.uses |= Use.ROWS
    columns.size.uses |= Use.COLUMNS
    depth.size.uses |= Use.DEPTH
    depth.size.operand = program.types.get(a.dtype.name, a.dtype).name
    dtype, shape = widen(a.dtype), (rows, columns)
    is_carried = isinstance(addend, Value) and (addend.dtype, addend.shape) == (dtype, shape)
    start = fit(addend if is_carried else 0, dtype, shape)
    # Zeros on one side would not hide a NaN on the other.
    a, b = fill_padding(a, depth, 0), fill_padding(b, depth, 0)
    operands = f"{a}, {b}, {start}" + " {tf32 = true}" * tf32
    result = make(f"tile.dot {operands} : {a.type}, {b.type}, {start.type}", dtype, shape)
    return result if is_carried or addend is None else apply("+", result, addend)
