"""Programs with no dot."""

import numpy as np
import pytest
from small_kernels import program
from values import integers

LAYOUTS = ["aligned", "dense", "swapped", "off_by_one", "backwards"]


@pytest.mark.parametrize("tile", [1, 37, 256, 1000])
def test_one_axis(check, each_way, rng, tile):
    for n, layout in [(0, "aligned"), (4096, "aligned"), (2501, "aligned"), (2501, "strided")]:
        x, y = rng.normal(size=(2, n)).astype(np.float32)
        case = each_way("add_1d"), {"x": x, "y": y}, {"z": x + y}, {"BN": tile}
        check(*case, layouts={"*": layout}, sms=3)


@pytest.mark.parametrize(("bm", "bn"), [(64, 128), (3, 5), (33, 24), (1, 520)])
def test_two_axes(check, each_way, rng, bm, bn):
    for shape in [(144, 272), (131, 259)]:
        x, y = rng.normal(size=(2, *shape)).astype(np.float16)
        case = each_way("add_2d"), {"x": x, "y": y}, {"y": x + y}, {"BM": bm, "BN": bn}
        for layout in LAYOUTS:
            check(*case, layouts={"*": layout}, sms=3)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_transpose(check, each_way, rng, layout):
    for shape in [(144, 272), (131, 259)]:
        x = integers(rng, "f16", *shape, limit=1000)
        check(each_way("transpose"), {"x": x}, {"y": x.T}, layouts={"x": layout}, sms=3)


@pytest.mark.parametrize("rows", [0, 1, 50])
def test_no_grid(check, rng, rows):
    x = integers(rng, "i32", rows, 100, limit=1000)
    for layout in LAYOUTS:
        check(program("no_grid"), {"x": x}, {"x": x.cumsum(0, np.int32)}, layouts={"x": layout})
