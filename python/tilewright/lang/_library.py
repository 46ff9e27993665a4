"""The functions that a kernel calls, Python's own among them, and a tile's methods."""

import math
from collections.abc import Callable
from typing import Any

from tilewright.lang import _packing, _reductions
from tilewright.lang._arithmetic import apply, apply_float, negate, select
from tilewright.lang._code import quote
from tilewright.lang._loops import make_range, read_bounds
from tilewright.lang._memory import Place, Tensor
from tilewright.lang._padding import fill_padding
from tilewright.lang._program import current
from tilewright.lang._sizes import Size
from tilewright.lang._spans import Span, as_scalar, whole_axis
from tilewright.lang._tiles import Use
from tilewright.lang._types import PYTHON_TYPES, DType, Refusal, f32, i1, i32, i64, ui8
from tilewright.lang._values import (
    Axis,
    Value,
    as_value,
    common_shape,
    common_type,
    convert,
    fit,
    make,
    name_type,
)

# Making tiles


def _read_axis(axis: object) -> Axis:
    if isinstance(axis, Span):
        return axis.axis
    if isinstance(axis, Size) or type(axis) is int:
        return whole_axis(axis)
    raise Refusal(f"an axis is the index of a loop over tiles, or a constant length, not {axis!r}")


def _read_type(dtype: object) -> DType:
    dtype = PYTHON_TYPES.get(dtype, dtype)
    if not isinstance(dtype, DType):
        raise Refusal(f"{dtype!r} is no element type; use f32 and the like, or a tensor's .dtype")
    return current().resolve(dtype)


def arange(*bounds: Any) -> Any:
    """The positions in `range(stop)` or `range(start, stop)`, which are constants or dimensions."""
    start, stop = read_bounds(bounds, 2)
    if isinstance(start, Value) or isinstance(stop, Value):
        raise Refusal(
            "arange's bounds are constants or dimensions; add a start to it, or use steps()"
        )
    return Span(whole_axis(stop - start), start)


def full(axes: Any, value: Any, dtype: Any = f32) -> Any:
    """A tile that repeats a value. Each axis is a loop's index, or a length."""
    shape = tuple(map(_read_axis, axes if isinstance(axes, tuple) else (axes,)))
    if len(shape) > 2:
        raise Refusal(f"a tile has at most two axes, not {len(shape)}")
    return fit(value, _read_type(dtype), shape)


def zeros(*axes: Any, dtype: Any = f32) -> Any:
    """`zeros(m, n)` is `full((m, n), 0)`."""
    if axes and isinstance(axes[-1], DType):
        axes, dtype = axes[:-1], axes[-1]
    return full(axes[0] if len(axes) == 1 else axes, 0, dtype)


def to(x: Any, dtype: Any) -> Any:
    """Rounds to a float type. To an integer type, it truncates and clamps a float, and wraps."""
    return convert(as_value(x), _read_type(dtype))


# Joining and unpacking


def concat(tiles: Any, axis: Any = -1) -> Any:
    """A tuple of tiles, end to end along an axis that each holds whole."""
    return _packing.concatenate(tiles, axis)


def interleave(*tiles: Any) -> Any:
    """An element from each tile in turn, along the last axis. `x[:, i::len(tiles)]` undoes it."""
    return _packing.interleave(tiles)


def bitcast(x: Any, dtype: Any) -> Any:
    """The same bytes as another type. The last axis grows or shrinks to hold them."""
    return _packing.bitcast(as_value(x), _read_type(dtype))


def unpack(x: Any, form: Any, dtype: Any) -> Any:
    """The "int4", "uint4", "e2m1" or "e8m0" numbers in integers, from the low bits up."""
    return _packing.unpack(as_value(x), form, _read_type(dtype))


# Each element


def _on_floats(name: str, op: str = "") -> Callable[[Any], Any]:
    def function(x: Any) -> Any:
        return apply_float(f"math.{op or name}", x)

    function.__name__ = function.__qualname__ = name
    return function


