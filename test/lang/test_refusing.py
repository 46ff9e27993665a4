"""Each fault is named, at the author's line."""

import textwrap

import numpy as np
import pytest
import tilewright
from tilewright import ArgumentError, CompileError

FRAME = """
import math, tilewright.lang as tl
TABLE = [1, 2]
def forever(v): return forever(v)
@kernel
def f(x: T[M, N], w: T[N, N], ids: i32[M], y: Out[T[M, N]], z: Out[i32[M]]):
    outside = 0
    for m, n in grid(M, N):
        v = x[m, n]
{}
"""
X, W, IDS = np.ones((3, 64), "f2"), np.ones((64, 64), "f2"), np.zeros(3, "i4")

#: The line that ends in `#`, or else the last, is the one to blame.
FAULTS = {
    "for k in steps(N):\n    break": "cannot hold 'break'",
    "for k in steps(N):  #\n    pass\nelse:\n    pass": "a loop's 'else'",
    "return": "'return' in a loop",
    "try:  #\n    pass\nfinally:\n    pass": "cannot hold 'try'",
    "with x:  #\n    pass": "cannot hold 'with'",
    "match N:  #\n    case 1: pass": "cannot hold 'match'",
    "raise ValueError": "cannot hold 'raise'",
    "import os": "cannot hold 'import'",
    "a = tl.randint(1, m, f32)": "randint gives i32 or i64, not f32",
    "del v": "cannot hold 'del'",
    "global TABLE": "cannot hold 'global'",
    "a: f32 = 1": "annotated assignment",
    "def g(): pass": "a function within a function",
    "g = lambda: 1": "a lambda",
    "a = [v, v]": "a list",
    "a = tuple(i for i in (1, 2))": "a comprehension",
    "print(f'{N}')": "an f-string",
    "a = (b := 1)": "':='",
    "a = v.max(**TABLE)": r"'\*\*' in a call",
    "a = TABLE[0]": "'TABLE' is a list, which could change unseen",
    "a = math.gamma(v)": r"cannot call math.gamma\(\) so; .* tilewright.lang",
    "a = tl.sum(v)": r"tilewright.lang has no 'sum'; write x.sum\(\)",
    "a = T == 'f16'": "compares only with those of tilewright.lang",
    "a = T.bits": "an element type has no 'bits'",
    "a = math == math": "'==' cannot take <module",
    "a = len(m)": r"len\(\) takes a tensor or a tuple",
    "a = ~True": "write 'not'",
    "a = w[:, :] / w[:, :].sum(1)": r"either axis of \[N, N\]",
    "a = m[:, None] + m": "only the positions within one tile",
    "a = w[arange(3), 1 + arange(3)]": "a square or a diagonal",
    "a = sum((v, v))": r"cannot call sum\(\)",
    "a = nowhere": "the name 'nowhere' is not defined",
    "a = v.cumprod()": "a tile has no 'cumprod'; it has .*sum",
    "a = x.T": "x has only .shape and .dtype",
    "a = x + 1": "not the tensor x, which has to be indexed",
    "a = log(v, v)": "takes 1 positional argument",
    "a = rint(v, 1)": r"rint\(\) takes 1 positional argument",
    "a = 1 // 0": "by zero",
    "a = v % 2": "'%' takes integers",
    "a = ids[m] + 2**70": "does not fit",
    "a = ids[m] < 2**63": "does not fit",
    "a = ids[m] * 2**64 + 1": "does not fit",
    "z[m] = 2**64": "does not fit",
    "a = ids[m] ** ids[m]": "an integer's power",
    "a = D + v": "the dimension D is not in the kernel's signature",
    "a = v.to('f16')": "is no element type",
    "a = v.sum(2)": r"f32\[m, n\] has no axis 2",
    "a = v.argmax()": "works along one axis",
    "a = v.topk(2)": "needs a whole axis",
    "a = x[m, :].topk(65)": "topk cannot take 65 of N elements; N is 64",
    "a = x[m, :65]": "does not lie within N elements; N is 64",
    "a = x[m, ids[0]:]": r"write start \+ arange",
    "a = x[m, ::-1]": "step must be a positive constant",
    "a = x[m]": "x has 2 axes",
    "a = x[m, v]": "an index must hold integers",
    "a = v[0]": "load that part from its tensor",
    "a = v[:, :4]": "a loop's axis.* takes only slices such as ::2",
    "a = v[:, 2::2]": "a loop's axis.* takes only slices such as ::2",
    "a = v[:, :, :]": "cannot take 3 slices",
    "a = x[m, :][:, :65]": "does not lie within N elements; N is 64",
    "a = n.scaled(2 / 3)": "a constant such as 2 or 1 / 2",
    "a = n.scaled(inf)": "a constant such as 2 or 1 / 2",
    "a = n.scaled(N)": "a constant such as 2 or 1 / 2",
    "a = (n + 1).scaled(2)": "a loop's own index",
    "for k in steps(1, N):\n    k.scaled(1 / 2)": "has to start at 0",
    "for k in steps(N, size=6):\n    k.scaled(1 / 4)": "a multiple of 4; BK is 6",
    "a = v + x[m, n.scaled(2)]": r"the axes \[m, n\] and \[m, n.scaled\(2\)\] differ",
    "a = concat((v, v))": "concat needs a whole axis",
    "a = concat(v)": "concat takes one or more tiles",
    "a = concat((v, v), 2)": "has no axis 2",
    "a = concat((x[m, :], w[n, :]))": r"the axes \[m, N\] and \[n, N\] differ",
    "a = interleave(v, 0)": "interleave takes one or more tiles",
    "a = bitcast(v > 0, i8)": "bitcast cannot take i1",
    "a = bitcast(ids[0], i8)": "a tile's last axis",
    "a = bitcast(x[m, :3], f32)": "must be a multiple of 2",
    "a = unpack(ids[m], 'int3', T)": "takes the format 'int4' or",
    "a = unpack(v, 'int4', T)": "takes a tile of i8",
    "a = unpack(ids[m], 'e8m0', T)": "e8m0 unpacks to bf16, f32, not f16",
    "a = unpack(ids[m], 'int4', ui8)": "or a signed integer, not ui8",
    "a = x[m[:, None] + n, :]": "a tile has at most two",
    "a = v + v.T": r"the axes \[m, n\] and \[n, m\] differ; transpose",
    "a = m + n": r"make one a column with \[:, None\]",
    "a = v @ v": "'@' sums along one axis",
    "a = (v * 2) @ w[n, :]": r"one type, not f32 and T.*\.to\(\)",
    "a = v @ w[n, 0]": "takes two matrices",
    "if v > 0:  #\n    pass": r"a condition must be one value.*where\(\)",
    "if x:  #\n    pass": "a condition cannot be the tensor x",
    "if x == w:  #\n    pass": "cannot take a tensor",
    "if ids[0]:\n    a = 1\nb = a": "'a' is assigned in only one arm",
    "a = x if ids[0] else w": "only numbers and tiles can differ at run time",
    "for k in steps(N):\n    a = 1\nb = a": "'a' is assigned in a loop",
    "a = 0\nfor k in steps(N):\n    a += x[m, k]": "has the axis k, and cannot leave that loop",
    "for k in steps(N):\n    pass\nb = k": "'k' has no value after its loop",
    "outside += v": "'outside' is assigned in the grid.*atomic_add",
    "while True:  #\n    pass": "would never end",
    "for k in v:  #\n    pass": r"'for' takes grid\(\)",
    "for k in grid(N):  #\n    pass": "one grid",
    "for k in steps(N / 2):  #\n    pass": "a bound must be one integer",
    "for k in steps(N, size=48):\n    k.group(64)": "must divide 64; BK is 48",
    "assert ids[0], N": "message must be a string",
    "y[m, n] = tl.scan(v, 1, 3)": "an axis, and a function",
    "y[m, n] = tl.scan((v, v), 1, max)[0]": "must return 2 values, not 1",
    "z[m] = tl.reduce(ids[m], 0, math.pow)": "cannot call pow",
    "assert T == f32, 'too narrow'": "assertion failed: too narrow",
    "y = v": "this hides the tensor y",
    "v[0, 0] = 1": "only a tensor's elements can be assigned",
    "x[m, n] = v": r"to write x, declare it as Out\[...\] or InOut",
    "z[m] = v.sum(1)": r"z holds i32, but this is f32\[m\]",
    "y[m, n.start] = v": "has more axes than",
    "z[m] += ids[m]": "every n of the grid would write these elements of z.*atomic_add",
    "a, b = v": "cannot be unpacked into 2 names",
}


