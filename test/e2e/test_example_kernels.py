"""The examples that are not GEMMs."""

import itertools
import re

import ml_dtypes
import numpy as np
import pytest
from device_view import DeviceView
from example_kernels import (
    add,
    add_of,
    attention,
    rms_norm,
    rms_norm_of,
    softmax,
    softmax_of,
)
from layouts import LAYOUTS
from values import DTYPES, rounded

each_type = pytest.mark.parametrize("element", ["bf16", "f16", "f32"])
each_other_layout = pytest.mark.parametrize("layout", [k for k in LAYOUTS if k != "aligned"])
each_mask = pytest.mark.parametrize("causal", [False, True], ids=["full", "causal"])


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
                arguments[name] = DeviceView(array, memory[name].data_ptr())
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
