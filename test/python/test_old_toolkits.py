"""The shipped kernels load with no ptxas, and on a driver that refuses newer PTX."""

import pytest
from locations import SHIPPED
from tool import GEMM

LAUNCH = """
def size_of(each):
    if isinstance(each, list):
        a, b = map(size_of, each[1:])
        return {"ceildiv": -(-a // b), "floordiv": a // b, "mul": a * b}[each[0]]
    return each if isinstance(each, int) else 2 if each in "BGL" else 256

def launch(path, **settings):
    kernel, args = tilewright.load(path, **settings), []
    for formal in kernel._manifest["arguments"]:
        if "shape" not in formal:
            args.append(1)
            continue
        array = np.zeros([*map(size_of, formal["shape"])], tilewright._native.TYPES[formal["type"]])
        args.append(array.swapaxes(-1, -2) if formal["column_major"] else array)
    kernel(*(OnGpu(each) if isinstance(each, np.ndarray) else each for each in args))
import ml_dtypes
"""


@pytest.mark.parametrize("kernel", SHIPPED, ids=lambda kernel: kernel.stem)
def test_each_kernel_launches_on_the_oldest_driver(on_fake_gpu, kernel):
    script = f"{LAUNCH}\nlaunch({str(kernel)!r})\nassert len(log('entry')) == 1"
    on_fake_gpu(script, TILEWRIGHT_PTXAS="", FAKE_NEWEST_PTX=80)


@pytest.mark.parametrize(("newest", "splits"), [(82, False), (84, False), (86, True)])
def test_a_few_rows_take_what_the_driver_can(tool, newest, splits):
    tool.use_fake_driver()
    tool.environment["TILEWRIGHT_PTXAS"] = ""
    tool.environment["FAKE_NEWEST_PTX"] = str(newest)
    said = tool.ok("run", GEMM, "--random", "M=8,N=256,K=16384", "--explain", "--out", "out")
    assert "schedule.split=" in said and ("is passed over" not in said) == splits
