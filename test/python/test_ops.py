"""tilewright.ops gives what the formulas in docs/kernels.md say, on either device."""

import inspect
import re
from pathlib import Path

import pytest
import torch as pt
from tilewright import ArgumentError, ops
from torch.nn import functional
from torch.testing import assert_close

I8, F16, BF16, F32, FP8 = pt.int8, pt.float16, pt.bfloat16, pt.float32, pt.float8_e4m3fn
M, N, K = 70, 144, 96
GEMM = "a, b, c=None, alpha=1.0, beta=0.0, out_dtype=None"
NORM_ACT = (
    "A, B, rstd=None, C=None, activation=None, preact_out=None, postact_out=None, out_dtype=None, "
    "postact_dtype=None, store_preact=False, dynamic_scheduler=False, tuned=True"
)
SIGNATURES = {
    "int_matmul": "a, b",
    "safe_int_mm": "input, mat2",
    "int_scaled_matmul": "a, b, scales1",
    "gemm": GEMM,
    "gemm_persistent": f"{GEMM}, num_sms=None",
    "gemm_descriptor_persistent": f"{GEMM}, num_sms=None, EPILOGUE_SUBTILE=False",
    "gemm_sq_reduce": "A, B, D, C, colvec_reduce, tile_count_semaphore, tile_M, tile_N, cluster_M, "
    "cluster_N, pingpong=False, persistent=True, is_dynamic_persistent=False, max_swizzle_size=8, "
    "rowvec=None",
    "rms_final_reduce": "x, scale, eps=1e-06",
    "gemm_rms": "A, B, C=None, norm_weight=None, out=None, out_dtype=None, eps=1e-06, "
    "dynamic_scheduler=False, tuned=True, premult_out=None",
    "gemm_norm_act": NORM_ACT,
    "gemm_norm_gated": NORM_ACT,
    "quantize_columnwise_and_transpose": "x",
    "quantize_rowwise": "x",
    "quantize_global": "x",
    "quantize_global_transpose": "input",
    "int8_matmul_rowwise_dequantize": "a, b, state_x, state_w, bias",
    "int8_matmul_mixed_dequantize": "a, b, state_x, state_w, bias",
    "dequantize_rowwise": "x, state_x",
}


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_signature_is_the_originals(name):
    spelled = [
        each.name if each.default is each.empty else f"{each.name}={each.default}"
        for each in inspect.signature(getattr(ops, name)).parameters.values()
    ]
    assert ", ".join(spelled) == SIGNATURES[name]


@pytest.mark.parametrize("name", ops.__all__)
def test_each_operator_is_checked_on_either_device(name):
    """The fixture `randn` brings in `device`."""
    files = Path(__file__).parent.glob("test_*ops.py")
    tests = [test for file in files for test in file.read_text().split("\n\n\n")]
    sources = [test for test in tests if re.search(r"def test_\w+\([^)]*\brandn\b", test)]
    assert any(re.search(rf"\bops\.{name}\b", each) and "assert" in each for each in sources)


def product(a, b):
    return a.double() @ b.double()


def assert_rounded(got, wanted, dtype):
    """One step of the result's type, and the error of an f32 sum."""
    assert got.dtype == dtype
    slack = 1e-5 * float(wanted.abs().max())
    assert_close(got.double(), wanted, rtol=pt.finfo(dtype).eps, atol=slack)


@pytest.mark.parametrize("shape", [(M, N, K), (1, 3, 5), (0, 8, 16), (8, 8, 0)])
def test_int_matmul(randn, shape):
    m, n, k = shape
    a = randn(m, k, dtype=I8)
    for b in randn(n, k, dtype=I8).T, randn(k, n, dtype=I8):
        assert_close(ops.int_matmul(a, b), product(a, b).int())
        assert_close(ops.safe_int_mm(a, b), product(a, b).int())


@pytest.mark.parametrize("dtype", [F16, BF16, F32])
def test_int_scaled_matmul(randn, dtype):
    a, b, scales = randn(M, K, dtype=I8), randn(N, K, dtype=I8).T, randn(M, 2, dtype=dtype) / 64
    for given in scales[:, :1], scales[:1, :1], scales[:, 1:].expand(M, N):
        wanted = (product(a, b).float() * given.float()).to(dtype)
        assert_close(ops.int_scaled_matmul(a, b, given), wanted, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [F16, BF16])
