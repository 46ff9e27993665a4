"""The examples that are not GEMMs, against NumPy in f64.

Each tolerance adds up the worst case of every rounding before the last. `within` does the last.
"""

import itertools
import re

import ml_dtypes
import numpy as np
import pytest
from layouts import LAYOUTS
from locations import ROOT
from tilewright_ctypes import View
from values import DTYPES, equal, integers, rounded, wide, within

ADD = ROOT / "examples" / "add.mlir"
RMS_NORM = ROOT / "examples" / "rms_norm.mlir"
SOFTMAX = ROOT / "examples" / "softmax.mlir"
ATTENTION = ROOT / "examples" / "attention.mlir"

each_type = pytest.mark.parametrize("element", ["bf16", "f16", "f32"])
each_other_layout = pytest.mark.parametrize("layout", [k for k in LAYOUTS if k != "aligned"])
each_mask = pytest.mark.parametrize("causal", [False, True], ids=["full", "causal"])

#: The relative error of one rounding to f32.
U = 2.0**-24
#: rsqrt and exp2 are within 4 ulp of the rounded result, and an ulp is at most 2 U.
APPROXIMATE = 9 * U

quietly = np.errstate(all="ignore")


# These give the first arguments of `check`.


@quietly
def add_of(x, y, element):
    z = equal(rounded(wide(x) + wide(y), element), signed_zeros=True)
    return ADD, {"x": x, "y": y}, {"z": z}, {"T": element}


def add(rng, n, element):
    return add_of(*rounded(rng.normal(size=(2, n)), element), element)


@quietly
def rms_norm_of(x, weight, eps, element, **defines):
    """The squares of a row must sum exactly in f32."""
    mean = (wide(x) ** 2).sum(axis=1, keepdims=True) / x.shape[1]
    y = wide(x) / np.sqrt(mean + float(np.float32(eps))) * wide(weight)
    # A division and an addition come before rsqrt, and two products after it.
    expected = {"y": within(y, (APPROXIMATE + 4 * U) * np.abs(y), element)}
    return RMS_NORM, {"x": x, "weight": weight, "eps": eps}, expected, {"T": element, **defines}


def rms_norm(rng, m, n, element="bf16", **defines):
    """A row is whole numbers times a power of two. In the smallest rows, eps outweighs the mean."""
    assert n * 20**2 < 2**24
    x = wide(integers(rng, element, m, n, limit=20)) * 2.0 ** rng.integers(-14, 7, (m, 1))
    weight = rounded(rng.normal(size=n), element)
    return rms_norm_of(rounded(x, element), weight, 1e-5, element, **defines)


@quietly
def softmax_of(x, element, **defines):
    gap = wide(x) - wide(x).max(axis=1, keepdims=True, initial=-np.inf)
    y = np.exp(gap) / np.exp(gap).sum(axis=1, keepdims=True)
    counts = np.isfinite(gap)
    # The gap, log2(e) and their product are each rounded, and that error is in the exponent.
    of_term = np.where(counts, APPROXIMATE - 3 * U * gap, 0)
    of_sum = (y * of_term).sum(axis=1, keepdims=True) + x.shape[1] * U
    # Then come a reciprocal and a product. exp2 may give zero for a denormal.
    error = y * (of_term + of_sum + 2 * U) + counts * 2.0**-126
    return SOFTMAX, {"x": x}, {"y": within(y, error, element)}, {"T": element, **defines}


def softmax(rng, m, n, element="bf16", **defines):
    """Rows lie far from zero, where exp overflows and a zero past the end would take it all."""
    x = rng.normal(0, 3, (m, n)) + np.resize([-100, 0, 100], (m, 1))
    return softmax_of(rounded(x, element), element, **defines)


