"""Programs on which a walk that recurses, or that forgets where it has been, would never end."""

import numpy as np
import pytest
from values import integers

A = "tensor<64x16xi32>"


def with_epilogue(steps, count):
    """Each step makes %x{i + 1} from %x{i}. The first is a product plus a loaded tile."""
    return f"""
        tile.kernel @long(%a: i8[M, K], %b: i8[N, K], %r: i32[M, N], out %c: i32[M, N], %f: i1) {{
          %three = arith.constant dense<3> : {A}
          tile.grid (%m, %n) to (%M, %N) step (64, 16) schedule {{chunk = 8}} {{
            %p = tile.matmul %a[%m, *], %b[%n, *] step 32 : {A}
            %loaded = tile.load %r[%m, %n] : {A}
            %x0 = arith.addi %loaded, %p : {A}
            {"".join(steps.format(i=i, j=i + 1, A=A) for i in range(count))}
            tile.store %c[%m, %n], %x{count} : {A}
          }}
        }}"""


XORSHIFT = """%t{i} = arith.shli %x{i}, %three : {A}
    %x{j} = arith.xori %x{i}, %t{i} : {A}
"""
BRANCH = """%x{j} = scf.if %f -> {A} {{
      %t = arith.addi %x{i}, %p : {A}
      scf.yield %t : {A}
    }} else {{
      %t = arith.xori %x{i}, %p : {A}
      scf.yield %t : {A}
    }}
"""


@pytest.mark.parametrize(
    ("steps", "step"),
    [(XORSHIFT, lambda x, p: x ^ (x << 3)), (BRANCH, lambda x, p: x + p)],
    ids=["xorshift", "branches"],
)
def test_an_epilogue_with_many_paths(check, kernel, rng, steps, step):
    a, b = integers(rng, "i8", 70, 32), integers(rng, "i8", 16, 32)
    r = integers(rng, "i32", 70, 16)
    product = a.astype(np.int32) @ b.astype(np.int32).T
    x = r + product
    for _ in range(60):
        x = step(x, product)
    check(kernel(with_epilogue(steps, 60)), {"a": a, "b": b, "r": r, "f": 1}, {"c": x})


def test_an_epilogue_of_16000_ops(tool):
    tool.environment["TILEWRIGHT_PTXAS"] = ""
    source = with_epilogue("%x{j} = arith.muli %x{i}, %p : {A}\n", 16000)
    code = tool.ok("compile", tool.write("k.mlir", source), "--emit", "cta", "-o", "-")
    assert code.count("arith.muli %") > 2 * 16000


def copies(count):
    lines = "".join(
        f"""%v{i} = tile.load %x[%o{i}] : tensor<128xf32>
        tile.store %y[%o{i}], %v{i} : tensor<128xf32>
        %o{i + 1} = arith.addi %o{i}, %step : index
        """
        for i in range(count)
    )
    return f"""tile.kernel @copies(%x: f32[N], out %y: f32[N]) {{
        %o0 = arith.constant 0 : index
        %step = arith.constant 128 : index
        {lines}
    }}"""


def test_a_thousand_loads_and_stores(tool):
    tool.environment["TILEWRIGHT_PTXAS"] = ""
    ptx = tool.ok("compile", tool.write("k.mlir", copies(1000)), "--emit", "ptx", "-o", "-")
    assert ptx.count("st.global") == 1000


def test_the_limit_on_accesses_is_named(tool):
    said = tool.error("compile", tool.write("k.mlir", copies(2049)), "-o", "k.twm")
    assert "it has 4098 loads and stores, and the limit is 4096" in said