def test_gemms(randn, dtype):
    a, w, c = randn(M, K, dtype=dtype), randn(N, K, dtype=dtype), randn(M, N)
    assert_rounded(ops.gemm(a, w.T, beta=2.0), product(a, w.T), dtype)
    wanted = 0.5 * product(a, w.T) + 2 * c
    for function, b, rest in [
        (ops.gemm, w.T, ()),
        (ops.gemm_persistent, w.T, (1,)),
        (ops.gemm_persistent, w.T, (1000,)),
        (ops.gemm_descriptor_persistent, w, (16, True)),
    ]:
        given = c.clone()
        assert function(a, b, given, 0.5, 2, F32, *rest) is given
        assert_rounded(given, wanted, F32)


def test_fp8_gives_bf16_and_stale_nans_stay_out(randn):
    a, b = (randn(rows, K).round().to(FP8) for rows in (M, N))
    c = randn(M, N, dtype=BF16).fill_(pt.nan)
    assert_rounded(ops.gemm(a, b.T, c), product(a, b.T), BF16)


@pytest.mark.parametrize("schedule", [(128, 192, 2, 1, True, True, True), (128, 128, 1, 1)])
def test_gemm_sq_reduce(randn, schedule):
    a, b, c, d = (randn(2, *s, dtype=BF16) for s in [(M, K), (400, K), (M, 400), (M, 400)])
    rowvec, sums, semaphore = randn(2, 400), randn(2, M, -(-400 // schedule[1])), randn(1).int() * 0
    assert ops.gemm_sq_reduce(a, b, d, c, sums, semaphore, *schedule, rowvec=rowvec) is None
    r = product(a, b.mT) + c
    assert_rounded(d, r * rowvec[:, None], BF16)
    wanted = pt.stack([part.square().sum(2) for part in r.split(schedule[1], 2)], 2)
    assert_rounded(sums, wanted, F32)
    assert semaphore == 0


@pytest.mark.parametrize("batch", [(), (2,)])
def test_gemm_rms(randn, batch):
    a, b, c = (randn(*batch, *s, dtype=BF16) for s in [(M, K), (K, N), (M, N)])
    weight, premult = randn(*batch, N, dtype=BF16), randn(*batch, M, N)
    r = product(a, b) + c
    out, rstd = ops.gemm_rms(a, b, c, weight, eps=0.5, premult_out=premult)
    assert_rounded(out, r * weight[..., None, :], BF16)
    assert_rounded(premult, r, F32)
    assert_rounded(rstd, (r.square().mean(-1) + 0.5).rsqrt(), F32)
    assert ops.gemm_rms(a, b, out=premult, dynamic_scheduler=True)[0] is premult
    assert_rounded(premult, product(a, b), F32)


def test_rms_final_reduce(randn):
    x = randn(37, 5, dtype=BF16).abs()
    assert_rounded(ops.rms_final_reduce(x, 0.25), (x.double().sum(1) / 4 + 1e-6).rsqrt(), F32)


@pytest.mark.parametrize(
    ("activation", "formula"),
    [
        (None, lambda p: p),
        ("relu_sq", lambda p: p.relu().square()),
        ("swiglu", lambda p: functional.silu(p[:, ::2]) * p[:, 1::2]),
    ],
)
def test_gemm_norm_act(randn, activation, formula):
    a, b, c, rstd = randn(M, K, dtype=BF16), randn(N, K, dtype=BF16).T, randn(M, N), randn(M) / 9
    p = (product(a, b) + c) * rstd[:, None]
    pre, post = ops.gemm_norm_act(a, b, rstd, c, activation, store_preact=True, postact_dtype=F16)
    assert_rounded(pre, p, BF16)
    assert_rounded(post, formula(p), F16)
    pre, same = ops.gemm_norm_gated(a, b, activation=activation, postact_out=post.bfloat16())
    assert pre is None
    assert_rounded(same, formula(product(a, b)), BF16)


@pytest.mark.parametrize("dtype", [F16, BF16, F32])
def test_quantizers(randn, dtype):
    x = randn(M, N, dtype=dtype)
    top = x.abs().amax(1).float()
    q = (127 * (x.float() / top[:, None])).round().to(I8)
    exactly = {"rtol": 0, "atol": 0}
    assert_close(ops.quantize_rowwise(x), (q, top.half()), **exactly)
    assert_close(ops.quantize_with_scales(x), (q, (top.double() / 127).float()), **exactly)
    assert_close(ops.quantize_columnwise_and_transpose(x.T), (q, top.half()), **exactly)
    restored = ((top[:, None] * q).double() / 127).float().half()
    assert_close(ops.dequantize_rowwise(q, top), restored, **exactly)
    top = x.abs().max()[None]
    q = (127 * (x * (1 / top)).float()).round().to(I8)
    assert_close(ops.quantize_global(x.view(2, -1, N)), (q.view(2, -1, N), top), **exactly)
    assert_close(ops.quantize_global_transpose(x), (q.T, top), **exactly)


@pytest.mark.parametrize("rows", [0, 1, 15, 16, 17])
def test_a_transposed_result_is_contiguous_for_any_count_of_rows(randn, rows):
    x = randn(rows, 40, dtype=F16)
    for transposing, plain in [
        (ops.quantize_columnwise_and_transpose, ops.quantize_rowwise),
        (ops.quantize_global_transpose, ops.quantize_global),
    ]:
        q, absmax = transposing(x)
        assert q.is_contiguous()
        assert_close((q, absmax), plain(x.T), rtol=0, atol=0)


@pytest.mark.parametrize(("dtype", "step"), [(F16, 2**-24), (BF16, 2**-133), (F32, 2**-149)])
def test_an_absmax_too_small_to_invert(device, dtype, step):
    counts = pt.tensor([[-16, -3, 0, 1, 8, 16]], dtype=pt.float64)
    x, q = (counts * step).to(dtype).to(device), (127 * counts / 16).round().to(device, I8)
    assert_close(ops.quantize_global(x)[0], q)
    assert_close(ops.quantize_global_transpose(x)[0], q.T)


def test_dequantizing_products(randn):
    a, w = randn(M, K, dtype=I8), randn(N, K, dtype=I8)
    sx, sw, bias = randn(M, dtype=F16), randn(N), randn(N)
    acc, exactly = product(a, w.T).float(), {"rtol": 0, "atol": 0}
    scaled = sx[:, None] * (acc * (1 / 127**2))
    got = ops.int8_matmul_rowwise_dequantize(a, w.T, sx, sw, bias)
    assert_close(got, (sw * scaled).half() + bias.half(), **exactly)
    got = ops.int8_matmul_mixed_dequantize(a, w.T, sx, sw[:1], None)
    assert_close(got, (sw[0] * scaled).half(), **exactly)
    got = ops.w8a8_linear(a, w, sx.float(), sw, bias)
    assert_close(got, (acc * sx[:, None] * sw + bias).bfloat16(), **exactly)


def everything(x, w, weight):
    """Calls each operator, with a result for each."""
    xq, sx = ops.quantize_rowwise(x)
    wq, sw = ops.quantize_columnwise_and_transpose(w.T)
    gq, sg = ops.quantize_global(w)
    d, rstd = ops.gemm_rms(x, w.T, norm_weight=weight)
    c, batched, sums = d.clone(), pt.empty_like(d)[None], x.new_empty(1, len(x), 2, dtype=F32)
    ops.gemm_descriptor_persistent(x, w, c, 0.5, 2.0, num_sms=3)
    ops.gemm_sq_reduce(x[None], w[None], batched, None, sums, None, 128, 128, 1, 1)
    scaled_x, scaled_w = ops.quantize_with_scales(x), ops.quantize_with_scales(w)
    return (
        *(c, d, batched, ops.gemm(x, w.T), ops.rms_final_reduce(sums[0], 0.5)),
        *ops.gemm_norm_act(x, w.T, rstd, activation="swiglu", store_preact=True),
        ops.int_matmul(xq, ops.quantize_global_transpose(w)[0]),
        ops.safe_int_mm(xq, wq.T),
        ops.int_scaled_matmul(xq, wq.T, sx[:, None].expand(-1, N)),
        ops.int8_matmul_rowwise_dequantize(xq, wq.T, sx, sw, weight),
        ops.int8_matmul_mixed_dequantize(xq, gq.T, sx, sg, None),
        ops.w8a8_linear(scaled_x[0], scaled_w[0], scaled_x[1], scaled_w[1]),
        ops.dequantize_rowwise(xq, sx),
    )


def test_under_torch_compile(randn):
    w, weight = randn(N, K, dtype=BF16), randn(N, dtype=BF16)
    compiled = pt.compile(everything, fullgraph=True)
    # The second size makes the compiler trace with a symbolic one.
    for rows in M, 33:
        x = randn(rows, K, dtype=BF16)
        assert_close(compiled(x, w, weight), everything(x, w, weight), rtol=0, atol=0)


def test_on_meta_tensors(randn):
    arguments = randn(M, K, dtype=BF16), randn(N, K, dtype=BF16), randn(N, dtype=BF16)
    fakes = everything(*(each.to("meta") for each in arguments))
    for fake, real in zip(fakes, everything(*arguments), strict=True):
        assert (fake.shape, fake.stride(), fake.dtype) == (real.shape, real.stride(), real.dtype)


@pytest.mark.gpu
def test_in_a_cuda_graph():
    x, w, weight = (pt.randn(s, device="cuda", dtype=BF16) for s in [(M, K), (N, K), (N,)])
    everything(x, w, weight)
    graph = pt.cuda.CUDAGraph()
    with pt.cuda.graph(graph):
        captured = everything(x, w, weight)
    for _ in range(2):
        x.normal_()
        graph.replay()
        assert_close(captured, everything(x, w, weight), rtol=0, atol=0)


def test_the_registrations_are_sound(randn):
    a, b, c = randn(M, K, dtype=BF16), randn(K, N, dtype=BF16), randn(M, N, dtype=BF16)
    for name, arguments in [
        ("gemm", (a, b, c, 1.0, 1.0, None)),
        ("gemm_rms", (a, b, c, None, c.clone(), None, 1e-6, False)),
        ("quantize_global", (a,)),
    ]:
        results = pt.library.opcheck(getattr(pt.ops.tilewright, name).default, arguments)
        assert set(results.values()) == {"SUCCESS"}


@pytest.mark.parametrize(
    "call",
    [
        lambda x: ops.gemm(x, x),
        lambda x: ops.gemm_rms(x, x)[0],
        lambda x: ops.gemm_rms(x, x)[1],
        lambda x: ops.rms_final_reduce(x, 1),
    ],
)
def test_a_gradient_is_never_silently_lost(randn, call):
    x = randn(8, 8, dtype=BF16).requires_grad_()
    with pytest.raises(RuntimeError, match=r"no autograd formula|has no backward pass"):
        (call(x) + x).sum().backward()


def zeros(*shape, dtype=BF16, device="cpu"):
    return pt.zeros(shape, dtype=dtype, device=device)


A, B, QA, QB = zeros(4, 8), zeros(8, 6), zeros(4, 8, dtype=I8), zeros(8, 6, dtype=I8)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: ops.int_matmul(A, QB), "a is torch.bfloat16, but must be torch.int8"),
        (lambda: ops.int_matmul(QA, QA), "b has size 4 on axis 0, but K is 8 from a"),
        (lambda: ops.int_matmul(QA, QB[0]), "b has rank 1, but must have the shape (K, N)"),
        (lambda: ops.int_matmul(QA, QB.to("meta")), "b is on meta, but a is on cpu"),
        (lambda: ops.safe_int_mm(QA, QA), "mat2 has size 4 on axis 0, but K is 8 from input"),
        (lambda: ops.int_scaled_matmul(QA, QB, zeros(4, 6)), "scales1 has the shape (4, 6)"),
        (lambda: ops.int_scaled_matmul(QA, QB, zeros(3, 1)), "scales1 has the shape (3, 1)"),
        (lambda: ops.gemm(A, B.half()), "b is torch.float16, but must be torch.bfloat16"),
        (lambda: ops.gemm(A, B, zeros(4, 6), out_dtype=F32), "c is torch.bfloat16"),
        (lambda: ops.gemm(A, B, out_dtype=I8), "out_dtype is torch.int8"),
        (lambda: ops.gemm(A, [1]), "b must be a tensor, not list"),
        (lambda: ops.gemm(A, B, A[:, 1:7]), "c is written, but overlaps a"),
        (lambda: ops.gemm(B[:6], B[:6], B[:6]), "c is written"),
        (lambda: ops.gemm_persistent(A, B, num_sms=0), "num_sms must be 1 or more"),
        (lambda: ops.gemm_descriptor_persistent(A, B), "b has size 6 on axis 1, but K is 8"),
        (lambda: ops.gemm_rms(A, B, norm_weight=zeros(5)), "norm_weight has size 5"),
        (lambda: ops.gemm_norm_act(A, B, activation="tanh"), "activation is 'tanh'"),
        (lambda: ops.gemm_norm_act(A, B[:, :5], activation="glu"), "B has 5 columns"),
        (lambda: ops.gemm_norm_act(A, B, zeros(4)), "rstd is torch.bfloat16"),
        (lambda: ops.quantize_rowwise(A.double()), "x is torch.float64"),
        (lambda: ops.dequantize_rowwise(QA, zeros(8)), "state_x has size 8 on axis 0, but M is 4"),
    ],
)
def test_a_bad_argument_is_named(call, said):
    with pytest.raises(ArgumentError, match=re.escape(said)):
        call()
