"""What each elementwise op means, written apart from both the interpreter and the compiler.

`ops_on(element)` lists the ops that take that type. Integers are computed as Python's own, which
cannot overflow, and floats in f64.
"""

import math
import operator
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from values import DTYPES, FP8, Expected, equal, rounded, wide, within_ulps

WIDTHS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "index": 64}
FLOATS = [*FP8, "f16", "bf16", "f32"]
SAME_WIDTH = [{"i8", *FP8}, {"i16", "f16", "bf16"}, {"i32", "f32"}]


@dataclass
class Op:
    """`text` uses the operands %x, %y and %z, and the types !T and !R, the result's."""

    text: str
    result: str
    expected: Expected


def ops_on(element, x, y, z):
    with np.errstate(all="ignore"):
        if element in FLOATS:
            ops = [*_float_ops(element, x, y, z), *_float_casts(element, x)]
        else:
            ops = [*_integer_ops(element, x, y), *_integer_casts(element, x)]
        for group in SAME_WIDTH:
            for to in sorted(group - {element}) if element in group else []:
                ops.append(_cast("arith.bitcast", to, x.view(DTYPES[to])))
        return ops


def _cast(name, to, value):
    return Op(f"{name} %x : !T to !R", to, equal(value, signed_zeros=True))


def wrapped(numbers, element):
    bits = np.array([number % 2 ** WIDTHS[element] for number in numbers], np.uint64)
    return bits.astype(DTYPES[element])


def _unsigned(array, element):
    return [int(number) % 2 ** WIDTHS[element] for number in array]


def _signed(array, element):
    half = 2 ** (WIDTHS[element] - 1)
    return [(number ^ half) - half for number in _unsigned(array, element)]