@quietly
def attention_of(q, k, v, causal, element):
    """The products of q and k must sum exactly in f32."""
    (_, m, d), n = q.shape, k.shape[1]
    scores = wide(q) @ wide(k).swapaxes(1, 2) / np.sqrt(d)
    seen = np.tri(m, n, dtype=bool) if causal else np.ones((m, n), bool)
    masked = np.where(seen, scores, -np.inf)
    weights = np.exp(masked - masked.max(axis=2, keepdims=True, initial=-np.inf))
    p = weights / weights.sum(axis=2, keepdims=True)

    # A weight's exponent has three roundings in its factor, and two of a gap that may be twice the
    # largest score. It passes through exp2 and a product once for each tile, of 16 keys or more.
    largest = np.abs(scores).max(axis=2, keepdims=True, initial=0)
    of_weight = 7 * U * largest + (APPROXIMATE + U) * (n / 16 + 2)
    # Weights are summed above and below the line, and the tensor cores truncate as they add.
    in_f32 = 2 * of_weight + (3 * n + 2) * U
    # What counts most is that each weight is rounded to T, which may be to a denormal.
    info = ml_dtypes.finfo(DTYPES[element])
    of_p = (float(info.eps) / 2 + in_f32) * p + seen * max(
        float(info.smallest_subnormal), 2.0**-126
    )
    o = within(p @ wide(v), of_p @ np.abs(wide(v)), element)
    defines = {"T": element, "D": d, "CAUSAL": str(causal).lower()}
    return ATTENTION, {"q": q, "k": k, "v": v}, {"o": o}, defines


def attention(rng, h, m, n, causal, d=128, element="bf16", sharpness=1):
    q, k = (wide(integers(rng, element, h, length, d)) / 2 for length in (m, n))
    # For some queries every score is far below zero, so a key past the end would take it all.
    k[..., 0] = 64
    # For some, scores climb from key to key: each tile rescales, and a hidden key would weigh most.
    k[..., 1] = np.arange(n) // 8
    v = rng.normal(size=(h, n, d))
    return attention_of(*(rounded(x, element) for x in (q * sharpness, k, v)), causal, element)


@each_type
def test_add(check, rng, element):
    for n in [0, 1, 8, 1023, 4096, 4097, 20_008]:
        check(*add(rng, n, element))
    check(*add(rng, 50_008, element), sms=2, runs=3)


@each_type
def test_add_at_the_ends_of_the_range(check, element):
    info = ml_dtypes.finfo(DTYPES[element])
    sizes = [0, info.smallest_subnormal, info.smallest_normal, info.eps / 2, 1, info.max, np.inf]
    values = [sign * float(size) for size in [*sizes, np.nan] for sign in (1, -1)]
    x, y = (rounded(side, element).ravel() for side in np.meshgrid(values, values))
    check(*add_of(x, y, element))


@pytest.mark.parametrize("layout", ["off_by_one", "strided", "backwards"])
def test_add_layout(check, rng, layout):
    for tensor in ["x", "y", "z", "*"]:
        check(*add(rng, 5000, "f32"), layouts={tensor: layout})


BY_ROW = [rms_norm, softmax]


@each_type
@pytest.mark.parametrize("case", BY_ROW)
def test_rows_about_a_tile_long(check, rng, case, element):
    for n in [1, 8, 1016, 1023, 1024, 1025, 1032, 2048, 3333]:
        check(*case(rng, 7, n, element, BN=1024))


@pytest.mark.parametrize("defines", [{}, {"BN": 16384}], ids=str)
@pytest.mark.parametrize("case", BY_ROW)
def test_long_rows(check, rng, case, defines):
    for n in [1000, 4096, 4097, 16384, 16392, 33_001]:
        check(*case(rng, 5, n, **defines))


@pytest.mark.parametrize("shape", [(0, 64), (5, 0), (0, 0), (1, 64)], ids=str)
@pytest.mark.parametrize("case", BY_ROW)
def test_one_row_or_nothing(check, rng, case, shape):
    check(*case(rng, *shape))


@pytest.mark.parametrize("case", BY_ROW)
def test_many_rows_for_each_block(check, rng, case):
    for n in [1024, 2504, 2501]:
        check(*case(rng, 150, n, BN=1024), sms=3, runs=10)


@each_other_layout
@pytest.mark.parametrize("case", BY_ROW)
def test_row_layout(check, rng, case, layout):
    check(*case(rng, 7, 2501, BN=1024), layouts={"*": layout})
    kernel, inputs, expected, defines = case(rng, 7, 2504, BN=1024)
    for tensor in sorted({*inputs, *expected} - {"eps"}):
        check(kernel, inputs, expected, defines, layouts={tensor: layout})


@each_type
def test_rms_norm_of_zeros_and_nan(check, rng, element):
    _, inputs, _, _ = rms_norm(rng, 7, 2504, element)
    x, weight = inputs["x"], inputs["weight"]
    x[1], x[3, 0], x[5, -1] = 0, np.nan, np.nan
    # With no eps, the row of zeros is 0 / 0.
    for eps in [1e-5, 0.0, 4.0]:
        check(*rms_norm_of(x, weight, eps, element, BN=1024))


