"""The checker can fail: it catches each kind of damage to the compiler's own cta code."""

import functools
import re

import pytest
from locations import ROOT
from tool import GEMM

PROGRAMS = ROOT / "test" / "e2e" / "kernels"
TILES = "-D BM=128 -D BN=64 -D schedule.stages=2"
# A kernel, its settings and its sizes.
CASES = {
    "teams": (GEMM, TILES, "M=512,N=128,K=192"),
    # One tile's chunks fill their ring. With fewer, a later fence comes in time for an earlier one.
    "chunks": (GEMM, TILES + " -D schedule.chunk=32", "M=512,N=128,K=192"),
    "cluster": (
        GEMM,
        TILES + " -D schedule.pingpong=false -D schedule.cluster=2,1",
        "M=512,N=128,K=192",
    ),
    "split": (GEMM, TILES + " -D schedule.split=2", "M=256,N=64,K=256"),
    "chained": (PROGRAMS / "dot_feeds_rhs.mlir", "", "M=256,N=256,K=128"),
    "rotated": (
        ROOT / "examples" / "attention.mlir",
        "-D D=32 -D BM=128 -D BN=32",
        "H=1,M=128,N=96",
    ),
    "parts": (GEMM, "-D T=f8E4M3FN -D BM=256 -D BN=128 -D BK=32", "M=256,N=128,K=512"),
    "two_passes": (ROOT / "kernels" / "quantize_transpose.mlir", "-D SPLIT=1", "M=1024,N=96"),
    "patched": (PROGRAMS / "overlapping_stores.mlir", "", "M=128,N=128,K=64"),
}


class Code:
    """A kernel's cta code, to edit and then to check against the kernel."""

    def __init__(self, tool, name, target="sm_90a"):
        self.tool = tool
        kernel, settings, sizes = CASES[name]
        flags = [kernel, *settings.split()]
        self.text = tool.ok("compile", *flags, "--target", target, "--emit", "cta", "-o", "-")
        self.words = ["--against", *flags, "--random", sizes]

    def find(self, pattern):
        found = list(re.finditer(pattern, self.text))
        assert found, f"the code has no {pattern}"
        return found

    def check(self, text, passes=False):
        command = self.tool.ok if passes else self.tool.error
        return command("check", self.tool.write("edited.mlir", text), *self.words)

    def check_with(self, match, replacement):
        start, end = match.span()
        return self.check(self.text[:start] + match.expand(replacement) + self.text[end:])


@pytest.fixture
def code(tool):
    return functools.partial(Code, tool)


@pytest.mark.parametrize("name", CASES)
def test_unedited_code_passes(code, name):
    own = code(name)
    assert "no race and no deadlock in 2 runs" in own.check(own.text, passes=True)


@pytest.mark.parametrize(
    ("name", "op", "complaint"),
    [
        ("teams", "commit", "deadlock"),
        ("teams", "release", "deadlock"),
        ("teams", "pass_turn", "deadlock"),
        # A team out of turn takes an earlier phase of a slot for its own, or misses its own.
        ("teams", "take_turn", "(reads a buffer that is in flight|deadlock)"),
        ("teams", "mma_wait", "writes to a buffer that is still in use"),
        ("teams", "fence", "still in use, since no cta.fence follows"),
        ("cluster", "release", "deadlock"),
        ("cluster", "mma_wait", "writes to a buffer that is still in use"),
        ("cluster", "fence", "still in use, since no cta.fence follows"),
        ("chained", "release", "is never released"),
        ("rotated", "pass_cores", "a cta.pass_cores must follow"),
        ("chained", "barrier", "a buffer that is still (in use|being written)"),
        ("chained", "fence", "still being written, since no cta.fence follows"),
        ("patched", "barrier", r"nothing keeps two accesses to \w+\[\d+, \d+\] in order"),
    ],
)
def test_removing_any_one(code, name, op, complaint):
    own = code(name)
    for match in own.find(rf"(?m)^ *cta\.{op}\b.*"):
        said = own.check_with(match, "")
        assert re.match(rf"edited.mlir:\d+:\d+: error: .*{complaint}", said), said


@pytest.mark.parametrize("op", ["commit", "release", "fence"])
def test_removing_one_on_ampere(code, op):
    own = code("chunks", target="sm_80")
    for match in own.find(rf"(?m)^ *cta\.{op}\b.*"):
        assert re.search("deadlock|still in use", own.check_with(match, ""))


