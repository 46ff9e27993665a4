"""A product that is stored straight from registers, after lanes have traded parts of it."""

import pytest
from values import DTYPES, int8s, matmul

# The second store has to follow the first, so no target hands either to TMA.
SOURCE = """
#BM = 64
#BN = 64
!Acc = !tile.of<i32, #BM, #BN>
!Out = !tile.of<!T, #BM, #BN>

tile.kernel @twice(%a: i8[M, K], %b: i8[K, N] column_major, out %c: !T[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
    %acc = tile.matmul %a[%m, *], %b[*, %n] step 64 : !Acc
    %zeros = arith.constant dense<0> : !Acc
    %first = NARROW %zeros : !Acc to !Out
    tile.store %c[%m, %n], %first : !Out
    %second = NARROW %acc : !Acc to !Out
    tile.store %c[%m, %n], %second : !Out
  }
}
"""


@pytest.mark.parametrize("order", ["row_major", "column_major"])
@pytest.mark.parametrize(("bm", "bn"), [(128, 64), (64, 48), (64, 24), (32, 64)])
@pytest.mark.parametrize("element", ["i1", "i8", "i16", "i64"])
def test_each_element_lands_in_its_place(check, kernel_file, rng, element, bm, bn, order):
    a, b = int8s(rng, 176, 80), int8s(rng, 80, 112)
    exact = matmul(a, b).astype("int64")
    c = (exact & 1 if element == "i1" else exact).astype(DTYPES[element])
    text = SOURCE.replace("NARROW", "arith.extsi" if element == "i64" else "arith.trunci")
    defines = {"BM": bm, "BN": bn, "layout.c": order}
    check(kernel_file(text, T=element), {"a": a, "b": b}, {"c": c}, defines, sms=2)
