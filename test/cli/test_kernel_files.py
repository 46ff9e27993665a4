"""Kernel files as editors save them, and files that are no kernel."""

import numpy as np
import pytest
from tool import COPY, cap_resources

X = np.arange(6, dtype="f2").reshape(2, 3)
FORMS = {
    "mark": b"\xef\xbb\xbf" + COPY.encode(),
    "crlf": COPY.replace("\n", "\r\n"),
    "cr": ("// first\n" + COPY).replace("\n", "\r"),
    "tabs": COPY.replace(" ", "\t"),
    "accents": '// größe ( [ "\n' + COPY,
    "latin-1": ("// größe\n" + COPY).encode("latin-1"),
    "utf-16": COPY.encode("utf-16"),
    "utf-16-be": b"\xfe\xff" + COPY.encode("utf-16-be"),
    "no-last-newline": COPY + "// end",
    "module": COPY.replace("tile.kernel", "module { tile.kernel") + "}",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_runs(tool, form):
    tool.run(tool.write("my kernel.mlir", FORMS[form]), "-D", "T=f16", *tool.save(x=X))
    np.testing.assert_array_equal(tool.result("y"), X, strict=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "k.mlir: error: the file must hold a tile.kernel, but has none"),
        (COPY + "tile.kernel @b() {}", "k.mlir: error: the file has several kernels: copy, b;"),
        (COPY.encode("utf-16-le"), "save it as UTF-8"),
        (COPY.encode("utf-16")[:-1], "not valid UTF-16"),
        (COPY.replace("tile.load", "tile.lod").replace("\n", "\r\n"), "k.mlir:5:10: error:"),
        ("tile.kernel @k() { return }", "k.mlir:1:20: error: 'return' can only end a func.func"),
        ("tile.kernel @k(%on: i1) { scf.if %on { return } }", "skips work with scf.if"),
        (COPY.replace("tile.load", "load"), "k.mlir:5:10: error: 'load' needs its dialect's name"),
    ],
    ids=["empty", "two", "unmarked-utf-16", "cut-utf-16", "syntax", "return", "early", "bare"],
)
def test_a_bad_file_is_explained(tool, content, message):
    assert message in tool.run_error(tool.write("k.mlir", content), "-D", "T=f16")


@pytest.mark.parametrize(
    ("odd", "name"),
    [("\xa0", "U+00A0, a no-break space,"), ("\u200b", "U+200B"), ("\x1b", "U+001B")],
)
def test_an_invisible_character_is_named(tool, odd, name):
    said = tool.run_error(tool.write("k.mlir", COPY.replace("tile.load ", "tile.load" + odd)))
    assert f"error: the character {name} can stand only in a comment" in said


def test_a_missing_file_is_named(tool):
    assert "gone.mlir: No such file" in tool.run_error("gone.mlir")


def around(body):
    return "tile.kernel @k(%x: f32[N]) {\n" + body + "\n}\n"


LOAD = "%t = tile.load %d[%N] : tensor<8xf32>\n"
HOSTILE = {
    "reserved-alias": ("#X$choices = []\n" + around(""), "cannot end in $choices"),
    "array-of-index": ("#a = array< index: 1>", "1:6: error: an array cannot hold index"),
    "resource": ('{-# dialect_resources: {builtin: {a: "0x0000008001"}} #-}', "hold resources"),
    "overflowing-division": (
        "#a = affine_map<(d) -> ((d * (-9223372036854775807 - 1)) floordiv -1)>",
        "a divisor must be a positive number",
    ),
    "location-in-a-device": (
        around('%c = arith.constant 0 : i7 loc("/dev/zero":1:1)'),
        "/dev/zero:1:1: error: a kernel cannot compute with 'i7'",
    ),
    "later-descriptor": (
        around(LOAD + '%d = "tile.descriptor"(%x) : (!tile.ref) -> !tile.ref'),
        "2:6: error: a value is used before it is defined",
    ),
    "own-bound": (
        around("tile.grid (%i) to (%p) step (1) { %p = arith.constant 1 : index }"),
        "error: %p is defined inside an op that already uses that name",
    ),
    "own-condition": (
        around("scf.if %p {} else { %q, %p = arith.addui_extended %p, %p : i1, i1 }"),
        "error: %p is defined inside an op that already uses that name",
    ),
    "own-start": (
        around(
            "scf.while (%a = %p, %b = %q) : (i1, i1) -> i1 { scf.condition(%a) %b : i1 }"
            " do { ^bb0(%p: i1): scf.yield %p, %p : i1, i1 }"
        ),
        "error: %p is defined inside an op that already uses that name",
    ),
    "own-reshape": (
        around("%a = tile.reshape %a : tensor<1x2x2xf32> to tensor<1x2x2xf32>"),
        "a value is used before it is defined",
    ),
    "later-absent": (
        around(LOAD + '%d = "tile.absent"() : () -> !tile.ref'),
        "2:6: error: a value is used before it is defined",
    ),
}


@pytest.mark.parametrize("case", HOSTILE)
def test_what_would_crash_the_parser_or_a_verifier_is_refused(tool, case):
    source, message = HOSTILE[case]
    assert message in tool.run_error(tool.write("k.mlir", source), preexec_fn=cap_resources)


def test_calls_are_inlined_inside_a_module(tool):
    store = "tile.store %y[%m, %n], %t : !X"
    function = f"func.func @put(%y: !tile.ref, %m: index, %n: index, %t: !X) {{ {store} return }}\n"
    call = "func.call @put(%y, %m, %n, %t) : (!tile.ref, index, index, !X) -> ()"
    source = COPY.replace(store, call).replace("tile.kernel", f"module {{ {function} tile.kernel")
    tool.run(tool.write("k.mlir", source + "}"), "-D", "T=f16", *tool.save(x=X))
    np.testing.assert_array_equal(tool.result("y"), X, strict=True)
