"""Diagnostics of a generated file lead with the lines that its `//>` comments name."""

import re

import pytest
from tool import GEMM

SOURCE = """\
!X = tensor<8xi32>
//> app.py:3: def k(x, y):
tile.kernel @k(%x: i32[N], %y: i32[N]) {
  %c4 = arith.constant 4 : index
  tile.grid (%n) to (%N) step (8) {
    //> app.py:5: t = x[n]
    %t = tile.load %x[%n] : !X
    %next = arith.addi %n, %c4 : index
    //> app.py:6: put(y, t)
    //> lib.py:12: y[n] = t
    BODY
  }
}
"""
STACK = "    y[n] = t\napp.py:6: note: called from here\n    put(y, t)\n"


def write(tool, body, source=SOURCE):
    return tool.write("k.mlir", source.replace("BODY", body))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("tile.store %y[%n] %t : !X", "expected ','"),
        ("tile.store %y[%n, %n], %t : !X", "'y' needs an offset"),
        ("tile.store\xa0%y[%n], %t : !X", "the character U+00A0"),
    ],
    ids=["parser", "verifier", "hazard"],
)
def test_an_error_leads_with_the_innermost_line(tool, body, message):
    first, rest = tool.error("compile", write(tool, body), "-o", "k.twm").split("\n", 1)
    assert first.startswith(f"lib.py:12: error: {message}")
    assert rest.startswith(STACK + "k.mlir:11:")
    assert f"note: in this generated line\n    {body}\n" in rest


def test_an_error_of_a_pass(tool):
    body = "%u = arith.constant dense<[0, 1, 2, 3, 4, 5, 6, 7]> : !X\ntile.store %y[%n], %u : !X"
    said = tool.error("compile", write(tool, body), "-o", "k.twm")
    assert said.startswith("lib.py:12: error: ") and STACK in said


def test_an_error_of_the_interpreter(tool):
    file = write(tool, 'tile.ptx ["trap;"] () : () -> ()')
    said = tool.run_error(file, "--random", "N=8")
    assert said.startswith("lib.py:12: error: ") and "interpreter" in said and STACK in said


def test_a_race_names_both_lines(tool):
    body = "tile.store %x[%next], %t : !X"
    said = tool.error("check", write(tool, body), "--random", "N=32")
    places = re.findall(r"(?m)^(\S+): (?:error|note): ", said)
    assert sorted(places[:3]) == ["app.py:5", "app.py:6", "lib.py:12"]
    assert STACK in said and "    t = x[n]\n" in said


def test_a_warning_of_ptxas(tool):
    ptxas = tool.folder / "ptxas"
    ptxas.write_text('#!/bin/sh\necho code > "$6"; echo "512 bytes stack frame, spilled"\n')
    ptxas.chmod(0o755)
    tool.environment["TILEWRIGHT_PTXAS"] = str(ptxas)
    said = tool.start("compile", write(tool, ""), "-o", "k.twm").stderr
    assert re.match(r"app.py:3: warning: variant 0 will be slow.*\n    def k\(x, y\):\n", said)


def test_a_function_adds_its_stack_to_that_of_its_call(tool):
    function = """//> far.py:1: y[n, n] = t
    func.func @put(%y: !tile.ref, %n: index, %t: !X) { tile.store %y[%n, %n], %t : !X return }"""
    call = "func.call @put(%y, %n, %t) : (!tile.ref, index, !X) -> ()"
    said = tool.error("compile", write(tool, call, SOURCE + function), "-o", "k.twm")
    assert said.startswith("far.py:1: error: ")
    assert "    y[n, n] = t\nlib.py:12: note: called from here\n" + STACK in said


@pytest.mark.parametrize(
    ("comment", "start"),
    [
        ("//> <cell 3>:7: x[1:2: 3]", "<cell 3>:7: error: .*\n    x\\[1:2: 3]\nk.mlir:2:"),
        ("\t//> C:\\my files\\a:1.py:7: f(é)", r"C:\\my files\\a:1.py:7: error: .*\n    f\(é\)\n"),
        ("//> a.py:7:", "a.py:7: error: .*\nk.mlir:2:"),
        ("//> a.py:1: f()\n\n//> a.py:7: g()", "a.py:7: error: .*\n    g\\(\\)\nk.mlir:4:"),
        ("//> no place: here", "k.mlir:2:"),
        ("// a.py:7: f()", "k.mlir:2:"),
        ("!T = f32 //> a.py:7: f()", "k.mlir:2:"),
    ],
)
def test_the_form_of_the_comment(tool, comment, start):
    file = tool.write("k.mlir", f"{comment}\ntile.kernel @k(%x: i7) {{}}\n//> b.py:1: later")
    assert re.match(start, tool.run_error(file))


def test_explain_names_origins_and_the_code_is_the_same(tool):
    text = GEMM.read_text()
    file = tool.write("k.mlir", "//> gemm.py:4: c = a @ b\n" + text)
    words = ["--variants", "1", "--emit", "ptx", "--explain", "-o", "-"]
    plain, marked = (tool.start("compile", each, *words) for each in [GEMM, file])
    assert ".entry" in plain.stdout and marked.stdout == plain.stdout
    named, count = re.subn(
        r"line (\d+),", lambda line: f"gemm.py:4 (line {int(line[1]) + 1}),", plain.stderr
    )
    assert count >= 5 and marked.stderr == named
