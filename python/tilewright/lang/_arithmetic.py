"""Ops on each element. Floats are computed in f32, and integers in 32 bits or 64."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tilewright._arrays import unbox
from tilewright.lang import _sizes
from tilewright.lang._bounds import follow
from tilewright.lang._program import current
from tilewright.lang._sizes import Size
from tilewright.lang._types import DType, Refusal, f32, i1
from tilewright.lang._values import (
    Value,
    as_operand,
    as_value,
    common_shape,
    common_type,
    convert,
    convert_exactly,
    fit,
    make,
    stays_weak,
    widen,
)

#: The op on floats and that on integers. With none for integers, they are converted.
_OPS: dict[str, tuple[str | None, str | None]] = {
    "+": ("arith.addf", "arith.addi"),
    "-": ("arith.subf", "arith.subi"),
    "*": ("arith.mulf", "arith.muli"),
    "/": ("arith.divf", None),
    "//": (None, "arith.floordivsi"),
    "&": (None, "arith.andi"),
    "|": (None, "arith.ori"),
    "^": (None, "arith.xori"),
    "<<": (None, "arith.shli"),
    ">>": (None, "arith.shrsi"),
    "maximum": ("arith.maximumf", "arith.maxsi"),
    "minimum": ("arith.minimumf", "arith.minsi"),
    "abs": ("math.absf", "math.absi"),
}
_PREDICATES = {
    "==": ("oeq", "eq"),
    "!=": ("une", "ne"),
    "<": ("olt", "slt"),
    "<=": ("ole", "sle"),
    ">": ("ogt", "sgt"),
    ">=": ("oge", "sge"),
}
#: As in NumPy, these keep truths as truths, so that `~` still negates them.
_ON_TRUTHS = {"*": "&", "minimum": "&", "maximum": "|"}
#: These give zero where all their operands are zero.
_KEEP_ZEROS = {"+", "-", "*", "&", "|", "^", "maximum", "minimum", "abs"}
#: These give nothing negative unless they are given it. A sum or a product may wrap.
_KEEP_NATURAL = {"//", "&", "|", "^", ">>", "maximum", "minimum"}


def _align(things: Sequence[object], dtype: DType) -> list[Value]:
    shape = common_shape([as_operand(each).shape for each in things])
    return [fit(each, dtype, shape) for each in things]


def _emit(op: str, values: Sequence[Value], dtype: DType, flags: str = "") -> Value:
    text = f"{op} {', '.join(map(str, values))}{flags} : {values[0].type}"
    return make(text, dtype, values[0].shape)


def apply_float(op: str, *things: object, flags: str = "") -> Value:
    """An op of the dialect's that takes only floats."""
    values = _align(things, f32)
    result = _emit(op, values, f32, flags and f" {flags}")
    if op in ("math.exp", "math.exp2") and (padding := values[0].padding):
        return replace(result, padding=(padding[0], 0) if padding[1] == -math.inf else None)
    return replace(result, known=follow(op, *(each.bounds for each in values)).round())


def _compute_narrowly(op: str, things: Sequence[object], dtype: DType) -> Value | None:
    """The GPU computes two 16-bit floats at once, and then has nothing to convert."""
    values = [convert_exactly(each, dtype) for each in things]
    return _emit(op, _align(values, dtype), dtype) if all(values) else None


def _find_hidden(thing: object, steps: Sequence[tuple[str, object]]) -> Value | None:
    """`thing` with minus infinity for padding, if there is such a tile and `steps` keep it so.

    A maximum leaves one behind. If a softmax goes on with it, its weights need no second mask.
    """
    value = convert(as_operand(thing), f32)
    others = [(symbol, as_operand(other)) for symbol, other in steps]
    for symbol, other in others:
        low, high, _ = other.bounds.round()
        if not {"+": high < math.inf, "-": low > -math.inf, "*": low > 0}.get(symbol):
            return None
    for axis in value.axes:
        if value.shape.count(axis) == 1 and all(axis not in other.axes for _, other in others):
            if value.padding == (axis, -math.inf):
                return value
            if name := current().region.known.get((value.name, axis, -math.inf)):
                return Value(name, f32, value.shape, padding=(axis, -math.inf))
    return None


def multiply_and_add(a: object, b: object, addend: object) -> Value:
    """Of floats, with one rounding."""
    if hidden := _find_hidden(a, [("*", b), ("+", addend)]):
        return replace(
            _emit("math.fma", _align((hidden, b, addend), f32), f32), padding=hidden.padding
        )
    recipe = functools.partial(_compute_narrowly, "math.fma", (a, b, addend))
    return replace(_emit("math.fma", _align((a, b, addend), f32), f32), recipe=recipe)


