"""One view for an input and an output: it gives the usual result, or is refused by name."""

import itertools
import re

import pytest
import tilewright
from locations import ROOT
from tool import GEMM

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
    "masks": (POINTERS.with_name("add_kernel.mlir"), [*[(999,)] * 3, 999], "out", "x"),
    "softmax": (ROOT / "examples/softmax.mlir", [(3, 9000)] * 2, "y", "x"),
    "norm": (ROOT / "kernels/rms_norm.mlir", [(3, 9000), (9000,), 1e-6, (3, 9000)], "y", "x"),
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
    declared = kernel._manifest["arguments"]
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


def kernel_of(body, step=128, before="", signature="%x: f32[N], out %y: f32[N]", bound="%N"):
    """In `body`, `COPY from to` loads a tile of x, adds one, and stores it in y."""
    numbers = itertools.count()

    def copy(match):
        t = f"%copied{next(numbers)}"
        return f"""{t} = tile.load %x[{match[1]}] : !X
            {t}_more = arith.addf {t}, %ones : !X
            tile.store %y[{match[2]}], {t}_more : !X"""

    body = re.sub(r"COPY (\S+) (\S+)", copy, body)
    constants = "".join(f"%c{k} = arith.constant {k} : index\n" for k in (0, 1, 2, 64, 128, 256))
    return f"""
        !X = tensor<128xf32>
        !I = tensor<128xindex>
        tile.kernel @k({signature}) {{
          {constants} {before}
          %iota = tile.iota : !I
          %ones = arith.constant dense<1.0> : !X
          tile.grid (%i) to ({bound}) step ({step}) {{
            %all_i = tile.broadcast %i : index to !I
            %at = arith.addi %all_i, %iota : !I
            {body}
          }}
        }}"""


def in_rows(body, before=""):
    return kernel_of(body, 1, before, "%x: f32[M, N], out %y: f32[M, N]", "%M")


def with_scalar(body):
    return kernel_of(body, signature="%x: f32[N], out %y: f32[N], %s: index")


def with_table(body):
    return kernel_of(body, signature="%x: f32[N], out %y: f32[N], %table: index[T]")


def unrolled(count, ahead):
    """Each step reads the tile that is so many steps `ahead` of the one that it writes."""
    steps = [
        f"%k{j} = arith.constant {128 * j} : index\n%n{j} = arith.addi %i, %k{j} : index\n"
        for j in range(count)
    ]
    copies = [f"COPY %n{j + ahead} %n{j}\n" for j in range(count) if 0 <= j + ahead < count]
    return kernel_of("".join(steps + copies), step=128 * count)


