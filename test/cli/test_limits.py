"""Each limit of docs/limits.md. Past one, the refusal names it, within a cap on time and memory."""

import hashlib
import json
import struct

import pytest
from tool import COPY, cap_resources


def kernel(body="", arguments="%on: i1"):
    return f"tile.kernel @k({arguments}) {{\n{body}\n}}\n"


def lines(pattern, count, between="\n"):
    return between.join(
        pattern.replace("$i", str(i)).replace("$j", str(i + 1)) for i in range(count)
    )


def branches(depth, inner=""):
    return "scf.if %on {\n" * depth + inner + "}\n" * depth


def calls(depth, body, leaf=""):
    """`body` calls the next function as CALL."""
    call = "func.call @f$j(%on) : (i1) -> ()\n"
    functions = lines(
        "func.func @f$i(%on: i1) {\n" + body.replace("CALL", call) + "return }", depth
    )
    last = f"\nfunc.func @f{depth}(%on: i1) {{\n{leaf}\nreturn }}\n"
    return functions + last + kernel(call.replace("$j", "0"))


def copies(count, rank):
    """Each tensor is loaded by TMA, or if it has more than two axes, directly."""
    shape, at = ", ".join("ABCDE"[:rank]), ", ".join(["%c0"] * rank)
    load = "%d$i = tile.descriptor %x$i : !X\n" if rank == 2 else ""
    load += f"%t$i = tile.load %{'d' if rank == 2 else 'x'}$i[%m, {at[5:]}] : !X\n"
    body = f"""%c0 = arith.constant 0 : index
        %s0 = arith.constant dense<0.0> : !X
        tile.grid (%m) to (%A) step (8) {{
          {lines(load + "%s$j = arith.addf %s$i, %t$i : !X", count)}
          tile.store %y[%m], %row : tensor<8xf32>
        }}"""
    row = f"%row = tile.reduce sum %s{count} by rows : !X to tensor<8xf32>\ntile.store"
    tensors = lines(f"%x$i: f32[{shape}]", count, ", ")
    return "!X = tensor<8x32xf32>\n" + kernel(
        body.replace("tile.store", row), tensors + ", %y: f32[A]"
    )


def squarings(count):
    body = lines("%t$j = arith.mulf %t$i, %t$i : !X", count)
    source = COPY.replace("4, 8", "512, 512").replace("%t =", "%t0 =")
    return source.replace("tile.store", body + "\ntile.store").replace("%t :", f"%t{count} :")


NESTING = "nesting is limited to 256 levels"
WIDE_OP = (
    f'tile.ptx ["// nothing"] ({lines("%on", 50_000, ", ")}) : ({lines("i1", 50_000, ", ")}) -> ()'
)
PAST = {
    "file": (kernel() + " " * (4 << 20), "a kernel file is limited to 4 MiB"),
    "regions": (kernel(branches(100_000)), NESTING),
    "arrays": ("#a = " + "[" * 100_000, NESTING),
    "aliases": ("#a0 = []\n" + lines("#a$j = [#a$i]", 100_000), NESTING),
    "typed-strings": ("#a0 = []\n" + lines('#a$j = "a.b" : tensor<1xi8, #a$i>', 50_000), NESTING),
    "negations": ("#a = affine_map<(d) -> (" + "- " * 100_000 + "d)>", NESTING),
    "regions-across-calls": (calls(60, branches(250, "CALL")), NESTING),
    "doubling-aliases": (
        "#a0 = []\n" + lines("#a$j = [#a$i, #a$i]", 100) + "\n#b = #tile.one_of<#a100, 1>",
        "aliases are limited to 64 MiB",
    ),
    "integer": ("#a = " + "9" * 10**6, "a number is limited to 256 characters"),
    "float": ("#a = 1." + "9" * 10**6, "a number is limited to 256 characters"),
    "result": (kernel("scf.if %on#2147483647 {}"), "an op is limited to 1024 results"),
    "arguments": (kernel("", lines("%x$i: i8 if false", 10**5, ",")), "limited to 64 arguments"),
    "dimensions": (kernel("", f"%x: i8[{lines('D$i', 10**5, ',')}]"), "limited to 64 dimensions"),
    "rank": (kernel("", f"%x: i8[{lines('1', 10**6, ',')}]"), "1000000 axes; the limit is 5"),
    "tile": (COPY.replace("4, 8", "2147483648, 2147483648"), "from 1 to 1048576 elements"),
    "tile-in-a-thread": (COPY.replace("4, 8", "1024, 1024"), "the limit is 1024"),
    "doubling-calls": (calls(60, "CALL CALL"), "calls may add 131072 ops"),
    "doubling-operands": (calls(15, "CALL CALL", WIDE_OP), "calls may add 131072 ops"),
    "call-depth": (calls(10_000, "CALL"), "nest 64 deep"),
    "unrolled-ops": (squarings(10_000), "that a thread holds, and the limit is 131072"),
    "tensor-maps": (copies(33, rank=2), "needs 33 tensor maps"),
    "parameters": (copies(45, rank=5), "dimensions and scalars; the limit is 256"),
    "size-parts": (
        kernel("", "%x: i8[A, B], %y: i8[" + " + ".join("AB" * 32) + "]"),
        "a size is limited to 64 parts",
    ),
    "manifest-size": (
        kernel("", f"%x: i8[{'N' * 10**6}], %y: i8[{'N' * 10**6}, {'N' * 10**6}]").replace(
            "@k", "@" + "k" * 10**6
        ),
        "the manifest is larger than the limit of 4 MiB",
    ),
}
WITHIN = {
    "file": kernel().ljust(4 << 20),
    "regions": kernel(branches(255)),
    "call-depth": calls(63, "CALL"),
    "doubling-calls": calls(12, "CALL CALL"),
    "tensor-maps": copies(32, rank=2),
    "parameters": copies(41, rank=5),
}


