"""The int8 quantisers and `tile.quantize`, bit for bit against their formulas."""

import subprocess

import ml_dtypes
import numpy as np
import pytest
from layouts import LAYOUTS
from locations import OPT
from quantizers import (
    BY_LINE,
    EACH,
    GLOBAL,
    QUANTIZE_TRANSPOSE,
    absmax,
    dequantize,
    lines,
    one_scale,
    quantized,
    to_int8,
)
from values import DTYPES, f32, int8s, quietly, rounded

each_type = pytest.mark.parametrize("element", ["f16", "bf16", "f32"])
each_narrow_type = pytest.mark.parametrize("element", ["f16", "bf16"])

# A line is what shares an absmax: a row, or a column for quantize_transpose. Shapes count lines and
# their length. Both end in a partial tile, and are long enough for each block of a split to take
# several. The first is in whole 16-byte units, as the fast variants need, and the second is not.
WHOLE, RAGGED = (80, 8720), (67, 8707)


def edges(element):
    """Magnitudes at the ends of the type's range, and where the arithmetic changes its course."""
    info = ml_dtypes.finfo(DTYPES[element])
    least, normal, most = map(float, (info.smallest_subnormal, info.smallest_normal, info.max))
    ends = [least, 3 * least, 100 * least, normal - least, normal, most / 3, most / 2, most]
    # Where absmax leaves f16's range, and where bf16 is rescaled before its reciprocal is taken.
    inner = [2.0**-25, 3 * 2.0**-26, 65504, 65519, 65520, 1e5]
    inner += [2.0**power * near for power in (-90, 90) for near in (1 - 2**-8, 1, 1 + 2**-7)]
    return [*ends, *(size for size in inner if least <= size <= most)]


def lines_up_to(rng, element, tops, length):
    """Lines whose largest magnitudes are `tops`."""
    unit = rng.uniform(-1, 1, (len(tops), length))
    unit[np.arange(len(tops)), rng.integers(length, size=len(tops))] = rng.choice(
        [-1, 1], len(tops)
    )
    return rounded(unit * np.array(tops)[:, None], element)


@each_type
@pytest.mark.parametrize("case", EACH)
def test_shapes(check, rng, case, element):
    for shape in [WHOLE, RAGGED, (128, 1024), (16, 16), (1, 1), (1, 1040), (1040, 1), (1040, 48)]:
        check(*case(lines(rng, element, *shape), element))


@pytest.mark.parametrize("shape", [(0, 48), (48, 0), (0, 0)], ids=str)
@pytest.mark.parametrize("case", EACH)
def test_empty(check, rng, case, shape):
    """A line of no elements still gets an absmax, of zero."""
    check(*case(lines(rng, "f16", *shape), "f16"))


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "aligned"])
@pytest.mark.parametrize("case", EACH)
def test_layout(check, rng, case, layout):
    for element in ["f16", "bf16", "f32"]:
        check(*case(lines(rng, element, 67, 1101), element), layouts={"*": layout})
    kernel, inputs, expected, defines = case(lines(rng, "f16", 80, 1104), "f16")
    for tensor in inputs | expected:
        check(kernel, inputs, expected, defines, layouts={tensor: layout})


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"])
@pytest.mark.parametrize("case", EACH)
def test_sm_budget(check, rng, case):
    """From less than one cluster to a few, each of which takes several lines in turn."""
    for shape in [(336, 4624), (331, 4611)]:
        arguments = case(lines(rng, "f16", *shape), "f16")
        for sms in [1, 3, 8, 17]:
            check(*arguments, sms=sms, runs=3)