expm1, log, log2, log1p = map(_on_floats, ("expm1", "log", "log2", "log1p"))
sqrt, rsqrt, erf, sin, cos = map(_on_floats, ("sqrt", "rsqrt", "erf", "sin", "cos"))
floor, ceil, trunc = map(_on_floats, ("floor", "ceil", "trunc"))
rint = _on_floats("rint", "roundeven")


def exp(x: Any, fast: bool = False) -> Any:
    """With `fast`, it is `exp2(x * log2(e), fast=True)`, whose error grows with x."""
    if _read_flag(fast):
        return exp2(apply("*", x, math.log2(math.e)), fast=True)
    return apply_float("math.exp", x)


def exp2(x: Any, fast: bool = False) -> Any:
    """With `fast`, a denormal result may be zero, which saves three instructions of four."""
    return apply_float("math.exp2", x, flags="fastmath<afn>" * _read_flag(fast))


def tanh(x: Any, fast: bool = False) -> Any:
    """With `fast`, it is one instruction, and right to 11 bits."""
    return apply_float("math.tanh", x, flags="{fast = true}" * _read_flag(fast))


def sigmoid(x: Any) -> Any:
    return apply_float(
        "arith.divf", 1, apply("+", 1, exp(negate(to(x, f32)))), flags="fastmath<afn>"
    )


def maximum(a: Any, b: Any) -> Any:
    """NaN if either is."""
    return apply("maximum", a, b)


def minimum(a: Any, b: Any) -> Any:
    """NaN if either is."""
    return apply("minimum", a, b)


def clamp(x: Any, low: Any, high: Any) -> Any:
    return minimum(maximum(x, low), high)


def where(condition: Any, a: Any, b: Any) -> Any:
    return select(condition, a, b)


def dot(a: Any, b: Any, acc: Any = None, tf32: bool = False) -> Any:
    """`acc + a @ b`. With `tf32`, operands of f32 are rounded, which is several times as fast."""
    return _reductions.dot(a, b, acc, _read_flag(tf32))


def _draw(kind: str, seed: object, counters: object, dtype: DType = f32) -> Value:
    key, counter = fit(as_scalar(seed, "a seed"), i64, ()), as_value(counters)
    if counter.dtype.is_float:
        raise Refusal(f"counters must be integers, not {counter!r}")
    counter = convert(counter, common_type([counter, 0]))
    for axis in counter.axes:
        axis.size.uses |= Use.RANDOM
    types = f"{counter.type} to {name_type(dtype, counter.shape)}"
    return make(f"tile.random {kind} {key}, {counter} : {types}", dtype, counter.shape)


def rand(seed: Any, counters: Any) -> Any:
    """A number in [0, 1) for each counter, which depends on it and the seed alone."""
    return _draw("uniform", seed, counters)


def randn(seed: Any, counters: Any) -> Any:
    """As rand, from the standard normal distribution."""
    return _draw("normal", seed, counters)


def randint(seed: Any, counters: Any, dtype: Any = i32) -> Any:
    """As rand, any i32, or any i64."""
    if (element := _read_type(dtype)) not in (i32, i64):
        raise Refusal(f"randint gives i32 or i64, not {element}")
    return _draw("bits", seed, counters, element)


# Along an axis, which is a number, a loop's index, or None for all


def _read_flag(flag: object) -> bool:
    if not isinstance(flag, bool):
        raise Refusal(f"this option must be True or False as the kernel is read, not {flag!r}")
    return flag


def _along_axes(function: Callable[[str, object, object, bool], Value], kind: str) -> Any:
    def method(x: object, axis: object = None, keepdims: bool = False) -> Value:
        return function(kind, x, axis, _read_flag(keepdims))

    method.__name__ = method.__qualname__ = kind
    return method


def _test(kind: str, x: object, axis: object, keeps_axes: bool) -> Value:
    return _reductions.reduce("max" if kind == "any" else "min", to(x, i1), axis, keeps_axes)


def topk(x: Any, k: Any, axis: Any = -1) -> Any:
    """The k largest along a whole axis, the largest first, and their positions."""
    return _reductions.find_largest(x, arange(k).axis, axis)