def check(error, path):
    lines = path.read_text(encoding="utf-8").splitlines()
    number = next((i for i, line in enumerate(lines, 1) if line.endswith("#")), len(lines))
    first, quoted, *_ = str(error).splitlines()
    assert first.startswith(f"mine.py:{number}: error: ")
    assert quoted.strip() == lines[number - 1].strip()


@pytest.mark.parametrize("body", FAULTS)
def test_a_fault_in_the_body(define, tmp_path, body):
    f = define(FRAME.format(textwrap.indent(body, " " * 8)), "mine").f
    with pytest.raises(CompileError, match=FAULTS[body]) as caught:
        f(X, W, IDS)
    check(caught.value, tmp_path / "mine.py")


@pytest.mark.parametrize(
    "line, message",
    [
        ("def f(x): pass", "x needs a type"),
        ("def f(x: list): pass", "x needs a type"),
        ("def f(*xs: T[N]): pass", "cannot take '.xs"),
        ("def f(größe: T[N]): pass", "'größe' is part of a kernel's signature"),
        ("def f(x: T[N], by: ui8 = 1): pass", "by is a scalar, which cannot be ui8"),
        ("def f(x: T[N] = 1): pass", "its default can only be None"),
        ("def f(x: T[N], *, N=1): pass", "'N' is more than one of"),
        ("def f(x: T[N], stream: float = 1.0): pass", "'stream' is a keyword of every call"),
        ("def f(x: T[N], *, sm_budget=1): pass", "'sm_budget' is a keyword of every call"),
        ("def f(x: 'Nowhere[N]'): pass", "'Nowhere' is not defined"),
        ("def f(x: T[N]): return x[0]", "a kernel returns nothing"),
        ("def f(x: T[2 * N]): pass", "N"),
    ],
)
def test_a_fault_in_the_signature(define, tmp_path, line, message):
    with pytest.raises(CompileError, match=message) as caught:
        define(f"@kernel\n{line}", "mine").f(X[0])
    check(caught.value, tmp_path / "mine.py")


