"""The shipped kernels load with no ptxas, and on a driver that refuses newer PTX."""

import pytest
from locations import FAKE_DRIVER, SHIPPED
from tool import GEMM

LAUNCH = """
def size_of(each):
    if isinstance(each, list):
        assert each[0] == "ceildiv"
        return -(-size_of(each[1]) // each[2])
    return each if isinstance(each, int) else 2 if each in "BGL" else 256

def launch(path, **settings):
    kernel, args = tilewright.load(path, **settings), []
    for formal in kernel._manifest["arguments"]:
        if formal.get("out") or "shape" not in formal:
            args.append(None if "shape" in formal else 1)
            continue
        array = np.zeros([*map(size_of, formal["shape"])], tilewright._native.TYPES[formal["type"]])
        args.append(array.swapaxes(-1, -2) if formal["column_major"] else array)
    # A call on the host's arrays would run the interpreter, so this only makes the outputs.
    made = kernel._begin(tuple(args), {}, None, None)._args
    kernel(*(OnGpu(each) if isinstance(each, np.ndarray) else each for each in made))
import ml_dtypes
"""


@pytest.mark.parametrize("kernel", SHIPPED, ids=lambda kernel: kernel.stem)
def test_each_kernel_launches_on_the_oldest_driver(on_fake_gpu, kernel):
    script = f"{LAUNCH}\nlaunch({str(kernel)!r})\nassert len(log('entry')) == 1"
    on_fake_gpu(script, TILEWRIGHT_PTXAS="", FAKE_NEWEST_PTX=80)


@pytest.mark.parametrize(("newest", "splits"), [(82, False), (84, False), (86, True)])
def test_a_few_rows_take_what_the_driver_can(tool, newest, splits):
    tool.environment |= {"LD_LIBRARY_PATH": str(FAKE_DRIVER), "TILEWRIGHT_PTXAS": ""}
    tool.environment["FAKE_NEWEST_PTX"] = str(newest)
    said = tool.ok("run", GEMM, "--random", "M=8,N=256,K=16384", "--explain", "--out", "out")
    assert "schedule.split=" in said and ("is passed over" not in said) == splits