def sort(x: Any, axis: Any = -1, descending: bool = False) -> Any:
    """The tile's elements in order, and their positions. Equal ones keep their order."""
    return _reductions.sort(x, axis, _read_flag(descending))


def reduce(tiles: Any, axis: Any, combine: Any) -> Any:
    """Reduces a tile, or a tuple of them, with an associative function.

    That takes an element of each tile and then a later one of each, and returns what stands for
    both.
    """
    return _reductions.combine_along("fold", tiles, axis, combine)


def scan(tiles: Any, axis: Any, combine: Any) -> Any:
    """For each element, what `reduce` gives for it and those before it in the tile."""
    return _reductions.combine_along("scan", tiles, axis, combine)


# Effects


def _atomic(kind: str) -> Callable[[Any, Any, Any], Any]:
    def function(tensor: Any, indices: Any, value: Any) -> Any:
        if not isinstance(tensor, Tensor):
            raise Refusal(f"this takes a tensor and then its indices, as in (y, (m, n), {value!r})")
        return Place(tensor, indices).update(kind, value)

    function.__name__ = function.__qualname__ = f"atomic_{kind}"
    return function


atomic_add, atomic_max, atomic_min = map(_atomic, ("add", "max", "min"))


def _print(*things: object) -> None:
    label = " ".join(each for each in things if isinstance(each, str))
    values = [as_value(each) for each in things if not isinstance(each, str)]
    values = [convert(value, i32) if value.dtype == ui8 else value for value in values]
    shape = common_shape([value.shape for value in values])
    values = [fit(value, value.dtype, shape) if value.axes else value for value in values]
    names, types = ", ".join(map(str, values)), ", ".join(value.type for value in values)
    operands = f", {names} : {types}" if values else ""
    current().add(f"tile.print {quote(label)}{operands}", has_effects=True)


def check(condition: Value, message: str) -> None:
    """An `assert` of what is known only at run time."""
    holds = convert(condition, i1)
    for axis in holds.axes:
        holds = fill_padding(holds, axis, True)
    current().add(f"tile.assert {holds}, {quote(message)} : {holds.type}", has_effects=True)


def _extreme(name: str, op: str) -> Callable[..., Any]:
    def function(first: Any, *others: Any) -> Any:
        if not others:
            raise Refusal(f"this takes two or more values; for a tile's, use .{name}()")
        for other in others:
            first = apply(op, first, other)
        return first

    return function


def _to_integer(rounding: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda x: to(rounding(x) if as_value(x).dtype.is_float else x, int)


def _measure(thing: object) -> object:
    if not isinstance(thing, Tensor | tuple):
        raise Refusal(f"len() takes a tensor or a tuple, not {thing!r}")
    return thing.shape[0] if isinstance(thing, Tensor) else len(thing)


#: What Python's own functions do to values that are known only at run time.
BUILTINS: dict[object, Callable[..., Any]] = {
    abs: lambda x: apply("abs", x),
    bool: lambda x: to(x, bool),
    float: lambda x: to(x, float),
    int: lambda x: to(x, int),
    len: _measure,
    max: _extreme("max", "maximum"),
    min: _extreme("min", "minimum"),
    pow: lambda x, y: apply("**", x, y),
    print: _print,
    range: make_range,
    **{getattr(math, each.__name__): each for each in (exp, exp2, expm1, log, log2, log1p)},
    **{getattr(math, each.__name__): each for each in (erf, sqrt, sin, cos, tanh)},
    **{getattr(math, each.__name__): _to_integer(each) for each in (floor, ceil, trunc)},
}
METHODS: dict[str, Callable[..., Any]] = {
    **{kind: _along_axes(_reductions.reduce, kind) for kind in ("sum", "max", "min", "mean")},
    **{f"arg{kind}": _along_axes(_reductions.find_extreme, kind) for kind in ("max", "min")},
    **{kind: _along_axes(_test, kind) for kind in ("any", "all")},
    "abs": BUILTINS[abs],
    "cumsum": _reductions.accumulate,
    "sort": sort,
    "to": to,
    "topk": topk,
}
inf, nan = math.inf, math.nan