@each_type
@pytest.mark.parametrize("case", BY_LINE)
def test_zero_nan_and_infinite_lines(check, rng, case, element):
    nan, inf = np.nan, np.inf
    oddities = [[nan], [-nan], [inf], [-inf], [inf, -inf], [nan, inf], [inf, nan], [-inf, nan]]
    for count, length in [WHOLE, RAGGED]:
        x = lines(rng, element, count, length)
        x[0], x[2], x[4], x[6] = 0.0, -0.0, nan, inf
        # Every other line stays ordinary. Two oddities meet in one tile, or in different blocks.
        line = 8
        for places in [(0, 1), (length - 1, 0), (length // 3, length // 2)]:
            for values in oddities:
                x[line, list(places[: len(values)])] = values
                line += 2
        kernel, inputs, expected, defines = case(x, element)
        assert not expected["q"][:line:2].any() and expected["q"][1::2].any(axis=1).all()
        tops = [0, 0, nan, inf, *[nan, nan, inf, inf, inf, nan, nan, nan] * 3]
        np.testing.assert_array_equal(expected["absmax"].low[:line:2], tops)
        check(kernel, inputs, expected, defines)


@each_type
@pytest.mark.parametrize("case", BY_LINE)
def test_denormal_and_huge_lines(check, rng, case, element):
    """q comes from the true absmax, even where the f16 that is stored is zero or infinite."""
    x = lines_up_to(rng, element, np.resize(edges(element), 32), 1040)
    kernel, inputs, expected, defines = case(x, element)
    assert (np.abs(expected["q"]).max(axis=1) == 127).all()
    stored = expected["absmax"].low
    assert element == "f16" or (np.isinf(stored).any() and (stored == 0).any())
    for layout in ["aligned", "odd_rows"]:
        check(kernel, inputs, expected, defines, layouts={"*": layout})


@each_type
@pytest.mark.parametrize("case", BY_LINE)
def test_ties(check, case, element):
    """Row s holds each whole number from -s to s. Half of s is a tie, as is any odd one of 254."""
    tops, numbers = np.arange(256)[:, None], np.arange(-256, 256)
    x = rounded(np.where(np.abs(numbers) <= tops, numbers, 0), element)
    kernel, inputs, expected, defines = case(x, element)
    assert expected["q"][30, [256 - 15, 256 + 15]].tolist() == [-64, 64]
    assert expected["q"][254, [256 + 1, 256 + 3, 256 + 5]].tolist() == [0, 2, 2]
    check(kernel, inputs, expected, defines)


@pytest.mark.parametrize("case", BY_LINE)
def test_absmax_is_found_all_along_a_line(check, rng, case):
    count, length = 272, WHOLE[1]
    x = rounded(rng.uniform(-1, 1, (count, length)), "f16")
    x[np.arange(count), np.linspace(0, length - 1, count).astype(int)] = -3
    check(*case(x, "f16"))


@each_type
@pytest.mark.parametrize("case", GLOBAL)
def test_one_scale_for_zeros_nan_and_infinity(check, rng, case, element):
    for zero in [0.0, -0.0]:
        check(*case(rounded(np.full((48, 1040), zero), element), element))
    nan, inf = np.nan, np.inf
    for first, last in [(nan, 1), (1, -nan), (-inf, 1), (1, inf), (nan, inf), (-inf, nan)]:
        x = lines(rng, element, 48, 1040)
        x[0, 0], x[-1, -1] = first, last
        check(*case(x, element))


@each_type
@pytest.mark.parametrize("case", [absmax, one_scale])
def test_one_denormal_or_huge_scale(check, rng, case, element):
    """A reciprocal that overflows is not used. With a denormal one q can pass 127: it clamps."""
    for top in edges(element):
        check(*case(lines_up_to(rng, element, [top] * 16, 144), element))


@each_type
def test_absmax_only_rises(check, rng, element):
    for start in [0.5, 1024, np.inf, np.nan]:
        check(*absmax(lines(rng, element, 48, 1040), element, start))


@each_type
def test_one_scale_rounds_ties_to_even_and_clamps(check, element):
    x = rounded(np.arange(-256, 256).reshape(16, 32), element)
    kernel, inputs, expected, defines = one_scale(x, element, top=128)
    assert expected["q"].flat[[0, 256 - 64, 256 + 64, 511]].tolist() == [-128, -64, 64, 127]
    check(kernel, inputs, expected, defines)


@each_type
def test_dequantize_every_byte(check, rng, element):
    tops = [0, np.inf, np.nan, 127, *edges(element), *2 ** rng.uniform(-20, 15, 1000)]
    q = np.tile(np.arange(-128, 128).astype(np.int8), (len(tops), 1))
    check(*dequantize(q, rounded(tops, element), element))
    check(*dequantize(int8s(rng, len(tops), 37), rounded(tops, element), element))


# For 16-bit types, the GPU multiplies by a reciprocal and corrects once instead of dividing. Only
# trying every pair shows that the two agree.

PAIRS = """
!X = tensor<4x1024x{T}>
!Top = tensor<4x{T}>
!Q = tensor<4x1024xi8>

tile.kernel @pairs(%x: {T}[M, N], %absmax: {T}[M], out %q: i8[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (4, 1024) {
    %t = tile.load %x[%m, %n] : !X
    %top = tile.load %absmax[%m] : !Top
    %bytes = tile.quantize %t by rows %top : !X, !Top to !Q
    tile.store %q[%m, %n], %bytes : !Q
  }
}
"""


@pytest.fixture
def pairs(tmp_path, element):
    kernel = tmp_path / "pairs.mlir"
    kernel.write_text(PAIRS.replace("{T}", element))
    return kernel


@quietly
def sample_of_pairs(rng, element):
    """Random bits seldom meet a tie, so each absmax also gets the values nearest to its ties."""

    def any_bits(*shape):
        return rng.integers(2**16, size=shape, dtype=np.uint16).view(DTYPES[element])

    sizes = np.array([0, 1, np.inf, np.nan, *edges(element)])
    special = rounded(np.concatenate([sizes, -sizes]), element)
    # Against a multiple of 127, many values are exact ties.
    multiples = rounded(127 * rng.integers(1, 17, 256) * 2.0 ** rng.integers(-24, 5, 256), element)
    top = np.concatenate([special, multiples, any_bits(1024)])
    ties = rounded(f32(top)[:, None] * (np.arange(-129, 129) + 0.5) / 127, element)
    x = np.hstack([np.tile(special, (len(top), 1)), ties, any_bits(len(top), 256)])
    q = quantized(x, top[:, None])

    uncorrected = to_int8(127 * (f32(x) * (1 / f32(top))[:, None]))
    ordinary = (np.abs(f32(top)) > 2**-10) & (np.abs(f32(top)) < 2**10)
    assert (uncorrected != q)[ordinary].any(), "the sample must need the correction"
    return {"x": x, "absmax": top}, {"q": q}


@each_narrow_type
def test_sample_of_pairs(check, rng, pairs, element):
    check(pairs, *sample_of_pairs(rng, element))


@each_narrow_type
@pytest.mark.parametrize("device", ["cpu"])
def test_sample_of_pairs_by_the_lowered_arithmetic(check, rng, pairs, element):
    lowered = pairs.with_name("lowered.mlir")
    subprocess.run([OPT, "--tile-expand", pairs, "-o", lowered], check=True)
    assert "tile.quantize" not in lowered.read_text()
    check(lowered, *sample_of_pairs(rng, element))


def every_value(torch, element):
    bits = torch.from_numpy(np.arange(2**16).astype(np.uint16).view(np.int16)).cuda()
    return bits.view({"f16": torch.float16, "bf16": torch.bfloat16}[element])


def assert_quantized(torch, q, x, top):
    """Row i of q is row i of x over top[i]. All are on the GPU, and too large for NumPy."""
    # Both are tensors on the GPU: PyTorch would multiply by the reciprocal of a scalar.
    quotient = x.float() / top.float()[:, None]
    quotient.nan_to_num_(nan=0.0, posinf=0.0, neginf=0.0)
    right = quotient.mul_(127).round_().clamp_(-128, 127).to(torch.int8)
    # NumPy vouches for PyTorch on one row, and for f16 that row has exact ties.
    row = 0x3F0
    by_numpy = quantized(x[row].float().cpu().numpy(), top[row : row + 1].float().cpu().numpy())
    assert np.array_equal(right[row].cpu().numpy(), by_numpy)

    wrong = (q != right).nonzero()
    examples = [
        f"{x[i, j].item()} of {top[i].item()} is {q[i, j].item()}, not {right[i, j].item()}"
        for i, j in wrong[:5].tolist()
    ]
    assert not examples, f"{len(wrong)} pairs of this chunk are wrong: {examples}"


CHUNK = 1024
MARKER = -91


@pytest.mark.gpu
@each_narrow_type
def test_every_pair(gpu, torch, pairs, element):
    values = every_value(torch, element)
    x = values.repeat(CHUNK, 1)
    for top in values.split(CHUNK):
        q = torch.full((CHUNK, len(values)), MARKER, dtype=torch.int8, device="cuda")
        gpu.call(pairs, {}, x, top, q)
        assert_quantized(torch, q, x, top)


@pytest.mark.gpu
def test_every_finite_f16_column(gpu, torch):
    """One column for each absmax holds every value of no greater magnitude, and else zeros."""
    values = every_value(torch, "f16")
    finite = values[values.isfinite()][:, None]
    for top in values[:0x7C00].split(CHUNK):
        x = torch.where(finite.abs() <= top, finite, torch.zeros_like(finite)).contiguous()
        q = torch.full((CHUNK, len(finite)), MARKER, dtype=torch.int8, device="cuda")
        found = torch.full_like(top, torch.nan)
        gpu.call(QUANTIZE_TRANSPOSE, {"T": "f16"}, x, q, found)
        assert torch.equal(found, top)
        assert_quantized(torch, q, x.T, top)
