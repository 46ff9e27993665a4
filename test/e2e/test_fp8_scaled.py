"""The scaled fp8 GEMMs, exactly, and their quantisers, bit for bit against plain PyTorch."""

import ml_dtypes
import numpy as np
import pytest
import torch as pt
from locations import ROOT
from quantizers import lines
from values import DTYPES, FP8, equal, f32, integers, matmul, quietly, rounded, wide

KERNELS = ROOT / "kernels"
E4M3, E5M2 = FP8
TORCH_TYPES = {E4M3: pt.float8_e4m3fn, E5M2: pt.float8_e5m2}


def quantize_blocks(x, rows, columns, out):
    """Gives q, and a scale for each block of `rows` x `columns`."""
    x, (m, n) = pt.from_numpy(f32(x)), x.shape
    down, across = -(-m // rows), -(-n // columns)
    whole = pt.nn.functional.pad(x, (0, across * columns - n, 0, down * rows - m))
    limit = pt.finfo(TORCH_TYPES[out]).max
    scale = whole.reshape(down, rows, across, columns).abs().amax((1, 3)) / pt.tensor([limit])
    each = scale.repeat_interleave(rows, 0).repeat_interleave(columns, 1)[:m, :n]
    q = pt.where((each > 0) & each.isfinite(), x / each, 0).clamp(-limit, limit)
    return q.to(TORCH_TYPES[out]).view(pt.uint8).numpy().view(DTYPES[out]), scale.numpy()


def quantizer(name, x, q, scale, element, out):
    expected = {"q": equal(q, signed_zeros=True), "scale": equal(scale, signed_zeros=True)}
    return KERNELS / f"fp8_quantize_{name}.mlir", {"x": x}, expected, {"T": element, "OUT": out}


# These give the first arguments of `check`.


def by_row(x, element, out=E4M3):
    q, scale = quantize_blocks(x, 1, max(x.shape[1], 1), out)
    return quantizer("rowwise", x, q, scale.max(1, initial=0), element, out)


def by_1x128(x, element, out=E4M3):
    q, scale = quantize_blocks(x, 1, 128, out)
    return quantizer("1x128", x, q, scale.T, element, out)


def by_128x128(x, element, out=E4M3):
    return quantizer("128x128", x, *quantize_blocks(x, 128, 128, out), element, out)


each_quantizer = pytest.mark.parametrize("case", [by_row, by_1x128, by_128x128])
each_type = pytest.mark.parametrize(
    ("element", "out"), [("bf16", E4M3), ("f16", E4M3), ("f32", E4M3), ("f32", E5M2)]
)


def blocks_up_to(rng, case, element, tops):
    """A column of blocks, 144 wide, whose first 128 columns have the largest magnitudes `tops`."""
    rows = 128 if case is by_128x128 else 1
    unit = rng.uniform(-1, 1, (len(tops), rows, 144))
    unit[np.arange(len(tops)), rng.integers(rows), rng.integers(128, size=len(tops))] = -1
    return rounded(unit * np.array(tops)[:, None, None], element)


@each_type
@each_quantizer
def test_quantizer(check, rng, case, element, out):
    for shape in (144, 1168), (131, 1029), (1, 1):
        check(*case(lines(rng, element, *shape), element, out), sms=3)


@each_quantizer
def test_quantizer_on_any_tensor(check, rng, case):
    for shape in (0, 48), (48, 0), (1, 256):
        check(*case(lines(rng, "bf16", *shape), "bf16"))
    for layout in "dense", "swapped", "backwards":
        check(*case(lines(rng, "bf16", 131, 259), "bf16"), layouts={"*": layout})


@each_type
@each_quantizer
def test_zero_nan_and_infinite_blocks(check, rng, case, element, out):
    x = blocks_up_to(rng, case, element, [0, 1, 1, 1, 1, 1])
    x[1, -1, 127], x[2, 0, 0], x[3, 0, 5], x[4, 0, :2] = np.nan, np.inf, -np.inf, [np.inf, np.nan]
    kernel, inputs, expected, defines = case(x.reshape(-1, 144), element, out)
    q, scale = f32(expected["q"].low).reshape(x.shape), expected["scale"].low
    first = scale[0] if case is by_1x128 else scale.reshape(6, -1)[:, 0]
    np.testing.assert_array_equal(first[:5], [0, np.nan, np.inf, np.inf, np.nan])
    assert not q[:5, :, :128].any() and q[5].any()
    assert q[1:5, :, 128:].any() == (case is not by_row)
    check(kernel, inputs, expected, defines)


@each_type
@each_quantizer
def test_denormal_and_huge_blocks(check, rng, case, element, out):
    """A denormal scale is coarse, so a quotient can pass the limit. It must stay finite."""
    info = ml_dtypes.finfo(DTYPES[element])
    least, normal, most = map(float, (info.smallest_subnormal, info.smallest_normal, info.max))
    tops = [least, 100 * least, 600 * least, 80000 * least, normal, 500 * normal, most]
    x = blocks_up_to(rng, case, element, tops).reshape(-1, 144)
    kernel, inputs, expected, defines = case(x, element, out)
    assert np.isfinite(f32(expected["q"].low)).all() and np.isfinite(expected["scale"].low).all()
    check(kernel, inputs, expected, defines)


@pytest.mark.parametrize("out", FP8)
@each_quantizer
def test_ties_go_to_even(check, case, out):
    """With a scale of 3, each quotient is exactly halfway between two values."""
    values = f32(np.arange(128, dtype=np.uint8).view(DTYPES[out]))
    values = values[np.isfinite(values)]
    x = 3 * np.append((values[:-1] + values[1:]) / 2, values[-1])
    kernel, inputs, expected, defines = case(np.stack([x, -x]), "f32", out)
    assert (expected["scale"].low == 3).all()
    assert not (expected["q"].low.view(np.uint8)[:, :-1] % 2).any()
    check(kernel, inputs, expected, defines)


@pytest.mark.parametrize("out", FP8)
@pytest.mark.parametrize("case", [by_row, by_1x128])
def test_quotients_beside_a_tie(check, rng, case, out):
    """A product with the scale's reciprocal would put many of these on the wrong side."""
    values = f32(np.arange(128, dtype=np.uint8).view(DTYPES[out]))
    values = values[np.isfinite(values)]
    scale = f32(2 ** rng.uniform(-140, 110, (300, 1)))
    ties = f32((values[:-1] + values[1:]) / 2 * scale)
    near = (ties.view(np.int32) + rng.integers(-1, 2, ties.shape, np.int32)).clip(0).view("f4")
    x = np.hstack([near, values[-1] * scale, 0 * scale])
    check(*case(x * f32(rng.choice([-1, 1], x.shape)), "f32", out))


def operands(rng, m, n, k, defines):
    element = defines.get("T", E4M3)
    return integers(rng, element, m, k), integers(rng, defines.get("W", element), n, k)


@quietly
def row_product(x, w, x_scale, w_scale, **defines):
    y = rounded(f32(matmul(x, w.T)) * x_scale[:, None] * w_scale, defines.get("OUT", "bf16"))
    inputs = {"x": x, "w": w, "x_scale": x_scale, "w_scale": w_scale}
    return KERNELS / "fp8_row_scaled_matmul.mlir", inputs, {"y": y}, defines


@quietly
def block_product(x, w, x_scale, w_scale, **defines):
    y = np.zeros((len(x), len(w)))
    for block, rows in enumerate(x_scale):
        part = slice(128 * block, 128 * block + 128)
        columns = w_scale[:, block].repeat(128)[: len(w)]
        y += matmul(x[:, part], w[:, part].T) * np.outer(wide(rows), wide(columns))
    inputs = {"x": x, "w": w, "x_scale": x_scale, "w_scale": w_scale}
    y = rounded(y, defines.get("OUT", "bf16"))
    return KERNELS / "fp8_block_scaled_matmul.mlir", inputs, {"y": y}, defines


def row_scaled(rng, m, n, k, **defines):
    scales = (f32(rng.uniform(0.001, 3, size)) for size in (m, n))
    return row_product(*operands(rng, m, n, k, defines), *scales, **defines)


def block_scaled(rng, m, n, k, **defines):
    """The scales have four bits, so that the sum is exact in any order."""
    across, deep = -(-n // 128), -(-k // 128)
    scales = (f32(rng.integers(1, 16, shape) / 8) for shape in [(deep, m), (across, deep)])
    return block_product(*operands(rng, m, n, k, defines), *scales, **defines)


@pytest.mark.parametrize(
    ("case", "defines"),
    [
        *((case, {}) for case in (row_scaled, block_scaled)),
        *((case, {"OUT": "f16", "T": E5M2, "W": E4M3}) for case in (row_scaled, block_scaled)),
        *((case, {"OUT": "f32", "BM": 16}) for case in (row_scaled, block_scaled)),
        (row_scaled, {"FAST": "true"}),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_product(check, rng, case, defines):
    for shape in (
        (128, 256, 256),
        (1, 1, 1),
        (13, 332, 83),
        (300, 264, 400),
        (70, 72, 0),
        (0, 8, 16),
    ):
        check(*case(rng, *shape, **defines), sms=4, runs=2)
    for layout in "dense", "swapped", "backwards":
        check(*case(rng, 131, 259, 133, **defines), layouts={"*": layout})


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"])
@pytest.mark.parametrize("case", [row_scaled, block_scaled])
def test_whichever_variant_is_chosen(check, rng, case):
    for m in 1, 16, 64, 150, 700:
        for n, k in (1024, 4096), (14336, 256):
            check(*case(rng, m, n, k), runs=2)


@pytest.mark.parametrize(
    ("quantize_x", "quantize_w", "product"),
    [(by_row, by_row, row_product), (by_1x128, by_128x128, block_product)],
)
def test_what_is_not_finite_spoils_only_its_own_results(
    check, rng, quantize_x, quantize_w, product
):
    """Each block's scale is 1, and its other values are small, so the quantisers lose nothing."""
    x, w = integers(rng, "f32", 40, 256, limit=1), integers(rng, "f32", 384, 256, limit=1)
    x[:, ::128], x[:, 1::128], w[:, ::128], w[:, 1::128] = 448, 0, 0, 448
    x[0], w[:128] = 0, 0
    y = matmul(x, w.T)
    x[1, 200], x[2, 7], w[256:, 9] = np.nan, np.inf, -np.inf
    y[1:3], y[:, 256:] = np.nan, np.nan
    (xq, x_scale), (wq, w_scale) = (
        [each.low for each in quantize(matrix, "f32")[2].values()]
        for quantize, matrix in [(quantize_x, x), (quantize_w, w)]
    )
    kernel, inputs, _, defines = product(xq, wq, x_scale, w_scale)
    check(kernel, inputs, {"y": rounded(y, "bf16")}, defines)
