"""The three kernels of a GEMM, an RMSNorm, a GEMM and an activation."""

import numpy as np
import pytest
from fused import ACTIVATIONS, RMS_FINAL_REDUCE, gemm_norm_act, gemm_sq_reduce
from gemms import schedule
from layouts import LAYOUTS
from values import integers, rounded, wide, within

SHAPES = [(128, 256, 64), (1, 2, 1), (131, 262, 133), (70, 72, 0), (0, 64, 64), (64, 0, 64)]


@pytest.mark.parametrize("batches", [0, 1, 3])
@pytest.mark.parametrize("case", [gemm_sq_reduce, gemm_norm_act])
def test_shapes(check, rng, case, batches):
    for shape in SHAPES:
        check(*case(rng, *shape, batches=batches), sms=4)


@pytest.mark.parametrize(
    "defines",
    [
        {"HAS_C": "false"},
        {"HAS_ROWVEC": "false"},
        {"HAS_C": "false", "HAS_ROWVEC": "false"},
        {"HAS_PREMULT": "true"},
        {"BN": 64},
        {"BN": 192},
        {"BN": 256},
        {"element": "f16"},
        {"element": "f8E4M3FN"},
        {"element": "f8E5M2", "FAST": "true"},
        {"OUT": "f32"},
        {"layout.a": "column_major", "layout.b": "column_major"},
        {"layout.c": "column_major", "layout.d": "column_major"},
        {"BN": 192} | schedule(pingpong="true", cluster="1,2,1"),
        {"BN": 192} | schedule(pingpong="true", cluster="1,2,1", dynamic="true"),
        schedule(persistent="false"),
        schedule(chunk=16),
        # Warps share each row: the dot is swapped, or divided by columns.
        {"BM": 88, "BN": 256},
        {"BM": 104},
        {"BM": 64, "BN": 256} | schedule(warpgroups=2),
    ],
    ids=str,
)
def test_sq_reduce_setting(check, rng, defines):
    check(*gemm_sq_reduce(rng, 300, 400, 144, batches=2, **defines), sms=4, runs=5)
    for layout in ["aligned", "dense", "swapped"]:
        check(*gemm_sq_reduce(rng, 131, 259, 77, batches=2, **defines), layouts={"*": layout})


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "aligned"])
def test_sq_reduce_layout(check, rng, layout):
    case = gemm_sq_reduce(rng, 131, 259, 77, batches=2)
    for tensor in ["a", "b", "c", "rowvec", "d", "partials"]:
        check(*case, layouts={tensor: layout})


@pytest.mark.parametrize("element", ["f32", "bf16", "f16"])
def test_final_reduce(check, rng, element):
    defines = {} if element == "f32" else {"T": element}
    for m, p, layout in [
        *((m, p, "dense") for m, p in [(0, 4), (5, 0), (1, 1), (37, 33), (300, 128)]),
        *((37, 70, layout) for layout in ["aligned", "swapped", "backwards"]),
    ]:
        x = abs(integers(rng, element, m, p, limit=200))
        # The scale is a power of two and eps is whole, so only rsqrt rounds: by up to 4.5 ulp.
        rstd = (wide(x).sum(1) / 64 + 3) ** -0.5
        inputs = {"x": x, "scale": 1 / 64, "eps": 3.0}
        expected = {"rstd": within(rstd, rstd * 4.5 * 2.0**-23, "f32")}
        check(RMS_FINAL_REDUCE, inputs, expected, defines, layouts={"*": layout})


def test_final_reduce_without_the_root(check, rng):
    x = integers(rng, "f32", 37, 70, limit=1000)
    x[3, 69], x[20, 0] = np.nan, np.inf
    expected = {"rstd": rounded(wide(x).sum(1), "f32")}
    check(RMS_FINAL_REDUCE, {"x": x, "scale": 1.0, "eps": 0.0}, expected, {"RSQRT": "false"})


@pytest.mark.parametrize(
    "defines",
    [
        *({"ACT": name} for name in ACTIVATIONS if name != "none"),
        {"HAS_RSTD": "false"},
        {"HAS_C": "true"},
        {"ACT": "relu_sq", "HAS_PREACT": "true", "element": "f16"},
        {"ACT": "swiglu", "HAS_C": "true", "HAS_PREACT": "true"},
        {"ACT": "geglu", "POST": "f32"},
        {"ACT": "swiglu_oai", "OUT": "f32", "element": "f8E4M3FN"},
        {"ACT": "swiglu", "POST": "f8E4M3FN"},
        {"ACT": "swiglu", "BN": 256},
        {"ACT": "glu", "BN": 40, "layout.b": "row_major"},
    ],
    ids=str,
)
def test_norm_act_setting(check, rng, defines):
    check(*gemm_norm_act(rng, 300, 400, 144, batches=2, **defines), sms=4, runs=5)
    for layout in ["aligned", "dense", "swapped"]:
        check(*gemm_norm_act(rng, 131, 262, 77, batches=2, **defines), layouts={"*": layout})