def _quotient(a, b):
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def _integer_ops(element, x, y):
    width = WIDTHS[element]
    signed, unsigned = ([read(v, element) for v in (x, y)] for read in (_signed, _unsigned))
    table = {
        "addi": (signed, operator.add),
        "subi": (signed, operator.sub),
        "muli": (signed, operator.mul),
        "divsi": (signed, lambda a, b: b and _quotient(a, b)),
        "divui": (unsigned, lambda a, b: b and a // b),
        "remsi": (signed, lambda a, b: b and a - b * _quotient(a, b)),
        "remui": (unsigned, lambda a, b: b and a % b),
        "ceildivsi": (signed, lambda a, b: b and -(-a // b)),
        "floordivsi": (signed, lambda a, b: b and a // b),
        "andi": (unsigned, operator.and_),
        "ori": (unsigned, operator.or_),
        "xori": (unsigned, operator.xor),
        "shli": (unsigned, lambda a, b: a << min(b, width)),
        "shrui": (unsigned, lambda a, b: a >> min(b, width)),
        "shrsi": ((signed[0], unsigned[1]), lambda a, b: a >> min(b, width)),
        "minsi": (signed, min),
        "maxsi": (signed, max),
        "minui": (unsigned, min),
        "maxui": (unsigned, max),
    }
    for name, (operands, function) in table.items():
        value = wrapped(map(function, *operands), element)
        yield Op(f"arith.{name} %x, %y : !T", element, equal(value))
    yield Op("math.absi %x : !T", element, equal(wrapped(map(abs, signed[0]), element)))
    for name in ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]:
        value = map(getattr(operator, name[-2:]), *(signed if name[0] == "s" else unsigned))
        yield Op(f"arith.cmpi {name}, %x, %y : !T", "i1", equal(wrapped(value, "i1")))


def _nearest_float(number, element):
    """Rounds once. Going through f32 or f64 would round twice."""
    precision = ml_dtypes.finfo(DTYPES[element]).nmant + 1
    unit = 2 ** max(abs(number).bit_length() - precision, 0)
    count, rest = divmod(number, unit)
    return float((count + (2 * rest + count % 2 > unit)) * unit)


def _integer_casts(element, x):
    signed, unsigned = _signed(x, element), _unsigned(x, element)
    for to in WIDTHS:
        if (element == "index") != (to == "index"):
            yield _cast("arith.index_cast", to, wrapped(signed, to))
            yield _cast("arith.index_castui", to, wrapped(unsigned, to))
        elif WIDTHS[to] > WIDTHS[element]:
            yield _cast("arith.extsi", to, wrapped(signed, to))
            yield _cast("arith.extui", to, wrapped(unsigned, to))
        elif WIDTHS[to] < WIDTHS[element]:
            yield _cast("arith.trunci", to, wrapped(signed, to))
    for to in FLOATS if element != "index" else []:
        for name, numbers in [("arith.sitofp", signed), ("arith.uitofp", unsigned)]:
            yield _cast(name, to, rounded([_nearest_float(n, to) for n in numbers], to))


def _fma(x, y, z):
    """Rounds to odd in f64, so that the later rounding to f32 is the only one that counts."""
    product = x * y
    total = product + z
    part = total - product
    lost = (product - (total - part)) + (z - part)
    adjust = np.isfinite(total) & (lost != 0) & (total.view(np.int64) % 2 == 0)
    return np.where(adjust, np.nextafter(total, np.copysign(np.inf, lost)), total)


@np.errstate(over="ignore", invalid="ignore")
def _to_odd_f32(exact):
    """The same again, so that the rounding on to 16 bits is."""
    near = exact.astype(np.float32)
    adjust = np.isfinite(near) & (near != exact) & (near.view(np.int32) % 2 == 0)
    toward = np.copysign(np.inf, exact - near).astype(np.float32)
    return wide(np.where(adjust, np.nextafter(near, toward), near))


def _float_ops(element, x, y, z):
    x, y, z = wide(x), wide(y), wide(z)
    zeros = (x == 0) & (y == 0)
    fused = _fma(x, y, z)
    exact = {
        "arith.addf %x, %y": x + y,
        "arith.subf %x, %y": x - y,
        "arith.mulf %x, %y": x * y,
        "arith.divf %x, %y": x / y,
        "arith.negf %x": -x,
        "arith.maximumf %x, %y": np.where(zeros, x + y, np.maximum(x, y)),
        "arith.minimumf %x, %y": np.where(zeros, -(-x - y), np.minimum(x, y)),
        "math.absf %x": abs(x),
        "math.ceil %x": np.ceil(x),
        "math.floor %x": np.floor(x),
        "math.roundeven %x": np.rint(x),
        "math.trunc %x": np.trunc(x),
        "math.copysign %x, %y": np.copysign(x, y),
        "math.fma %x, %y, %z": _to_odd_f32(fused) if element in ("f16", "bf16") else fused,
        "math.sqrt %x": np.sqrt(x),
        # A compiler that fuses these two ops gives the result of math.fma.
        "arith.addf %product, %z": wide(rounded(x * y, element)) + z,
    }
    for text, value in exact.items():
        yield Op(f"{text} : !T", element, equal(rounded(value, element), signed_zeros=True))
    # Given both zeros, these may return either.
    for name, value in [("maxnumf", np.fmax(x, y)), ("minnumf", np.fmin(x, y))]:
        yield Op(f"arith.{name} %x, %y : !T", element, equal(rounded(value, element)))

    approximate = {
        "rsqrt": (1 / np.sqrt(x), 4),
        "exp": (np.exp(x), 4),
        "exp2": (np.exp2(x), 4),
        "log": (np.log(x), 4),
        "log2": (np.log2(x), 4),
        "tanh": (np.tanh(x), 8),
        "erf": (np.vectorize(math.erf)(x), 8),
    }
    for name, (value, ulps) in approximate.items():
        yield Op(f"math.{name} %x : !T", element, within_ulps(value, ulps, element))
    yield from expanded_ops(element, x, y)

    unordered = np.isnan(x) | np.isnan(y)
    tests = {"false": zeros & False, "true": zeros | True, "ord": ~unordered, "uno": unordered}
    for name in ["eq", "ne", "lt", "le", "gt", "ge"]:
        holds = getattr(operator, name)(x, y)
        tests |= {f"o{name}": holds & ~unordered, f"u{name}": holds | unordered}
    for name, value in tests.items():
        yield Op(f"arith.cmpf {name}, %x, %y : !T", "i1", equal(value))


def expanded_ops(element, x, y):
    """The functions that `tile-expand` builds. Their zeros, and a power that is 1, are exact."""
    x, y = wide(x), wide(y)
    with np.errstate(all="ignore"):
        table = {
            "sin %x": (np.sin(x), x == 0),
            "cos %x": (np.cos(x), x == 0),
            "log1p %x": (np.log1p(x), x == 0),
            "expm1 %x": (np.expm1(x), (x == 0) | np.isinf(x)),
            "powf %x, %y": (x**y, np.isin(abs(x), [0, 1, np.inf]) | np.isin(abs(y), [0, np.inf])),
        }
    for text, (value, is_exact) in table.items():
        expected = within_ulps(value, np.where(is_exact, 0, 2), element)
        yield Op(f"math.{text} : !T", element, expected.with_sign_of(value))


def _saturated(value, low, high):
    return 0 if math.isnan(value) else int(min(max(value, low), high))


def _float_casts(element, x):
    for to in FLOATS:
        value = rounded(wide(x), to)
        yield _cast("tile.convert", to, value)
        if (element == "f32") != (to == "f32"):
            yield _cast("arith.extf" if to == "f32" else "arith.truncf", to, value)
    for to in ["i1", "i8", "i16", "i32", "i64"]:
        half = 2 ** (WIDTHS[to] - 1)
        for name, low, high in [("fptosi", -half, half - 1), ("fptoui", 0, 2 * half - 1)]:
            numbers = [_saturated(value, low, high) for value in wide(x).tolist()]
            yield _cast(f"arith.{name}", to, wrapped(numbers, to))
