"""Upstream's passes change no result of the interpreter's."""

import itertools
import math
import operator
import subprocess

import numpy as np
import tilewright
from locations import OPT, ROOT, SHIPPED
from values import DTYPES, equal, is_float
from worker import make_case

PASSES = ["--inline", "--sccp", "--canonicalize", "--cse", "--loop-invariant-code-motion"]
PASSES += ["--control-flow-sink", "--canonicalize", "--symbol-dce"]
# It takes the context's one action handler.
UNGUARDED = "--log-actions-to=/dev/null"
SIZES = {"add": operator.add, "mul": operator.mul, "mod": operator.mod}
SIZES |= {"floordiv": operator.floordiv, "ceildiv": lambda a, b: math.ceil(a / b)}


def optimise(texts, passes):
    marker = "// -----"
    done = subprocess.run(
        [OPT, "--split-input-file", *passes],
        input=f"\n{marker}\n".join(texts),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split(marker)


def interpret(text, arguments):
    copies = {id(each): each.copy() for each in arguments if isinstance(each, np.ndarray)}
    tilewright.load(text)(*(copies.get(id(each), each) for each in arguments))
    return copies.values()


def find_changed(cases, passes):
    """The names of those that then give another result. `cases` has each one's text and inputs."""
    changed = []
    after = optimise([text for text, _ in cases.values()], passes)
    for (name, (text, arguments)), new in zip(cases.items(), after, strict=True):
        pairs = zip(interpret(text, arguments), interpret(new, arguments), strict=True)
        if any(equal(old, signed_zeros=True).fault("", got) for old, got in pairs):
            changed.append(name)
    return changed


def make_arguments(text):
    manifest = tilewright.load(text)._manifest
    dims = dict.fromkeys(manifest["dims"], 6) | dict.fromkeys(manifest["dims"][-1:], 150)

    def evaluate(size):
        is_leaf = not isinstance(size, list)
        return dims.get(size, size) if is_leaf else SIZES[size[0]](*map(evaluate, size[1:]))

    rng, arguments = np.random.default_rng(0), []
    for formal in manifest["arguments"]:
        shape = [evaluate(size) for size in formal.get("shape", [])]
        dtype = np.uint8 if formal["type"] == "ui8" else DTYPES[formal["type"]]
        value = rng.uniform(1, 5, shape).astype(np.float32).astype(dtype)
        arguments.append(value if shape else value.item())
    return arguments


def test_written_kernels():
    texts = {path: path.read_text() for path in [*SHIPPED, *ROOT.glob("test/e2e/*/*.mlir")]}
    cases = {path: (t, make_arguments(t)) for path, t in texts.items() if "tile.ptx" not in t}
    assert len(cases) > 80 and find_changed(cases, PASSES) == []


def test_generated_kernels():
    cases = {}
    for seed in range(60):
        case = make_case(seed, [], lambda target: target)
        cases[seed] = case.text, [each.value for each in case.arguments]
    assert find_changed(cases, PASSES) == []


def apply_to_edges(code, element, result, edges):
    """A kernel that runs `code` with each edge, as a constant and as a variable, for %a and %b."""
    x = np.array(edges, np.float32 if is_float(DTYPES[element]) else np.int64)
    x = x.astype(DTYPES[element])
    lines = [f"%x = tile.load_scalar %in[%n] : {element}"]
    for i, bits in enumerate(x.view(f"u{x.itemsize}").tolist()):
        literal = hex(bits) if is_float(x.dtype) else edges[i]
        lines.append(f"%k{i} = arith.constant {literal} : {element}")
    pairs = list(itertools.product(["%x", *(f"%k{i}" for i in range(len(x)))], repeat=2))
    for i, (a, b) in enumerate(pairs):
        lines.append(code.replace("%r", f"%r{i}_").replace("%a", a).replace("%b", b))
        lines.append(f"%i{i} = arith.constant {i} : index")
        lines.append(f"tile.scatter %y[%n, %i{i}], %r{i}_ : {result} at index, index")
    head = f"tile.kernel @k(%in: {element}[N], out %y: {result}[N, {len(pairs)}]) {{"
    text = "\n".join([head, "tile.grid (%n) to (%N) step (1) {", *lines, "}}"])
    return text, [x, np.zeros((len(x), len(pairs)), DTYPES[result])]


def test_what_arith_leaves_undefined():
    ops = "divsi divui remsi remui ceildivsi floordivsi shli shrsi shrui"
    cases = {
        op: apply_to_edges(f"%r = arith.{op} %a, %b : i8", "i8", "i8", [0, 1, -1, 8, -128])
        for op in ops.split()
    }
    for op in ["fptosi", "fptoui"]:
        code = f"%r = arith.{op} %a : f32 to i8"
        cases[op] = apply_to_edges(code, "f32", "i8", [-1e9, 300, np.nan])
    assert find_changed(cases, PASSES) == []


def test_what_upstream_would_change():
    cases = {
        "overflow": ("%r = arith.mulf %a, %b : f8E4M3FN", "f8E4M3FN", "f8E4M3FN", [2, 448]),
        "infinity": ("%r = arith.truncf %a : f32 to f8E5M2", "f32", "f8E5M2", [np.inf]),
        "flags": ("%r = arith.mulf %a, %b fastmath<fast> : f32", "f32", "f32", [0, np.inf]),
        "wrapping": (
            "%r1 = arith.muli %a, %b overflow<nsw> : i8\n%r = arith.divsi %r1, %b : i8",
            *("i8", "i8", [0, 100]),
        ),
        "rounding twice": (
            "%r1 = arith.sitofp %a : i32 to f32\n%r = arith.truncf %r1 : f32 to bf16",
            *("i32", "bf16", [2**24 + 2**16 + 1]),
        ),
        "narrow index": (
            "%r1 = arith.index_cast %a : index to i8\n%r = arith.index_cast %r1 : i8 to index",
            *("index", "index", [300]),
        ),
    }
    cases = {name: apply_to_edges(*case) for name, case in cases.items()}
    assert find_changed(cases, PASSES) == []
    assert find_changed(cases, [UNGUARDED, *PASSES]) == list(cases)
    assert find_changed(cases, [UNGUARDED, "--tile-protect", *PASSES]) == []


def test_protection_alone_changes_no_code():
    texts = [path.read_text() for path in SHIPPED]
    plain = optimise(texts, ["--tile-to-cta"])
    assert optimise(texts, ["--tile-protect", "--tile-to-cta"]) == plain
