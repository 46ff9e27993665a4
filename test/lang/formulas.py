"""Seeded kernels, each with the same formula in NumPy.

Real elements stay between 0 and a few hundred, so that no sum cancels. Padding loads as zero, which
the same formulas make into ones, infinities and NaNs.
"""

import random
from dataclasses import dataclass

import numpy as np

FLOAT_FORMS = [
    "({} + {})",
    "({} * {})",
    "({} * {} + {})",
    "({} / (0.5 + {}))",
    "sqrt({})",
    "exp(-minimum({}, 8))",
    "log(2 + {})",
    "maximum({}, {})",
    "minimum({}, 3)",
    "(1 + tanh({}))",
    "abs(-{})",
    "minimum({}, 4) ** 2",
]
INTEGER_FORMS = [
    *(f"({{}} {op} {{}})" for op in ["+", "-", "*", "//", "%", "&", "|", "^"]),
    "({} // 7)",
    "({} % -5)",
    "({} >> 3)",
    "({} << 2)",
    "(~{})",
    "(-{})",
    "abs({})",
    "maximum({}, {})",
    "where(({} < {}) | ({} == 0), {}, 11)",
]
#: For the formulas' text, which is the same on both sides.
NUMPY = {
    name: getattr(np, name)
    for name in ["sqrt", "exp", "log", "maximum", "minimum", "tanh", "where"]
}


@dataclass
class Case:
    text: str
    arguments: list
    wanted: list
    tolerance: float