def test_a_fault_in_a_helper_names_its_callers(define):
    module = define("def half(v):\n    return v // 2", "helpers")
    mine = define(FRAME.format("        y[m, n] = half(v)"), "mine")
    mine.half = module.half
    with pytest.raises(CompileError) as caught:
        mine.f(X, W, IDS)
    assert str(caught.value).splitlines() == [
        "helpers.py:3: error: '//' takes integers, not floats",
        "    return v // 2",
        "mine.py:10: note: called from here",
        "    y[m, n] = half(v)",
    ]


def test_endless_recursion_ends(define):
    with pytest.raises(CompileError, match="calls are limited"):
        define(FRAME.format("        forever(v)")).f(X, W, IDS)


def test_a_kernel_that_doubles_at_each_line_ends(define):
    guards = "".join(
        f"        if m.start > {i}:\n            if ids[0]: continue\n" for i in range(30)
    )
    with pytest.raises(CompileError, match="limited to 5000 statements"):
        define(FRAME.format(guards)).f(X, W, IDS)


def test_a_store_after_the_grid(define):
    with pytest.raises(CompileError, match="grid holds all its stores"):
        define(FRAME.format("    z[0] = 1")).f(X, W, IDS)


def test_the_compiler_quotes_the_python_line(define):
    body = "        for k in steps(N, size=24):\n            y[m, n] += x[m, k] @ w[k, n]"
    kernel = define(FRAME.format(body), "mine").f.partial(BM=512, BN=512).specialize(X, W, IDS)
    with pytest.raises(CompileError, match=r"mine.py:11: error: .*\n +y\[m, n\] \+= x\[m, k\] @"):
        kernel.compile()