@pytest.mark.parametrize(
    ("op", "complaint"), [("wait", "in flight|none is held"), ("acquire", "in flight|still in use")]
)
def test_taking_one_slot_for_a_whole_loop(code, op, complaint):
    """A wait gives the slot that is used, so it can only be removed from the later trips."""
    own = code("cluster")
    match = own.find(rf"(.*scf\.for.*\n) *(%\d+) (= cta\.{op} .*\n)((?s:.*?)\n *}})")[0]
    body = re.sub(match[2] + r"\b", "%once", match[4])
    said = own.check_with(match, r"%once \3\1" + body)
    assert re.search(complaint, said.splitlines()[0]), said


WAIT = r"(%\d+) = cta\.mma_wait pending (\d), (%\d+)(\S*) : (.*)"


@pytest.mark.parametrize("name", ["teams", "chained", "rotated", "parts"])
def test_a_late_wait(code, name):
    own = code(name)
    for match in own.find(WAIT):
        later = rf"\1 = cta.mma_wait pending {int(match[2]) + 1}, \3\4 : \5"
        assert "the result of an MMA that is in flight" in own.check_with(match, later)


@pytest.mark.parametrize("name", ["teams", "rotated"])
def test_a_missing_wait(code, name):
    own = code(name)
    for match in own.find(WAIT):
        rest = re.sub(match[1] + r"\b", match[3] + match[4], own.text[match.end() :])
        text = own.text[: match.start()] + rest
        assert "!cta.pending" in own.check(text)


def test_both_accesses_are_shown(code):
    own = code("chained")
    said = own.check_with(own.find(r"cta\.fence")[0], "")
    for op, word in [("mma", "error"), ("write", "note")]:
        line = int(re.search(rf"edited.mlir:(\d+):\d+: {word}: .*'cta.{op}'", said)[1])
        assert f"cta.{op} " in own.text.splitlines()[line - 1]
    assert said.endswith("--seed 0 repeats it\n")


@pytest.mark.parametrize("count", [8192, 16384, 24560, 24592])
def test_commit_with_the_wrong_count(code, count):
    own = code("teams")
    said = own.check_with(own.find("bytes 24576")[0], f"bytes {count}")
    assert re.search("deadlock|too few bytes", said), said


def test_a_wrong_result_with_no_race(code):
    own = code("split")
    said = own.check_with(own.find("cta.combine sum")[0], "cta.combine max")
    assert re.search(r"elements of c do not match .* in the cta program and", said)


@pytest.mark.parametrize(
    ("pattern", "replacement", "complaint"),
    [
        (r"barriers = \d+", "barriers = 0", "overlaps another area"),
        (r"barriers = \d+ : i64,", "", "has no place in shared memory"),
        (r"depth = 2", "depth = 4000000000", "reaches past the kernel's"),
        (r"shared_bytes = \d+", "shared_bytes = -1", "needs a 'cta.shared_bytes' from 0 to"),
        (r"cluster = \[1, 1\]", "cluster = [0, 1]", "schedule setting 'cluster'"),
        (r"cluster = \[1, 1\]", "cluster = [16, 16]", "a cluster is limited to 16 blocks"),
        (r"(?s)(cta.role.*)\Z", r"%odd = arith.constant dense<0> : LOPSIDED\n\1", "does not cover"),
        (r"cta.role 4 warps from 0", r"cta.barrier\n\g<0>", "has to be in a role"),
        (r"cta.commit", r"cta.release %0\n\g<0>", "belongs to one role"),
        (r"(cta.fill tma %a\[%\d+), %arg\d+", r"\1, %c1", "not a multiple of 16 bytes"),
        (r"cta.fill tma %a.*", "", "deadlock"),
    ],
)
def test_other_damage(code, pattern, replacement, complaint):
    own = code("teams")
    lopsided = "tensor<8x8xi32, #cta.layout<[lane 8*1]>>"
    said = own.check_with(own.find(pattern)[0], replacement.replace("LOPSIDED", lopsided))
    assert complaint in said


def test_an_mma_of_the_wrong_types(code):
    own = code("teams")
    own.words = own.words[-2:]
    assert "a dot takes floats or i8" in own.check(own.text.replace("bf16", "i16"))


def test_tensors_that_the_code_is_not_for(code):
    own = code("teams")
    own.words[-1] = "M=128,N=128,K=33"
    assert "the cta code is for a tensor a with" in own.check(own.text)


def test_a_rewind_needs_slots_that_are_held(code):
    own = code("two_passes")
    said = own.check_with(own.find(r" *cta.rewind .*\n")[0], r"\g<0>\g<0>")
    assert "this rewinds 2 slots, but 0 are held" in said


def test_a_conversion_that_has_not_met_races_with_its_last_run(code):
    own = code("two_passes")
    own.words += ["--sms", "1"]
    said = own.check_with(own.find(r"cta.convert (%\S+) via (%\S+)")[0], r"\g<0> {has_met}")
    assert "writes to a buffer that is still in use" in said