@each_type
def test_softmax_of_minus_infinity(check, rng, element):
    """It gives exactly zero, even where it fills a tile. A row of nothing else is NaN."""
    for n in [1000, 2504, 2501]:
        x = rng.normal(size=(8, n))
        x[0, ::2] = x[1, : min(n - 1, 1024)] = x[2, 1:] = x[3, :-1] = x[4, 1024:2048] = -np.inf
        x[6] = -np.inf
        check(*softmax_of(rounded(x, element), element, BN=1024))


@each_type
def test_softmax_finds_the_top_anywhere(check, rng, element):
    """exp overflows if the top is missed. NaN or infinity spoils its row and no other."""
    places = [0, 1023, 1024, 2047, 2048, 2503]
    cases = list(itertools.product(places, [200, np.nan, 60_000, np.inf]))
    x = rng.normal(size=(len(cases), 2504))
    for row, (place, value) in enumerate(cases):
        x[row, place] = value
    check(*softmax_of(rounded(x, element), element, BN=1024))


def cases_in_place(rng):
    yield from (add(rng, n, "bf16") for n in [50_008, 50_001])
    yield from (case(rng, 150, n, BN=1024) for case in BY_ROW for n in [1000, 2504, 2501])


@pytest.mark.parametrize("device", ["cpu"])
def test_in_place_in_the_interpreter(check, rng, tmp_path):
    """The command cannot pass a tensor twice, so a copy of the kernel stores to x."""
    for kernel, inputs, expected, defines in cases_in_place(rng):
        ((name, result),) = expected.items()
        text = re.sub(rf",\s*out %{name}: !T\[.*?\]", "", kernel.read_text())
        copy = tmp_path / kernel.name
        copy.write_text(re.sub(rf"%{name}\b", "%x", text))
        check(copy, inputs, {"x": result}, defines)


@pytest.mark.gpu
def test_in_place(gpu, torch, rng):
    for kernel, inputs, expected, defines in cases_in_place(rng):
        arguments, memory = dict(inputs), {}
        for name, array in inputs.items():
            if isinstance(array, np.ndarray):
                memory[name] = torch.from_numpy(array.view(np.uint8)).cuda()
                strides = [stride // array.itemsize for stride in array.strides]
                arguments[name] = View(memory[name].data_ptr(), defines["T"], array.shape, strides)
        gpu.call(kernel, defines, *arguments.values(), arguments["x"])
        (result,) = expected.values()
        fault = result.fault(kernel.stem, memory["x"].cpu().numpy().view(inputs["x"].dtype))
        assert not fault, fault


@each_mask
@pytest.mark.parametrize("element", ["bf16", "f16"])
@pytest.mark.parametrize("d", [64, 128])
def test_attention_lengths(check, rng, d, element, causal):
    equal_lengths = [(n, n) for n in [1, 127, 128, 129, 256, 300]]
    for m, n in [*equal_lengths, (1, 300), (300, 1), (129, 400), (400, 129), (300, 256)]:
        check(*attention(rng, 2, m, n, causal, d, element))


@each_mask
@pytest.mark.parametrize("shape", [(2, 130, 0), (2, 0, 130), (0, 130, 130)], ids=str)
def test_attention_with_nothing(check, rng, shape, causal):
    """With no keys, the output is exactly zero."""
    check(*attention(rng, *shape, causal))


@each_mask
@pytest.mark.parametrize("element", ["bf16", "f16"])
def test_attention_with_scores_in_the_hundreds(check, rng, element, causal):
    check(*attention(rng, 2, 300, 300, causal, element=element, sharpness=32))


@each_mask
@pytest.mark.parametrize("d", [64, 128])
def test_attention_with_many_tiles_for_each_block(check, device, rng, d, causal):
    """The keys go round their ring several times."""
    arguments = attention(rng, 3, 600, 1100, causal, d)
    for sms in [1, 2, 5, 0] if device == "cuda" else [0]:
        check(*arguments, sms=sms, runs=20)


@each_mask
@each_other_layout
def test_attention_layout(check, rng, layout, causal):
    arguments = attention(rng, 2, 131, 259, causal)
    for tensor in ["q", "k", "v", "o", "*"]:
        check(*arguments, layouts={tensor: layout}, sms=2, runs=3)
