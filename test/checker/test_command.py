"""What `tilewright check` says of kernels and of cta code that people write."""

import re

import numpy as np
import pytest
from tool import ACCUMULATE, COPY, GEMM, INT_MATMUL

# Each iteration takes 8 elements, and does BODY.
VECTORS = """\
!X = tensor<8xi32>
tile.kernel @k(%x: i32[N], %y: i32[N]) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  tile.grid (%n) to (%N) step (8) {
    %t = tile.load %x[%n] : !X
    %next = arith.addi %n, %c4 : index
    BODY
  }
}
"""

HAND_WRITTEN = """\
!X = tensor<128xf32, #cta.layout<[lane 32*1, warp 4*1]>>
!Buffer = !cta.smem<tensor<128xf32>, contiguous = 0, swizzle = 16>
tile.kernel @twice(%x: f32[128], out %y: f32[128]) attributes {cta.shared_bytes = 1024,
    cta.work = affine_map<() -> (1)>} {
  %c0 = arith.constant 0 : index
  %ring = cta.ring {slot_bytes = 512, depth = 1, offset = 0, barriers = 512}
  cta.role 1 warps from 0 attributes {elected} {
    %slot = cta.acquire %ring
    %to = cta.buffer %slot[0] : !Buffer
    cta.fill tma %x[%c0], %to : !Buffer
    cta.commit %slot bytes 512
  }
  cta.role 4 warps from 1 {
    %slot = cta.wait %ring
    %from = cta.buffer %slot[0] : !Buffer
    %t = cta.read %from : !Buffer to !X
    cta.release %ring
    %sum = arith.addf %t, %t : !X
    tile.store %y[%c0], %sum : !X
  }
}
"""

TWICE = """\
tile.kernel @twice(%x: f32[128], out %y: f32[128]) {
  %c0 = arith.constant 0 : index
  %t = tile.load %x[%c0] : tensor<128xf32>
  %sum = arith.addf %t, %t : tensor<128xf32>
  tile.store %y[%c0], %sum : tensor<128xf32>
}
"""


def vectors(tool, body):
    return "check", tool.write("k.mlir", VECTORS.replace("BODY", body)), "--random", "N=32"


def test_files_are_read_and_none_is_written(tool):
    words = [tool.write("k.mlir", ACCUMULATE), *tool.save(x=np.arange(100, dtype=np.int32)), "by=3"]
    before = tool.files()
    assert tool.ok("check", *words, "--runs", "5") == (
        "check: x matches the interpreter exactly\ncheck: no race and no deadlock in 5 runs\n"
    )
    assert tool.files() == before


@pytest.mark.parametrize("flags", [[], ["--sms", "1", "-D", "schedule.persistent=true"]], ids=str)
def test_two_iterations_write_one_element(tool, flags):
    """It is a fault even where one thread happens to make both writes."""
    said = tool.error(*vectors(tool, "tile.store %y[%c0], %t : !X"), *flags)
    assert said.startswith("k.mlir:8:5: error: two grid iterations write y[0]\n")
    assert "tile.store %y[%c0]" in said


def test_two_stores_overlap(tool):
    said = tool.error(*vectors(tool, "tile.store %y[%n], %t : !X\ntile.store %y[%next], %t : !X"))
    assert "two grid iterations write y[8]" in said
    assert sorted(re.findall(r"k.mlir:(\d+):", said)) == ["8", "9"]


def test_one_iteration_reads_what_another_writes(tool):
    said = tool.error(*vectors(tool, "tile.store %x[%next], %t : !X"))
    assert "one grid iteration reads x[8], and another writes it" in said
    assert sorted(re.findall(r"k.mlir:(\d+):", said)) == ["6", "8"]


