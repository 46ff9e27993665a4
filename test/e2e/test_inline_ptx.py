"""Inline PTX, which runs only on a GPU."""

import re

import numpy as np
import pytest
from command import cuda_tool, tilewright
from values import integers

on_the_gpu = pytest.mark.parametrize("device", [pytest.param("cuda", marks=pytest.mark.gpu)])

PURE = """
    !B = tensor<5x37xi1>
    !H = tensor<5x37xf16>
    !F = tensor<5x37xf32>
    !I = tensor<5x37xi32>
    !L = tensor<5x37xi64>
    tile.kernel @pure(%x: i32[M, N], %h: f16[M, N], %mask: i1[M, N], %by: i32,
                      out %wide: i64[M, N], out %negative: i1[M, N], out %mixed: i32[M, N],
                      out %halves: f16[M, N], out %floats: f32[M, N], out %counts: i32[M, N]) {
      tile.grid (%m, %n) to (%M, %N) step (5, 37) {
        %t = tile.load %x[%m, %n] : !I
        %u = tile.load %h[%m, %n] : !H
        %on = tile.load %mask[%m, %n] : !B
        %next = tile.ptx pure ["add.s32 $0, $1, 1;"] (%by) : (i32) -> i32
        // The first result is written before the last read of an operand.
        %r:3 = tile.ptx pure ["not.b32 $0, $3;", "mul.wide.s32 $1, $3, $4;",
                              "setp.lt.and.s32 $2, $3, 0, $5;"] (%t, %next, %on)
            : (!I, i32, !B) -> (!I, !L, !B)
        tile.store %mixed[%m, %n], %r#0 : !I
        tile.store %wide[%m, %n], %r#1 : !L
        tile.store %negative[%m, %n], %r#2 : !B
        %s:2 = tile.ptx pure ["add.f16 $0, $2, $2;", "cvt.f32.f16 $1, $2;"] (%u)
            : (!H) -> (!H, !F)
        tile.store %halves[%m, %n], %s#0 : !H
        tile.store %floats[%m, %n], %s#1 : !F
        %bits = tile.ptx pure [
            ".reg .b32 rest, less;", ".reg .pred done;", "mov.b32 $0, 0;", "mov.b32 rest, $1;",
            "$$AGAIN:", "setp.eq.b32 done, rest, 0;", "@done bra $$END;",
            "sub.s32 less, rest, 1;", "and.b32 rest, rest, less;", "add.s32 $0, $0, 1;",
            "bra $$AGAIN;", "$$END:"] (%t) : (!I) -> !I
        tile.store %counts[%m, %n], %bits : !I
      }
    }"""

# Each op adds 1 to counters of its own, and some keep what those held.
EFFECTS = """
    !V = tensor<37xi64>
    !Rows = tensor<16xi64>
    !X = tensor<16x256xi64>
    tile.kernel @effects(%offsets: i64[16, 256], %base: i64, out %y: i64[16, 256],
                         out %z: i64[256]) {
      %c0 = arith.constant 0 : index
      %i = tile.iota : !V
      tile.ptx [".reg .b64 at;", "mad.lo.s64 at, $0, 8, $1;", "red.global.add.u64 [at], 1;"]
          (%i, %base) : (!V, i64) -> ()
      %t = tile.load %offsets[%c0, %c0] : !X
      %j = tile.reduce max %t by rows : !X to !Rows
      %rows = tile.ptx [".reg .b64 at;", "mad.lo.s64 at, $1, 8, $2;",
                        "atom.global.add.u64 $0, [at], 1;"] (%j, %base) : (!Rows, i64) -> !Rows
      %spread = tile.broadcast %rows by rows : !Rows to !X
      %sum = arith.addi %spread, %t : !X
      tile.store %y[%c0, %c0], %sum : !X
      %unused = tile.ptx ["atom.global.add.u64 $0, [$1 + 4000], 1;"] (%base) : (i64) -> i64
      %again = tile.ptx ["atom.global.add.u64 $0, [$1 + 4000], 1;"] (%base) : (i64) -> i64
      %one = tile.ptx ["atom.global.add.u64 $0, [$1 + 4008], 1;"] (%base) : (i64) -> i64
      %all = tile.broadcast %one : i64 to tensor<256xi64>
      tile.store %z[%c0], %all : tensor<256xi64>
    }"""


@on_the_gpu
def test_pure_ptx(check, kernel_file, rng):
    x, h = rng.integers(-(2**31), 2**31, (12, 100), np.int32), integers(rng, "f16", 12, 100)
    mask = rng.random(x.shape) < 0.5
    expected = {
        "mixed": ~x,
        "wide": x.astype(np.int64) * -1000,
        "negative": (x < 0) & mask,
        "halves": h + h,
        "floats": h.astype(np.float32),
        "counts": np.unpackbits(x[..., None].view(np.uint8), axis=-1).sum(-1, np.int32),
    }
    check(kernel_file(PURE), {"x": x, "h": h, "mask": mask, "by": -1001}, expected)