INDEXED = "%t = tile.gather %x[%j] : !X at !I\ntile.scatter %y[%j], %t : !X at !I"
ALONG_ROW = "scf.for %n = %c0 to %N step %c128 {\n BODY \n}"
FIRST_HALF = """
    %limit = arith.constant dense<64> : !I
    %half = arith.cmpi slt, %iota, %limit : !I
    %t = tile.gather %x[%at] if %half : !X at !I
"""
VIEWS = """
    %from = tile.view %x along 0 from %s size %N
    %to = tile.view %y along 0 from START size %N
    %t = tile.load %from[%i] : !X
    tile.store %to[%i], %t : !X
"""
FILL_FROM = "%t = tile.broadcast %v : f32 to !X\ntile.store %y[%i], %t : !X"
ADVANCING = """
    %from = tile.block_ptr %x[%i, %c0] : !X
    %to = tile.block_ptr %y[%i, %c0] : !X
    scf.for %n = %c0 to %N step %c128 iter_args(%p = %from, %q = %to) -> (!P, !P) {
      %t = tile.load %p : !X
      tile.store %q, %t : !X
      %next_p = tile.advance %p by [BY] : !X
      %next_q = tile.advance %q by [%c128] : !X
      scf.yield %next_p, %next_q : !P, !P
    }
""".replace("!P", "!tile.ptr<!X>")
# Kernels for which x may be y.
PROVED = {
    "offsets": kernel_of("COPY %i %i"),
    "indices": kernel_of(INDEXED.replace("%j", "%at")),
    "indices in i32": kernel_of(
        "%j = arith.index_cast %at : !I to tensor<128xi32>\n"
        + INDEXED.replace("!I", "tensor<128xi32>"),
        step=129,
    ),
    "a shuffle within the tile": kernel_of(
        """%three = arith.constant dense<3> : !I
        %size = arith.constant dense<128> : !I
        %spread = arith.muli %iota, %three : !I
        %turned = arith.remui %spread, %size : !I
        %wide = arith.addi %all_i, %turned : !I
        %j = arith.index_cast %wide : !I to tensor<128xi32>
        %t = tile.load %x[%i] : !X
        tile.scatter %y[%j], %t : !X at tensor<128xi32>"""
    ),
    "a mask that parts tiles": kernel_of(
        FIRST_HALF + "tile.scatter %y[%at], %t if %half : !X at !I", step=64
    ),
    "an atomic": kernel_of("%t = tile.load %x[%i] : !X\ntile.atomic add %y[%at], %t : !X at !I"),
    "a scalar of the tile": kernel_of("%v = tile.load_scalar %x[%i] : f32\n" + FILL_FROM),
    "a shift of both": with_scalar("%j = arith.addi %i, %s : index\nCOPY %j %j"),
    "views": with_scalar(VIEWS.replace("START", "%s")),
    "one start from a table": with_table(
        "%s = tile.load_scalar %table[%c0] : index\n%j = arith.addi %i, %s : index\nCOPY %j %j"
    ),
    "odd to even": kernel_of(
        """%even = arith.addi %at, %at : !I
        %one = arith.constant dense<1> : !I
        %odd = arith.addi %even, %one : !I
        %t = tile.gather %x[%odd] : !X at !I
        tile.scatter %y[%even], %t : !X at !I"""
    ),
    "either arm": kernel_of(
        """%first = arith.cmpi eq, %i, %c0 : index
        scf.if %first {\nCOPY %i %i\n} else {\nCOPY %i %i\n}"""
    ),
    "reading ahead in a row": in_rows(
        ALONG_ROW.replace("BODY", "%next = arith.addi %n, %c1 : index\nCOPY %i,%next %i,%n")
    ),
    "advancing pointers": in_rows(ADVANCING.replace("BY", "%c128")),
    "advancing indices": in_rows(
        """%by = arith.constant dense<128> : !I
        scf.for %n = %c0 to %N step %c128 iter_args(%j = %iota) -> !I {
          %t = tile.gather %x[%i, %j] : !X at index, !I
          tile.scatter %y[%i, %j], %t : !X at index, !I
          %next = arith.addi %j, %by : !I
          scf.yield %next : !I
        }"""
    ),
    "a while loop": in_rows(
        """scf.while (%n = %c0) : (index) -> index {
          %more = arith.cmpi slt, %n, %N : index
          scf.condition(%more) %n : index
        } do {
        ^bb0(%n: index):
          COPY %i,%n %i,%n
          %next = arith.addi %n, %c128 : index
          scf.yield %next : index
        }"""
    ),
    "a flattened grid": kernel_of(
        """%m = arith.divsi %i, %across : index
        %tile = arith.remsi %i, %across : index
        %n = arith.muli %tile, %c128 : index
        COPY %m,%n %m,%n""",
        step=1,
        before="""%across = arith.ceildivsi %N, %c128 : index
        %tiles = arith.muli %M, %across : index""",
        signature="%x: f32[M, N], out %y: f32[M, N]",
        bound="%tiles",
    ),
    "unrolled": unrolled(8, ahead=1),
}
# Kernels for which it may not.
UNPROVED = {
    "the element before": kernel_of(
        """%j = arith.subi %i, %c1 : index
        %own = tile.load %x[%i] : !X
        %last = tile.load %x[%j] : !X
        %t = arith.subf %own, %last : !X
        tile.store %y[%i], %t : !X"""
    ),
    "the element after": kernel_of("%j = arith.addi %i, %c1 : index\nCOPY %j %i"),
    "tiles that overlap": kernel_of("COPY %i %i", step=127),
    "a mask on the read alone": kernel_of(
        FIRST_HALF + "tile.scatter %y[%at], %t : !X at !I", step=64
    ),
    "points that share a tile": kernel_of("%j = arith.divui %i, %c2 : index\nCOPY %j %j"),
    "a last tile moved back": kernel_of(
        "%last = arith.subi %N, %c128 : index\n%j = arith.minsi %i, %last : index\nCOPY %j %j"
    ),
    "indices that wrap": kernel_of(
        "%j = arith.index_cast %at : !I to tensor<128xi8>\n"
        + INDEXED.replace("!I", "tensor<128xi8>")
    ),
    "offsets that wrap": kernel_of(
        "%k = arith.constant 0x100000000000000 : index\n%j = arith.muli %i, %k : index\nCOPY %j %j"
    ),
    "indices from a table": with_table("%j = tile.load %table[%i] : !I\n" + INDEXED),
    "starts from a table": with_table("%j = tile.load_scalar %table[%i] : index\nCOPY %j %j"),
    "a shift of one": with_scalar("%j = arith.addi %i, %s : index\nCOPY %j %i"),
    "views from two starts": with_scalar(VIEWS.replace("START", "%c0")),
    "an atomic elsewhere": kernel_of(
        "%t = tile.load %x[%i] : !X\ntile.atomic add %y[%iota], %t : !X at !I"
    ),
    "one scalar for all": kernel_of("%v = tile.load_scalar %x[%c0] : f32\n" + FILL_FROM),
    "a load before the grid": kernel_of(FILL_FROM, before="%v = tile.load_scalar %x[%c0] : f32"),
    "a bound from the tensor": kernel_of(
        "tile.store %y[%i], %ones : !X",
        before="""%v = tile.load_scalar %x[%c0] : i32
        %count = arith.index_cast %v : i32 to index""",
        signature="%x: i32[N], out %y: f32[N]",
        bound="%count",
    ),
    "a write and then a read": kernel_of("tile.store %y[%i], %ones : !X\nCOPY %i %i"),
    "a second trip": kernel_of("scf.for %k = %c0 to %c2 step %c1 {\nCOPY %i %i\n}"),
    "reading behind in a row": in_rows(
        ALONG_ROW.replace("BODY", "%last = arith.subi %n, %c1 : index\nCOPY %i,%last %i,%n")
    ),
    "a pointer that lags": in_rows(ADVANCING.replace("BY", "%c64")),
    "both written": kernel_of("COPY %i %i\ntile.store %x[%i], %ones : !X"),
    "both updated": kernel_of(
        "tile.atomic add %x[%at], %ones : !X at !I\ntile.atomic add %y[%at], %ones : !X at !I"
    ),
    "unrolled": unrolled(8, ahead=-1),
}


