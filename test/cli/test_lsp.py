"""The language server, as an editor talks to it."""

import json
import re
import subprocess

import pytest
from locations import BUILD
from tool import GEMM

SERVER = BUILD / "bin" / "tilewright-lsp"

pytestmark = pytest.mark.skipif(
    not (BUILD / "CMakeCache.txt").exists(), reason="needs a full build"
)


def talk(text, *requests):
    """Opens a file, and returns what the server sends."""
    document = {"uri": "file:///k.mlir", "languageId": "mlir", "version": 1, "text": text}
    messages = [
        {"id": 0, "method": "initialize", "params": {"capabilities": {}}},
        {"method": "textDocument/didOpen", "params": {"textDocument": document}},
        *requests,
        {"id": 99, "method": "shutdown"},
        {"method": "exit"},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0"} | message) for message in messages]
    stream = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    done = subprocess.run(
        SERVER, input=stream.encode(), capture_output=True, timeout=60, check=True
    )
    return [json.loads(body) for body in re.split(rb"Content-Length: \d+\s+", done.stdout)[1:]]


def diagnostics(text):
    [found] = [said["params"]["diagnostics"] for said in talk(text) if "params" in said]
    return found


def locate(text, word):
    *above, line = text[: text.index(word)].split("\n")
    return {"line": len(above), "character": len(line) + 1}


def test_shipped_files_are_clean():
    for path in [GEMM, GEMM.parents[1] / "examples" / "attention.mlir"]:
        assert diagnostics(path.read_text()) == []


def test_a_broken_rule_is_shown_at_its_line():
    text = "tile.kernel @k(%x: f32[N]) {\n  %t = tile.load %x[%N] : tensor<8xf16>\n}"
    [fault] = diagnostics(text)
    assert "but 'x' holds 'f32'" in fault["message"] and fault["range"]["start"]["line"] == 1


@pytest.mark.parametrize(("use", "definition"), [("%x[%N]", "%x: f32"), ("%t, %t", "%t =")])
def test_hover_and_definition(use, definition):
    text = """tile.kernel @k(%x: f32[N]) {
      %t = tile.load %x[%N] : tensor<8xf32>
      %u = arith.addf %t, %t : tensor<8xf32>
    }"""
    place = {"textDocument": {"uri": "file:///k.mlir"}, "position": locate(text, use)}
    methods = enumerate(["hover", "definition", "completion"], 1)
    requests = [{"id": i, "method": f"textDocument/{name}", "params": place} for i, name in methods]
    results = {said["id"]: said["result"] for said in talk(text, *requests) if "id" in said}
    assert "Type:" in results[1]["contents"]["value"]
    assert results[2][0]["range"]["start"]["line"] == locate(text, definition)["line"]
    assert "items" in results[3]
