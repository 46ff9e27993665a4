"""One view for an input and an output: it gives the usual result, or is refused by name."""

import pytest
import tilewright
from locations import ROOT

GEMM = ROOT / "kernels/gemm.mlir"
ATTENTION = ROOT / "examples/attention.mlir"
POINTERS = ROOT / "test/e2e/triton/add_kernel_with_block_ptr.mlir"
ROWS = """
!A = tensor<64x64xf16>
!Acc = tensor<64x64xf32>
tile.kernel @rows(%a: f16[M, 64], %b: f16[64, 64], out %c: f16[M, 64]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant dense<0.0> : !Acc
  tile.grid (%m) to (%M) step (64) {
    BODY
  }
}"""
PRODUCT = "%acc = tile.matmul %a[%row, *], %b[*, %c0] step 32 : !Acc\n"
DOT = """
    %x = tile.load %a[%m, %c0] : !A
    %y = tile.load %b[%c0, %c0] : !A
    %acc = tile.dot %x, %y, %zero : !A, !A, !Acc
"""
STORE = "%out = tile.convert %acc : !Acc to !A\ntile.store %c[%m, %c0], %out : !A\n"


def rows(body):
    return ROWS.replace("BODY", body)


SQUARES = [(128, 128)] * 3
TALL = [(1000, 64), (64, 64), (1000, 64)]
HEADS = [(2, 300, 128)] * 4
# The source, each argument's shape or value, and the two arguments that are one view.
SAFE = {
    "whole rows": (rows(PRODUCT.replace("%row", "%m") + STORE), TALL, "c", "a"),
    "one tile": (rows(DOT + STORE), TALL, "c", "a"),
    "queries": (ATTENTION, HEADS, "o", "q"),
    "block pointers": (POINTERS, [(999,)] * 3, "out", "y"),
}
RACING = {
    "left operand": (GEMM, [*SQUARES, 1.0, 0.0], "c", "a"),
    "right operand": (GEMM, [*SQUARES, 1.0, 0.0], "c", "b"),
    "keys": (ATTENTION, HEADS, "o", "k"),
    "transpose": (ROOT / "test/e2e/kernels/transpose.mlir", SQUARES[:2], "y", "x"),
    "shared weight": (rows(DOT + STORE), [(64, 64)] * 3, "c", "b"),
    "next row": (rows("%row = arith.addi %m, %c1 : index\n" + PRODUCT + STORE), TALL, "c", "a"),
    "read again": (rows("scf.for %i = %c0 to %c2 step %c1 {" + DOT + STORE + "}"), TALL, "c", "a"),
}


def arguments(torch, randn, kernel, shapes):
    """Tensors of the kernel's default types."""
    types = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}
    declared = kernel._native.manifest["arguments"]
    return {
        each["name"]: randn(*shape, dtype=types[each["type"]]) if "shape" in each else shape
        for each, shape in zip(declared, shapes, strict=True)
    }


@pytest.mark.parametrize("case", SAFE)
def test_safe(torch, randn, case):
    source, shapes, written, read = SAFE[case]
    kernel = tilewright.load(source, variants=1)
    args = arguments(torch, randn, kernel, shapes)
    assert not torch.equal(kernel(**args), args[read])
    assert torch.equal(kernel(**args | {written: args[read]}), args[written])


def test_a_residual_may_be_the_output(torch, randn):
    kernel = tilewright.load(tilewright.KERNELS / "gemm_sq_reduce.mlir", variants=1)
    a, b, c = randn(3, 1, 256, 256, dtype=torch.bfloat16)
    rowvec = randn(1, 256, dtype=torch.bfloat16)
    wanted, _ = kernel(a, b, c, rowvec)
    kernel(a, b, c, rowvec, d=c)
    assert torch.equal(c, wanted)


@pytest.mark.parametrize("device", ["cpu"])
@pytest.mark.parametrize("case", RACING)
def test_racing(torch, randn, case):
    source, shapes, written, read = RACING[case]
    kernel = tilewright.load(source)
    args = arguments(torch, randn, kernel, shapes)
    before = args[read].clone()
    with pytest.raises(tilewright.ArgumentError, match=f"^{written} is .* same view as {read},"):
        kernel(**args | {written: args[read]})
    assert torch.equal(args[read], before)


def test_a_compiled_module_refuses_too(on_fake_gpu):
    on_fake_gpu("""
        import pytest
        source = tilewright.load(tilewright.KERNELS / "gemm.mlir", T="f16", variants=1)
        gemm, a, c = tilewright.load(source.compile()), matrix(64, 64, "f2"), matrix(64, 64, "f2")
        with pytest.raises(tilewright.ArgumentError, match="c is written, but is the same view as"):
            gemm(a, a, a, 1.0, 0.0)
        gemm(a, a, c, 1.0, 1.0)
        assert len(log("entry")) == 1
    """)


def test_a_split_that_would_race_gives_way(torch, randn):
    kernel = tilewright.load("""
        tile.kernel @shift(%x: f32[M, N], out %y: f32[M, N]) {
          %c0 = arith.constant 0 : index
          %c256 = arith.constant 256 : index
          tile.grid (%m) to (%M) step (1) schedule {split = 4} {
            scf.for %n = %c0 to %N step %c256 {
              %next = arith.addi %n, %c256 : index
              %t = tile.load %x[%m, %next] : tensor<256xf32>
              tile.store %y[%m, %n], %t : tensor<256xf32>
            }
          }
        }""")
    assert "needs x and y not to be one view" in kernel.explain()
    x = randn(40, 8000)
    wanted = torch.nn.functional.pad(x[:, 256:], (0, 256))
    assert torch.equal(kernel(x), wanted) and torch.equal(kernel(x, x), wanted)
