"""Ops on each element. Floats are computed in f32, and integers in 32 bits or 64."""

from collections.abc import Sequence
from dataclasses import replace

from tilewright.lang._types import DType, Refusal, f32, i1
from tilewright.lang._values import (
    Value,
    as_value,
    common_shape,
    common_type,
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
    shape = common_shape([as_value(each).shape for each in things])
    return [fit(each, dtype, shape) for each in things]


def _emit(op: str, values: Sequence[Value], dtype: DType, flags: str = "") -> Value:
    text = f"{op} {', '.join(map(str, values))}{flags} : {values[0].type}"
    return make(text, dtype, values[0].shape)


def apply_float(op: str, *things: object, flags: str = "") -> Value:
    """An op of the dialect's that takes only floats."""
    return _emit(op, _align(things, f32), f32, flags and f" {flags}")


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
    values = _align(things, dtype)
    are_natural = all(value.is_natural for value in values)
    # The compiler follows the plain division through offsets.
    result = _emit("arith.divsi" if symbol == "//" and are_natural else op, values, dtype)
    zeros = frozenset.intersection(*(value.zeros for value in values))
    return replace(
        result,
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
    return replace(apply_float("arith.negf", value), zeros=value.zeros)


def invert(thing: object) -> Value:
    return apply("^", thing, True if as_value(thing).dtype == i1 else -1)


def compare(symbol: str, a: object, b: object) -> Value:
    dtype = widen(common_type([a, b]))
    on_floats, on_integers = _PREDICATES[symbol]
    op = f"arith.cmpf {on_floats}," if dtype.is_float else f"arith.cmpi {on_integers},"
    return _emit(op, _align([a, b], dtype), i1)


def select(condition: object, a: object, b: object) -> Value:
    dtype = common_type([a, b])
    shape = common_shape([as_value(each).shape for each in (condition, a, b)])
    flag = as_value(condition)
    flag = fit(flag, i1, shape if flag.axes else ())
    yes, no = fit(a, dtype, shape), fit(b, dtype, shape)
    types = f"{flag.type}, {yes.type}" if flag.axes else yes.type
    result = make(f"arith.select {flag}, {yes}, {no} : {types}", dtype, shape, yes.zeros & no.zeros)
    return replace(result, is_weak=stays_weak([a, b]))