def with_one_view(torch, randn, kernel):
    declared = {each["name"]: each for each in kernel._manifest["arguments"]}
    y = randn(*(5, 4000)[-len(declared["y"]["shape"]) :])
    x = y.view(torch.int32) if declared["x"]["type"] == "i32" else y
    every = {"x": x, "y": y, "s": 3, "table": torch.full((4000,), 3, device=y.device)}
    return {name: every[name] for name in declared}


@pytest.mark.parametrize("case", PROVED)
def test_what_is_proved_safe_gives_the_usual_result(torch, randn, case):
    kernel = tilewright.load(PROVED[case])
    args = with_one_view(torch, randn, kernel)
    wanted = args["y"].clone()
    kernel(**args | {"y": wanted})
    kernel(**args)
    assert torch.equal(args["y"], wanted)


@pytest.mark.parametrize("device", ["cpu"])
@pytest.mark.parametrize("case", UNPROVED)
def test_what_is_not_proved_safe_is_refused(torch, randn, case):
    kernel = tilewright.load(UNPROVED[case])
    with pytest.raises(tilewright.ArgumentError, match=r"^[xy] is written, .* same view as [xy],"):
        kernel(**with_one_view(torch, randn, kernel))


@pytest.mark.parametrize(("ahead", "apart"), [(0, None), (1, None), (-1, [0])])
def test_a_long_kernel_is_decided(ahead, apart):
    kernel = tilewright.load(unrolled(1000, ahead))
    assert kernel._manifest["arguments"][1].get("apart_from") == apart