def test_the_checker_quotes_the_python_line(define, tool):
    text = define(FRAME.format("        y[m, n] = v + y[m, n - 1]"), "mine").f.emit(T="f32")
    said = tool.error("check", tool.write("f.mlir", text), "--random", "M=40,N=600")
    assert "mine.py:10: error: " in said and "y[m, n] = v + y[m, n - 1]" in said


def test_a_setting_that_would_be_wrong_is_refused_without_python(define, tool):
    text = define(FRAME.format("        y[m, n] = x[m, n.group(64)]"), "mine").f.emit(T="f32")
    file, words = tool.write("f.mlir", text), ["--random", "M=4,N=100"]
    tool.run(file, "-D", "BN=32", *words)
    assert "n.group(64)" in tool.run_error(file, "-D", "BN=48", *words)
    text = define(FRAME.format("        y[m, n] = x[m, :].sum(1)"), "mine").f.emit(T="f32", N=100)
    assert "x[m, :]" in tool.run_error(tool.write(file, text), "-D", "WN=32", "--random", "M=4")


@pytest.mark.parametrize(
    "args, named, error, message",
    [
        ((X, W), {}, ArgumentError, "missing ids; f takes x, w, ids, y, z"),
        ((X, W, IDS), {"yy": X}, ArgumentError, "no argument or parameter 'yy'"),
        ((X, W, IDS), {"BQ": 8}, CompileError, "unknown parameter 'BQ'.* BM, BN"),
        ((X, W, IDS), {"N": 0}, ArgumentError, "N must be a whole number, 1 or more"),
        ((X, W, IDS), {"N": 32}, ArgumentError, "x has 64 columns"),
        (([1], W, IDS), {}, ArgumentError, "x must be a tensor, not list"),
        ((X[0], W, IDS), {}, ArgumentError, "x has rank 1"),
        ((X.astype("f8"), W, IDS), {}, ArgumentError, "x holds float64"),
        ((X, W.astype("f4"), IDS), {}, ArgumentError, "w .*f32"),
    ],
)
def test_a_bad_call(define, args, named, error, message):
    with pytest.raises(error, match=message):
        define(FRAME.format("        y[m, n] = v")).f(*args, **named)


def test_emit_asks_for_what_a_call_would_give(define):
    f = define(FRAME.format("        y[m, n] = v * x[m, :].sum(1)")).f
    with pytest.raises(ArgumentError, match="no tensor says what T is"):
        f.emit()
    with pytest.raises(CompileError, match="give its value, as in N=128"):
        f.emit(T="f16")


def test_only_a_function_with_source_is_a_kernel():
    scope = {}
    exec("def f(x: int): pass", scope)
    for thing, message in [(scope["f"], "no source for f"), (lambda: 0, "lambda"), (3, "not 3")]:
        with pytest.raises(CompileError, match=message):
            tilewright.kernel(thing)


def test_the_language_is_not_for_plain_python():
    with pytest.raises(RuntimeError, match=r"only from within a @tilewright\.kernel"):
        tilewright.lang.exp(1.0)


@pytest.mark.parametrize("size", ["0.5", "N * 0.5", "0.5 + N", "N - 0.5", "N // 0.5", "N % 0.5"])
def test_a_size_is_whole(define, size):
    with pytest.raises(CompileError, match=r"a size is a whole number .*, not 0\.5"):
        define(f"T[{size}]")