def test_atomics_may_meet_but_not_a_store(tool):
    atomic = "%i = tile.iota : !X\ntile.atomic add %y[%i], %t : !X at !X"
    assert "y matches the interpreter exactly" in tool.ok(*vectors(tool, atomic))
    said = tool.error(*vectors(tool, atomic + "\ntile.store %y[%n], %t : !X"))
    assert "two grid iterations write y[" in said


def test_spare_blocks_may_repeat_a_load(tool):
    """With three rows of tiles, the second cluster's spare block reads the last one again."""
    flags = ["-D", "BM=64", "-D", "BN=64", "-D", "schedule.cluster=2,1"]
    assert "no race" in tool.ok("check", GEMM, *flags, "--random", "M=192,N=64,K=64", "--runs", "4")


@pytest.mark.parametrize("sizes", ["M=0,N=64,K=64", "M=64,N=64,K=0"])
def test_empty_tensors(tool, sizes):
    assert "no race" in tool.ok("check", INT_MATMUL, "--random", sizes)


def test_it_checks_the_variant_that_run_launches(tool):
    tool.use_fake_driver()
    words = [GEMM, "--random", "M=16,N=64,K=512"]
    quick = ["--candidates", "1", "--warmup", "0", "--repeats", "1"]
    tool.ok("tune", *words, *quick, "--only", "schedule.split=2", "--tuning", "t.json")
    for flags, kind in [([], "chosen"), (["--tuning", "t.json"], "tuned")]:
        ran = tool.ok("run", *words, *flags, "--explain", "--out", "out")
        checked = tool.ok("check", *words, *flags, "--explain")
        assert re.search(f"{kind}: .*", checked)[0] == re.search(f"{kind}: .*", ran)[0]


def test_hand_written_code(tool):
    x = tool.save(x=np.arange(128, dtype=np.float32))
    code, kernel = tool.write("code.mlir", HAND_WRITTEN), tool.write("k.mlir", TWICE)
    assert "--against would compare" in tool.ok("check", code, *x)
    assert "y matches the interpreter" in tool.ok("check", code, *x, "--against", kernel)
    tool.write(code, HAND_WRITTEN.replace("bytes 512", "bytes 1024"))
    said = tool.error("check", code, *x)
    assert said.startswith("code.mlir:14:13: error: deadlock: warp 1 of block 0 waits in this")
    tool.write(code, HAND_WRITTEN.replace("bytes 512", "bytes 0").replace("cta.fill tma", "//"))
    assert "reads a buffer that nothing has written" in tool.error("check", code, *x)


def test_hand_written_code_compiles_but_is_not_interpreted(tool):
    code = tool.write("code.mlir", HAND_WRITTEN)
    assert "160 threads" in tool.ok("compile", code, "--explain", "-o", "k.twm")
    assert b"cp.async.bulk.tensor" in (tool.folder / "k.twm").read_bytes()
    assert "this is cta code; 'tilewright check' runs it" in tool.run_error(code, "--random", "")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "check needs a kernel"),
        (["copy.mlir", "--runs", "0"], "--runs must be at least 1"),
        (["copy.mlir", "--against", "copy.mlir"], "--against is for cta code"),
        (["code.mlir", "--against", "code.mlir"], "this is cta code"),
        (["code.mlir", "--against", "copy.mlir"], "have different signatures"),
        (["code.mlir", "--target", "sm_80"], "which is already cta code"),
        (["copy.twm"], "copy.twm is a module"),
        (["copy.mlir", "--random", "M=4,N=8", "--target", "sm_1"], "unknown target 'sm_1'"),
        (
            ["copy.mlir", "--random", "M=4,N=8", "-D", "schedule.cluster=2,1", "--sms", "1"],
            "--sms 1 is too few for a cluster of 2 blocks",
        ),
    ],
)
def test_refusals(tool, words, complaint):
    tool.write("code.mlir", HAND_WRITTEN)
    tool.ok("compile", tool.write("copy.mlir", COPY), "-o", "copy.twm")
    assert complaint in tool.error("check", *words)
