"""The operators for quantised weights and for scaled fp8. test/e2e has their kernels' cases."""

import re

import pytest
import torch as pt
from tilewright import ArgumentError, ops
from torch.testing import assert_close

U8, I8, F16, F32, E5M2 = pt.uint8, pt.int8, pt.float16, pt.float32, pt.float8_e5m2
M, N, K = 5, 136, 161


def by_group(table, size):
    return table.T.repeat_interleave(size, 1)[:, :K].double()


def run(op, *arguments):
    """Calls an operator, once its registration is found to be sound."""
    checks = ["test_faketensor", "test_aot_dispatch_dynamic"]
    # The check of the schema compares arguments with allclose, which has no fp8.
    checks += [] if "scaled" in op.__name__ else ["test_schema"]
    pt.library.opcheck(
        getattr(pt.ops.tilewright, op.__name__).default, arguments, test_utils=checks
    )
    return op(*arguments)


def error(y, x, weight, bias):
    wanted = x.double() @ weight.double().T + bias
    return (y - wanted).norm() / wanted.norm()


def test_quantised_weights(randn, device):
    x, w, bias = randn(M, K, dtype=F16), randn(N, K, dtype=I8), randn(N)
    scale, zero, offset = randn(3, N, dtype=F16), randn(3, N).round().half(), randn(3, N).half()
    y = run(ops.w8a16_linear, x, w, scale, bias, 64, F32)
    assert error(y, x, (w * by_group(scale, 64)).half(), bias) < 1e-6

    packed = randn(N, 81, dtype=I8).view(U8)
    q = pt.stack([packed & 15, packed >> 4], -1).flatten(1)[:, :K].long()
    weight = (q - by_group(zero, 64)) * by_group(scale, 64) + by_group(offset, 64)
    y = run(ops.w4a16_linear, x, packed, scale, zero, offset, bias, 64, F32)
    assert error(y, x, weight.float().half(), bias) < 1e-6
    y = run(ops.w4a16_linear, x, ops.w4a16_repack(packed), scale, zero, offset, bias, 64, F32)
    assert error(y, x, weight.float().half(), bias) < 1e-6

    exponents = pt.randint(125, 130, (6, N), dtype=U8, device=device)
    e2m1 = pt.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], device=device)[q % 8] * (1 - q // 8 * 2)
    y = run(ops.mxfp4_linear, x, packed, exponents, bias, F32)
    assert error(y, x, e2m1 * 2 ** (by_group(exponents, 32) - 127), bias) < 1e-6


def test_scaled_fp8(randn):
    x, w, bias = randn(M, K, dtype=F16), randn(N, K), randn(N)
    # The tensor cores sum fp8 with about 13 bits.
    share = 1e-3 if x.is_cuda else 1e-6
    (xq, sx), (wq, sw) = run(ops.fp8_quantize_rowwise, x, E5M2), ops.fp8_quantize_rowwise(w)
    y = run(ops.fp8_row_scaled_matmul, xq, wq, sx, sw, bias, F32)
    assert error(y, xq.float() * sx[:, None], wq.float() * sw[:, None], bias) < share
    assert xq.dtype == E5M2 and error(y, x, w, bias) < 0.08

    (xq, sx), (wq, sw) = run(ops.fp8_quantize_1x128, x), run(ops.fp8_quantize_128x128, w)
    y = run(ops.fp8_block_scaled_matmul, xq, wq, sx, sw, bias, F32)
    weight = wq.double() * by_group(sw.repeat_interleave(128, 0)[:N].T, 128)
    assert error(y, xq.double() * by_group(sx, 128), weight, bias) < share
    assert error(y, x, w, bias) < 0.05


def test_the_defaults(randn):
    x, w, scale = randn(M, 2, dtype=F16), randn(N, 1, dtype=I8), randn(1, N, dtype=F16)
    weight = (pt.cat([w & 15, w >> 4 & 15], 1) - 8) * scale.T
    assert_close(ops.w4a16_linear(x, w.view(U8), scale), (x.float() @ weight.float().T).half())
    wanted = (x[:, :1].float() @ w.float().T * scale).half()
    assert_close(ops.w8a16_linear(x[:, :1], w, scale[0]), wanted)


def zeros(*shape, dtype=F16):
    return pt.zeros(shape, dtype=dtype)


X, W4, W8, S = zeros(4, 64), zeros(6, 32, dtype=U8), zeros(6, 64, dtype=I8), zeros(1, 6)
X8, ONES = zeros(4, 64, dtype=E5M2), zeros(4, dtype=F32)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: ops.w4a16_linear(X.float(), W4, S), "x is torch.float32"),
        (lambda: ops.w4a16_linear(X, W8, S), "w is torch.int8, but must be torch.uint8"),
        (lambda: ops.w4a16_linear(X, W8.byte(), S), "w has size 64 on axis 1, but P is 32"),
        (lambda: ops.w4a16_linear(X, W4, S, group_size=32), "G is 2 from K / 32, rounded up"),
        (lambda: ops.w4a16_linear(X, W4, S, group_size=48), "group_size is 48"),
        (lambda: ops.w4a16_linear(X, W4, S, S.float()), "zero is torch.float32"),
        (lambda: ops.w8a16_linear(X, W8, S), "scale has rank 2"),
        (lambda: ops.w8a16_linear(X, W8, S[0], S[0, :5]), "bias has size 5"),
        (lambda: ops.mxfp4_linear(X, W4, zeros(2, 6)), "scale is torch.float16"),
        (lambda: ops.fp8_quantize_1x128(X, F16), "out_dtype is torch.float16"),
        (lambda: ops.fp8_row_scaled_matmul(X8, X8, ONES, ONES[:3]), "w_scale has size 3"),
        (lambda: ops.fp8_block_scaled_matmul(X8, X8, ONES[None], ONES[None]), "but G is 1"),
    ],
)
def test_a_bad_argument_is_named(call, said):
    with pytest.raises(ArgumentError, match=re.escape(said)):
        call()