def apply(symbol: str, *things: object) -> Value:
    if symbol == "%":
        return _remainder(*things)
    if symbol == "**":
        return _power(*things)
    dtype = common_type(things)
    if dtype == i1 and symbol == "abs":
        return as_value(*things)
    symbol = _ON_TRUTHS.get(symbol, symbol) if dtype == i1 else symbol
    on_floats, on_integers = _OPS[symbol]
    if dtype != i1 or symbol not in "&|^":
        dtype = widen(dtype) if on_integers else f32
    op = on_floats if dtype.is_float else on_integers
    if op is None:
        raise Refusal(f"'{symbol}' takes integers, not floats")
    hidden = _find_hidden(things[0], [(symbol, things[-1])]) if dtype.is_float else None
    values = _align([hidden or things[0], *things[1:]], dtype)
    are_natural = all(value.is_natural for value in values)
    # The compiler follows the plain division through offsets.
    result = _emit("arith.divsi" if symbol == "//" and are_natural else op, values, dtype)
    zeros = frozenset.intersection(*(value.zeros for value in values))
    known = follow(symbol, *(value.bounds for value in values))
    # A product of integers has no -0.
    has_recipe = symbol in ("+", "-") or (symbol == "*" and dtype.is_float)
    recipe = functools.partial(_compute_narrowly, str(on_floats), things)
    return replace(
        result,
        known=known.round() if dtype.is_float else known,
        padding=hidden.padding if hidden else None,
        recipe=recipe if has_recipe else None,
        zeros=zeros if symbol in _KEEP_ZEROS else frozenset(),
        is_weak=stays_weak(things),
        is_natural=are_natural and symbol in _KEEP_NATURAL,
    )


def _remainder(a: object, b: object) -> Value:
    dtype = widen(common_type([a, b]))
    if dtype.is_float:
        raise Refusal("'%' takes integers, not floats")
    values = _align([a, b], dtype)
    rest = _emit("arith.remsi", values, dtype)
    if all(value.is_natural for value in values):
        return replace(rest, is_natural=True)
    # Python's has the sign of the divisor. A divisor of zero gives zero, as in NumPy.
    is_off = apply("&", compare("!=", rest, 0), compare("<", apply("^", rest, values[1]), 0))
    return replace(
        select(is_off, apply("+", rest, values[1]), rest), is_natural=values[1].is_natural
    )


def _power(base: object, exponent: object) -> Value:
    if type(exponent) is int and exponent >= 0:
        value = as_value(base)
        if exponent < 2:
            return fit(value if exponent else 1, widen(value.dtype), value.shape)
        half = _power(value, exponent // 2)
        square = apply("*", half, half)
        return apply("*", square, value) if exponent % 2 else square
    if isinstance(exponent, float) and abs(exponent) == 0.5:
        return apply_float("math.sqrt" if exponent > 0 else "math.rsqrt", base)
    if not common_type([base, exponent]).is_float:
        raise Refusal("an integer's power must be a constant that is not negative; use float()")
    return apply_float("math.powf", base, exponent)


def negate(thing: object) -> Value:
    value = as_value(thing)
    if not value.dtype.is_float:
        return apply("-", 0, value)
    recipe = functools.partial(_compute_narrowly, "arith.negf", [value])
    return replace(apply_float("arith.negf", value), zeros=value.zeros, recipe=recipe)


def cdiv(a: Any, b: Any) -> Any:
    """The quotient of two integers, rounded up. It serves in a signature too."""
    a, b = unbox(a), unbox(b)
    if isinstance(a, Size | int) and isinstance(b, Size | int):
        return _sizes.apply("ceildiv", a, b)
    return negate(apply("//", negate(a), b))


def invert(thing: object) -> Value:
    return apply("^", thing, True if as_value(thing).dtype == i1 else -1)


def compare(symbol: str, a: object, b: object) -> Value:
    dtype = widen(common_type([a, b]))
    on_floats, on_integers = _PREDICATES[symbol]
    op = f"arith.cmpf {on_floats}," if dtype.is_float else f"arith.cmpi {on_integers},"
    return _emit(op, _align([a, b], dtype), i1)


def select(condition: object, a: object, b: object) -> Value:
    dtype = common_type([a, b])
    shape = common_shape([as_operand(each).shape for each in (condition, a, b)])
    flag = as_value(condition)
    flag = fit(flag, i1, shape if flag.axes else ())
    yes, no = fit(a, dtype, shape), fit(b, dtype, shape)
    types = f"{flag.type}, {yes.type}" if flag.axes else yes.type
    result = make(f"arith.select {flag}, {yes}, {no} : {types}", dtype, shape, yes.zeros & no.zeros)
    return replace(result, is_weak=stays_weak([a, b]))