class Draw(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.arrays = np.random.default_rng(seed)
        self.is_float = self.random() < 0.7

    def formula(self, leaves, depth=3):
        """It holds the first leaf, so it has that one's shape."""
        if depth == 0:
            hostile = ["{0}", "(1 / {0})", "({0} / {0})"] if self.is_float else ["{0}", "({0} - 9)"]
            return self.choice(hostile).format(leaves[0]) if leaves[0] in "abcd" else leaves[0]
        form = self.choice(FLOAT_FORMS if self.is_float else INTEGER_FORMS)
        others = [[self.choice(leaves), *leaves] for _ in range(form.count("{}") - 1)]
        parts = [self.formula(each, self.randrange(depth)) for each in [leaves, *others]]
        return form.format(*self.sample(parts, len(parts)))

    def array(self, *shape):
        if self.is_float:
            return self.arrays.uniform(0.5, 2, shape).astype(self.choice(["f4", "f2"])).astype("f4")
        return self.arrays.integers(-99, 100, shape, dtype="i4")

    def size(self):
        return self.choice([1, 2, 31, 33, 64, 100, 129, 300])

    def tiles(self, *bounds):
        size = self.choice([None, None, 8, 24, 64])
        return f"steps({', '.join(bounds)}, size={size})"

    def reduction(self):
        """Its name, and a sign that puts zero outside the floats that it takes."""
        kind = self.choice(["sum", "max", "min", *["mean"] * self.is_float])
        return kind, "-" if kind == "max" else ""

    def evaluate(self, formula, **values):
        wide = {name: each.astype("f8") if self.is_float else each for name, each in values.items()}
        with np.errstate(all="ignore"):
            return eval(formula, NUMPY | wide)

    def case(self, text, arguments, wanted, tolerance=1e-4):
        wanted = [each if self.is_float else each.astype("i4") for each in wanted]
        return Case(text, arguments, wanted, tolerance * self.is_float)


def whole_rows(draw):
    """A slice of each row, reduced and then used again."""
    m, n = draw.size(), draw.size()
    first = draw.randrange(n)
    # The rows may have a constant length, which may need no padding.
    if (length := draw.choice(["N", "N", 64 * draw.randrange(1, 20), n])) != "N":
        n, first = length, draw.choice([0, 0, length // 2])
    x, v, u = draw.array(m, n), draw.array(n), draw.array(m)
    (kind, sign), inner = draw.reduction(), draw.formula(["a", "b", "c"])
    outer, wanted = draw.formula(["a", "r", "b"]), np.zeros((m, n), "f8" if draw.is_float else "i4")
    text = f"""
@kernel
def drawn(x: T[M, {length}], v: T[{length}], u: T[M], y: Out[T[M, {length}]], z: Out[T[M]]):
    for m in grid({draw.tiles("M") if n < 100 else "M"}):
        a, b, c = x[m, {first}:], v[{first}:], u[m][:, None]
        r = {sign}({sign}{inner}).{kind}(1, keepdims=True)
        y[m, {first}:] = {outer}
        z[m] = r.sum(-1)
"""
    values = {"a": x[:, first:], "b": v[first:], "c": u[:, None]}
    r = draw.evaluate(f"{sign}({sign}{inner}).{kind}(1, keepdims=True)", **values)
    wanted[:, first:] = draw.evaluate(outer, r=r, **values)
    return draw.case(text, [x, v, u], [wanted, r[:, 0]])


def walked(draw):
    """A loop over part of either axis, whose bounds come at run time, and then one that writes."""
    m, n, axis = draw.size(), draw.size(), draw.randrange(2)
    start, stop = sorted(draw.sample(range(n + 1), 2))
    x, v = draw.array(m, n), draw.array(n)
    kind, sign = draw.reduction()
    kind = "sum" if kind == "mean" else kind
    inner, outer = draw.formula(["a", "b"]), draw.formula(["a", "r"])
    limit = "inf" if draw.is_float else "2**31 - 1"
    first, join = {
        "sum": ("0", "r + {}"),
        "max": (f"-({limit})" + " - 1" * (not draw.is_float), "maximum(r, {})"),
        "min": (limit, "minimum(r, {})"),
    }[kind]
    at, shape = ("m, n", "M, N") if axis else ("n, m", "N, M")
    text = f"""
@kernel
def drawn(x: T[{shape}], v: T[N], start: int, stop: int, y: Out[T[{shape}]], z: Out[T[M]]):
    for m in grid({draw.tiles("M")}):
        r = {first}
        for n in {draw.tiles("start", "stop")}:
            a, b = x[{at}], v[n]
            r = {join.format(f"({sign}{inner}).{kind}({draw.choice([axis, 'n'])})")}
        r = z[m] = {sign}r
        for n in {draw.tiles("start", "stop")}:
            a = x[{at}]
            y[{at}] = {outer}
"""
    values = {"a": x[:, start:stop], "b": v[start:stop]}
    r = draw.evaluate(f"{sign}({sign}{inner}).{kind}(1, keepdims=True)", **values)
    wanted = np.zeros((m, n), r.dtype)
    wanted[:, start:stop] = draw.evaluate(outer, r=r, **values)
    x, wanted = (x, wanted) if axis else (x.T.copy(), wanted.T)
    return draw.case(text, [x, v, start, stop], [wanted, r[:, 0]])


def product(draw):
    """A dot of computed operands, and a sum over its result's padded rows or columns."""
    draw.is_float = True
    m, n, k = draw.size(), draw.size(), draw.size()
    x, w, v = draw.array(m, k), draw.array(n, k), draw.array(k)
    left = draw.choice(["a", f"minimum({draw.formula(['a', 'c'], 2)}, 9)"])
    right = draw.choice(["b", f"minimum({draw.formula(['b', 'c'], 2)}, 9)"])
    tail, axis = draw.formula(["d"], 2), draw.randrange(2)
    text = f"""
@kernel
def drawn(x: f32[M, K], w: f32[N, K], v: f32[K], y: Out[f32[M, N]], z: Out[f32[{"NM"[axis]}]]):
    for m, n in grid(M, N):
        acc = 0
        for k in steps(K):
            a, b, c = x[m, k], w[n, k], v[k]
            acc += ({left}).to(f16) @ ({right}).to(f16).T
        d = y[m, n] = acc / K
        atomic_add(z, {"nm"[axis]}, minimum({tail}, 9).sum({axis}))
"""
    d = draw.evaluate(f"({left}) @ ({right}).T", a=x, b=w, c=v) / k
    sums = draw.evaluate(f"minimum({tail}, 9).sum({axis})", d=d)
    # The operands are rounded to 11 bits, and the tail may square their product twice.
    return draw.case(text, [x, w, v], [d, sums], tolerance=1e-2)


def indexed(draw):
    """Rows that are gathered, and then stored or scattered, with a shift."""
    m, n, shift = draw.size(), draw.size(), draw.randrange(3)
    x, v = draw.array(m, n), draw.array(n)
    sources = draw.arrays.integers(0, m, m, dtype="i4")
    rows = draw.choice(["targets[m]", "m"])
    targets = np.arange(m) if rows == "m" else draw.arrays.permutation(m)
    formula = draw.formula(["a", "b"])
    text = f"""
@kernel
def drawn(x: T[M, N], v: T[N], sources: i32[M], targets: i64[M], y: Out[T[M, N + 4]]):
    for m, n in grid({draw.tiles("M")}, {draw.tiles("N")}):
        a, b = x[sources[m], n], v[N - 1 - n]
        y[{rows}, n + {shift}] = {formula}
"""
    wanted = np.zeros((m, n + 4), "f8" if draw.is_float else "i4")
    wanted[targets, shift : n + shift] = draw.evaluate(formula, a=x[sources], b=v[::-1])
    return draw.case(text, [x, v, sources, targets], [wanted])


def draw_case(seed):
    return [whole_rows, walked, product, indexed][seed % 4](Draw(seed))
