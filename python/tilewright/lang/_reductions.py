"""Ops that combine the elements along an axis, and so must leave its padding out."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from tilewright.lang._arithmetic import apply, select
from tilewright.lang._code import Region
from tilewright.lang._padding import fill_depth, fill_padding, is_inside
from tilewright.lang._program import current
from tilewright.lang._sizes import apply as apply_to_sizes
from tilewright.lang._spans import Span, count_of
from tilewright.lang._tiles import Use
from tilewright.lang._types import DType, Refusal, f32, i1, i8, i32, i64
from tilewright.lang._values import (
    Axis,
    Shape,
    Value,
    as_value,
    axes_of,
    common_shape,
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


def _spell_operands(values: Sequence[Value], position: int) -> str:
    by = "" if len(values[0].axes) < 2 else " by rows" if position else " by columns"
    return f"{', '.join(map(str, values))}{by} : {', '.join(each.type for each in values)}"


def _add(
    text: str, dtypes: Sequence[DType], shape: Shape, regions: Sequence[tuple[str, Region]] = ()
) -> list[Value]:
    """An op with several results."""
    program = current()
    sources = program.sources_of(" ".join([text, *(region.end for _, region in regions)]))
    names = [program.declare("", sources) for _ in dtypes]
    program.add(text, names, regions)
    return [Value(name, dtype, shape) for name, dtype in zip(names, dtypes, strict=True)]


def _put(shape: Shape, position: int, *axes: Axis | None) -> Shape:
    shape = (*shape[:position], *axes, *shape[position + 1 :])
    return shape if axes_of(shape) else ()


def _widen(thing: object) -> Value:
    value = as_value(thing)
    return convert(value, widen(value.dtype))


def _keep_truths(result: Value, source: object) -> Value:
    """What is picked from truths is a truth, so that `~` still negates it."""
    return convert(result, i1) if as_value(source).dtype == i1 else result


def _widen_for_sum(thing: object) -> Value:
    value = as_value(thing)
    return convert(value, i64 if widen(value.dtype) == i32 else widen(value.dtype))


def reduce(kind: str, thing: object, axis: object, keeps_axes: bool) -> Value:
    """`kind` is sum, max, min or mean."""
    value = _widen_for_sum(thing) if kind == "sum" else _widen(thing)
    value = convert(value, f32) if kind == "mean" else value
    for position in _find_axes(value, axis):
        shape = _put(value.shape, position, *[None] * keeps_axes)
        if not value.shape or not (along := value.shape[position]):
            value = replace(value, shape=shape)
            continue
        op = "sum" if kind == "mean" else kind
        filled = fill_padding(value, along, _neutral(op, value.dtype))
        text = f"tile.reduce {op} {_spell_operands([filled], position)}"
        value = make(f"{text} to {name_type(value.dtype, shape)}", value.dtype, shape)
        if kind == "mean":
            value = apply("/", value, count_of(along))
    return _keep_truths(value, thing) if kind in ("max", "min") else value


def find_extreme(kind: str, thing: object, axis: object, keeps_axes: bool) -> Value:
    value = _widen(thing)
    position, along = _find_one_axis(value, axis, f"arg{kind}")
    # Padding comes last, so it loses a tie.
    filled = fill_padding(value, along, _neutral(kind, value.dtype))
    shape = _put(value.shape, position, *[None] * keeps_axes)
    text = f"tile.arg {kind} {_spell_operands([filled], position)} to {name_type(i32, shape)}"
    found = make(text, i32, shape)
    return found if along.start == 0 else apply("+", found, along.start)


def accumulate(thing: object, axis: object = None) -> Value:
    """Padding comes last, so it reaches no sum but its own."""
    value = _widen_for_sum(thing)
    position, _ = _find_one_axis(value, axis, "cumsum")
    return make(f"tile.cumsum {_spell_operands([value], position)}", value.dtype, value.shape)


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
    text = f"tile.top {_spell_operands([filled], position)} to {types}"
    values, positions = _add(text, [value.dtype, i32], shape)
    return _keep_truths(values, thing), positions


def sort(thing: object, axis: object, descends: bool) -> tuple[Value, Value]:
    value = _widen(thing)
    position, along = _find_one_axis(value, axis, "sort")
    # Padding comes last, and stays there if it is the last value in the order.
    last = _neutral("max" if descends else "min", value.dtype)
    filled = fill_padding(value, along, math.nan if last == math.inf else last)
    text = f"{_spell_operands([filled], position)}, {name_type(i32, value.shape)}"
    text = f"tile.sort {'descending ' * descends}{text}"
    values, positions = _add(text, [value.dtype, i32], value.shape)
    values = _keep_truths(values, thing)
    return values, positions if along.start == 0 else apply("+", positions, along.start)


def _as_tuple(things: object) -> tuple[object, ...]:
    return things if isinstance(things, tuple) else (things,)


def combine_along(op: str, things: object, axis: object, function: Callable[..., object]) -> object:
    """`op` is fold or scan. Gives a tuple for a tuple."""
    given = [as_value(each) for each in _as_tuple(things)]
    tiles = [each if each.dtype == i1 else _widen(each) for each in given]
    if not tiles or not callable(function):
        raise Refusal("this takes a tile or a tuple of them, an axis, and a function")
    shape, count = common_shape([each.shape for each in tiles]), len(tiles)
    tiles = [fit(each, each.dtype, shape) for each in tiles]
    position, along = _find_one_axis(tiles[0], axis, "this")
    # Padding comes last, so in a scan it reaches no result but its own. A fold is told of it.
    if op == "fold" and not along.size.is_exact:
        own = tuple(along if i == position else None for i in range(len(shape)))
        tiles.append(fit(replace(is_inside(along), shape=own), i1, shape))

    program = current()
    region = program.open_region()
    earlier, later = (
        [Value(program.declare(hint), each.dtype) for each in tiles] for hint in ("early", "late")
    )
    wider: dict[int, DType] = {}
    with program.inside(region):
        both = [as_value(each) for each in _as_tuple(function(*earlier[:count], *later[:count]))]
        if len(both) != count:
            raise Refusal(f"the function must return {count} values, not {len(both)}")
        for i, (result, like) in enumerate(zip(both, earlier, strict=False)):
            if result.axes or (result.dtype.is_float and not like.dtype.is_float):
                raise Refusal(f"the function is given {like!r}, so it cannot return {result!r}")
            if not like.dtype.is_float and result.dtype.bits > like.dtype.bits:
                wider[i] = result.dtype
            both[i] = fit(result, like.dtype, ())
        if len(tiles) > count:
            both = [select(later[-1], *pair) for pair in zip(both, earlier, strict=False)]
            both.append(earlier[-1])
    if wider:
        # As a loop's variable does, a tile takes from the start the type that it is given.
        again = tuple(convert(each, wider.get(i, each.dtype)) for i, each in enumerate(given))
        return combine_along(op, again if isinstance(things, tuple) else again[0], axis, function)
    region.label = ", ".join(f"{each}: {each.type}" for each in earlier + later)
    region.end = f"tile.yield {_spell_operands(both, 0)}"

    text, dtypes = f"tile.{op} {_spell_operands(tiles, position)}", [x.dtype for x in tiles]
    if op == "fold":
        shape = _put(shape, position)
        text += f" to {', '.join(name_type(dtype, shape) for dtype in dtypes)}"
    results = _add(text, dtypes, shape, [("", region)])[:count]
    return tuple(results) if isinstance(things, tuple) else results[0]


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
    if a.dtype != b.dtype and {program.held(x.dtype) for x in (a, b)} == {f32}:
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
    for axis in (rows, columns, depth):
        axis.size.scale_in_dot = axis.scale
    if b.name not in program.loaded and a.name in program.loaded:
        rows.size.uses |= Use.SWAPPED
        columns.size.uses |= Use.SWAPPED
    depth.size.operand = program.held(a.dtype).name
    dtype, shape = widen(a.dtype), (rows, columns)
    is_carried = isinstance(addend, Value) and (addend.dtype, addend.shape) == (dtype, shape)
    start = fit(addend if is_carried else 0, dtype, shape)
    # Zeros on one side would not hide a NaN on the other.
    a, b = fill_depth(a, depth), fill_depth(b, depth)
    operands = f"{a}, {b}, {start}" + " {tf32 = true}" * tf32
    result = make(f"tile.dot {operands} : {a.type}, {b.type}, {start.type}", dtype, shape)
    return result if is_carried or addend is None else apply("+", result, addend)
