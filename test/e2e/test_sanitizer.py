"""compute-sanitizer finds no stray access in a shipped kernel. Select with `-m sanitizer`."""

import subprocess

import pytest
from command import cuda_tool, define_flags
from fitting_inputs import fitting_inputs
from fused import GEMM_NORM_ACT, GEMM_SQ_REDUCE
from gemms import GEMM, schedule
from locations import SHIPPED, TILEWRIGHT
from tool import random_sizes

pytestmark = [pytest.mark.gpu, pytest.mark.sanitizer]

# No size is a whole number of tiles. Rows of the first are multiples of 16 bytes, as TMA needs.
SIZES = {
    "aligned": {"L": 2, "H": 3, "G": 9, "M": 200, "N": 272, "K": 208, "P": 40},
    "unaligned": {"L": 2, "H": 3, "G": 9, "M": 131, "N": 262, "K": 133, "P": 37},
}
CASES = [
    *((kernel, {}) for kernel in SHIPPED if kernel.parent.name == "kernels"),
    (GEMM, {"T": "f8E4M3FN"} | schedule(dynamic="true", cluster="2,1")),
    (GEMM_SQ_REDUCE, {"BN": 192, "HAS_PREMULT": "true"}),
    (GEMM_NORM_ACT, {"ACT": "swiglu", "HAS_C": "true", "HAS_PREACT": "true"}),
]


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize(
    ("kernel", "defines"), CASES, ids=lambda value: getattr(value, "stem", str(value))
)
def test_memcheck(tmp_path, kernel, defines, sizes):
    sanitizer = cuda_tool("compute-sanitizer")
    if not sanitizer:
        pytest.skip("compute-sanitizer is not installed")
    command = [sanitizer, "--tool", "memcheck", "--error-exitcode", "2", TILEWRIGHT, "run", kernel]
    sizes, given = fitting_inputs(kernel, SIZES[sizes], tmp_path)
    command += [
        *define_flags(defines),
        *given,
        "--device",
        "cuda",
        "--random",
        random_sizes(kernel, sizes),
    ]
    command += ["--out", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    log = done.stdout + done.stderr
    assert done.returncode == 0 and "ERROR SUMMARY: 0 errors" in log, log