@pytest.fixture
def compile_words(tool):
    """With no ptxas, whose time is not ours."""
    tool.environment = {"TILEWRIGHT_PTXAS": ""}
    return ["compile", "k.mlir", "-o", "k.twm"]


@pytest.mark.parametrize("limit", PAST)
def test_a_kernel_past_a_limit_is_refused(tool, compile_words, limit):
    source, message = PAST[limit]
    tool.write("k.mlir", source)
    assert message in tool.error(*compile_words, preexec_fn=cap_resources)


@pytest.mark.parametrize("limit", WITHIN)
def test_a_kernel_within_a_limit_gives_a_module_that_opens(tool, compile_words, limit):
    tool.write("k.mlir", WITHIN[limit])
    tool.ok(*compile_words)
    assert "variant 0: sm_90a" in tool.ok("inspect", "k.twm")


def test_nesting_at_the_limit_runs(tool):
    assert tool.run(tool.write("k.mlir", WITHIN["regions"]), "on=true") == "device: cpu\n"


def test_too_many_tuned_variants_are_refused_before_any_is_compiled(tool, compile_words):
    digest = hashlib.sha256(COPY.encode()).hexdigest()
    result = {"kernel": "copy", "source": digest, "parameters": {"T": "f32"}, "target": "sm_90a"}
    # Each overlaps its neighbours, which choose otherwise, so no two can share a variant.
    results = [
        result
        | {"facts": {}, "sizes": {"M": [0, m]}, "choice": {"schedule.swizzle": str(1 + m % 2)}}
        for m in range(20_000)
    ]
    tool.write("k.mlir", COPY)
    tool.write(
        "k.tuning.json",
        json.dumps({"format": "tilewright-tuning", "version": 1, "results": results}),
    )
    assert "limited to 1024 variants" in tool.error(*compile_words, preexec_fn=cap_resources)


@pytest.mark.parametrize(
    ("text", "message"),
    [(" " * (16 << 20) + "{}", "limited to 16 MiB"), ("[" * 10**6, NESTING)],
    ids=["size", "nesting"],
)
def test_tuning_results_past_a_limit_are_refused(tool, compile_words, text, message):
    tool.write("k.mlir", COPY)
    tool.write("k.tuning.json", text)
    assert message in tool.error(*compile_words, preexec_fn=cap_resources)


def test_a_module_past_its_limit_is_refused(tool):
    with (tool.folder / "k.twm").open("wb") as file:
        file.write(b"TWMODULE" + struct.pack("<IIQQ", 1, 0, 0, 1 << 31))
        file.truncate(32 + (1 << 31))
    done = tool.start("inspect", "k.twm", preexec_fn=cap_resources)
    assert done.returncode == 1 and "larger than the limit of 1024 MiB" in done.stderr
