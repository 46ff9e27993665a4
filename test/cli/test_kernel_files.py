"""Kernel files as editors save them, and files that are no kernel."""

import numpy as np
import pytest
from tool import COPY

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
        ("", "k.mlir: error: the file must hold one tile.kernel, but has none"),
        (COPY + "tile.kernel @b() {}", "k.mlir:9:1: error: the file must hold one tile.kernel"),
        (COPY.encode("utf-16-le"), "save it as UTF-8"),
        (COPY.encode("utf-16")[:-1], "not valid UTF-16"),
        (COPY.replace("tile.load", "tile.lod").replace("\n", "\r\n"), "k.mlir:5:10: error:"),
    ],
    ids=["empty", "two", "unmarked-utf-16", "cut-utf-16", "syntax"],
)
def test_a_bad_file_is_explained(tool, content, message):
    assert message in tool.run_error(tool.write("k.mlir", content), "-D", "T=f16")


def test_a_missing_file_is_named(tool):
    assert "gone.mlir: No such file" in tool.run_error("gone.mlir")


def branches(depth):
    return "tile.kernel @deep(%on: i1) {\n" + "scf.if %on {\n" * depth + "}\n" * (depth + 1)


DEEP = {
    "regions": branches(100_000),
    "arrays": "#a = " + "[" * 100_000,
    "aliases": "#a0 = []\n" + "".join(f"#a{i + 1} = [#a{i}]\n" for i in range(100_000)),
    "negations": "#a = affine_map<(d) -> (" + "- " * 100_000 + "d)>",
}


@pytest.mark.parametrize("kind", DEEP)
def test_deep_nesting_is_refused(tool, kind):
    assert "nesting is limited to 256 levels" in tool.run_error(tool.write("k.mlir", DEEP[kind]))


def test_nesting_at_the_limit_runs(tool):
    assert tool.run(tool.write("k.mlir", branches(255)), "on=true") == "device: cpu\n"