@pytest.mark.gpu
def test_an_effect_happens_once_for_each_element(gpu, torch, kernel_file):
    before = 1000 * torch.arange(1024)
    offsets = 200 + torch.arange(16)[:, None] - torch.arange(256) % 7
    counters, y, z = before.cuda(), torch.zeros_like(offsets).cuda(), before[:256].cuda()
    gpu.call(kernel_file(EFFECTS), {}, offsets.cuda(), counters.data_ptr(), y, z)
    added = torch.zeros_like(before)
    added[:37], added[200:216], added[500], added[501] = 1, 1, 2, 1
    assert (counters.cpu() - before).tolist() == added.tolist()
    assert torch.equal(y.cpu(), before[200:216, None] + offsets)
    assert z.tolist() == [501000] * 256


@pytest.mark.parametrize(
    ("text", "line"), [(PURE, "$AGAIN:"), (EFFECTS, "red.global.add.u64")], ids=["pure", "effects"]
)
def test_the_lines_reach_the_output(kernel_file, text, line):
    ptx = tilewright("compile", kernel_file(text), "--emit", "ptx", "-o", "-")
    assert line in ptx and "$$" not in ptx


def test_only_pure_ptx_is_dropped_when_unused(kernel_file):
    path = kernel_file("""
        tile.kernel @unused(%x: i32) {
          %a = tile.ptx pure ["brev.b32 $0, $1;"] (%x) : (i32) -> i32
          %b = tile.ptx ["popc.b32 $0, $1;"] (%x) : (i32) -> i32
        }""")
    ptx = tilewright("compile", path, "--emit", "ptx", "-o", "-")
    assert "popc.b32" in ptx and "brev.b32" not in ptx


ONE_LINE = """tile.kernel @one_line(%x: f32[N]) {
      tile.grid (%n) to (%N) step (128) {
        %t = tile.load %x[%n] : tensor<128xf32>
        %u = tile.ptx PURITY ["LINE"] (%t) : (tensor<128xf32>) -> tensor<128xf32>
        tile.store %x[%n], %u : tensor<128xf32>
      }
    }"""


@pytest.mark.parametrize("purity", ["pure", ""])
def test_the_interpreter_refuses_ptx(kernel_file, tmp_path, purity):
    path = kernel_file(ONE_LINE.replace("PURITY", purity).replace("LINE", "neg.f32 $0, $1;"))
    words = ["--device", "cpu", "--random", "N=10", "--out", tmp_path / "out"]
    said = tilewright("run", path, *words, succeeds=False)
    assert "kernel.mlir:4:14: error: the interpreter cannot run inline PTX" in said
    assert not list(tmp_path.glob("out/*"))


@pytest.mark.skipif(not cuda_tool("ptxas"), reason="ptxas is not installed")
def test_an_error_from_ptxas_points_at_the_op(kernel_file, tmp_path):
    path = kernel_file(ONE_LINE.replace("PURITY", "pure").replace("LINE", "cosine.f32 $0, $1;"))
    said = tilewright("compile", path, "-o", tmp_path / "bad.twm", succeeds=False)
    assert "kernel.mlir:4:14: error:" in said
    assert "Not a name of any known instruction: 'cosine'" in said
    assert not (tmp_path / "bad.twm").exists()


@pytest.mark.skipif(not cuda_tool("ptxas"), reason="ptxas is not installed")
@pytest.mark.parametrize("purity", ["pure", ""])
@pytest.mark.parametrize("bad", [0, 1, 2])
def test_an_error_from_ptxas_points_at_the_one_bad_op_of_several(kernel_file, purity, bad):
    names = ["cosine" if i == bad else "neg" for i in range(3)]
    ops = "\n".join(
        f'%t{i + 1} = tile.ptx {purity} ["{name}.f32 $0, $1;"] (%t{i}) : (!X) -> !X'
        for i, name in enumerate(names)
    )
    text = f"""tile.kernel @three(%x: f32[N]) {{
      tile.grid (%n) to (%N) step (512) {{
        %t0 = tile.load %x[%n] : !X
        {ops}
        tile.store %x[%n], %t3 : !X
      }}
    }}"""
    path = kernel_file(text, X="tensor<512xf32>")
    said = tilewright("compile", path, "--emit", "ptx", "-o", "-", succeeds=False)
    assert re.search(r"kernel.mlir:(\d+):\d+: error:", said)[1] == str(5 + bad)
