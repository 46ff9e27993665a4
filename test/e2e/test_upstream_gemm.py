"""The test grids of torchao's int8 GEMM and FlashInfer's GEMM on an SM budget."""

import itertools

import pytest
from gemms import GEMM, INT_MATMUL, INT_SCALED_MATMUL, schedule, with_type

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("b_order", ["row_major", "column_major"])
def test_torchao(gpu, torch, b_order):
    m, n, k = 128, 16, 64
    a, b = (torch.randn(shape, device="cuda").to(torch.int8) for shape in [(m, k), (k, n)])
    b = b if b_order == "row_major" else b.T.contiguous().T
    acc = (a.double() @ b.double()).int()
    c = torch.full_like(acc, -(2**31))
    gpu.call(INT_MATMUL, {}, a, b, c)
    assert torch.equal(c, acc)

    each_row = torch.randn(m, device="cuda").bfloat16()
    for scales in [each_row, each_row[:1].expand(m)]:
        c = torch.full((m, n), torch.nan, dtype=torch.bfloat16, device="cuda")
        gpu.call(INT_SCALED_MATMUL, {}, a, b, scales, c)
        assert torch.equal(c, acc * scales[:, None])


SIZES = [128, 512, 1024, 8192]
ALPHAS = [0.5, 1.0, 2.0]
BETAS = [0.0, 0.5, 2.0]
BUDGETS = [1, 16, 64, 128, 132, 133]
# Each form's schedule, and the budgets that it takes. The first is what the others must agree with.
FORMS = {
    "plain": (schedule(persistent="false"), [0]),
    "persistent": ({}, BUDGETS),
    "subtiled": (schedule(chunk=64), BUDGETS),
}
TORCH_TYPES = {"f16": "float16", "bf16": "bfloat16", "f8E4M3FN": "float8_e4m3fn", "f32": "float32"}


@pytest.mark.long
@pytest.mark.parametrize("element", TORCH_TYPES)
def test_flashinfer(gpu, torch, element):
    dtype = getattr(torch, TORCH_TYPES[element])
    out = torch.bfloat16 if element == "f8E4M3FN" else dtype
    limits = torch.tensor([20, 10] if out == torch.bfloat16 else [1, 1], device="cuda")
    # Upstream subtiles only in its descriptor form, which does not take f32.
    launches = [
        (form, gpu.load(GEMM, with_type(element, defines))[0], sms)
        for form, (defines, budgets) in FORMS.items()
        for sms in budgets
        if (element, form) != ("f32", "subtiled")
    ]
    assert not torch.backends.cuda.matmul.allow_tf32

    for m, n, k in itertools.product(SIZES, repeat=3):
        a, b = (torch.randn(rows, k, device="cuda").to(dtype) for rows in (m, n))
        before = torch.randn(m, n, device="cuda").to(out)
        product = a.float() @ b.float().T
        for alpha, beta in itertools.product(ALPHAS, BETAS):
            reference = alpha * product + beta * before.float()
            plain, errors = None, []
            for _, kernel, sms in launches:
                c = before.clone()
                kernel(a, b.T, c, alpha, beta, sm_budget=sms or None)
                plain = c.float() if plain is None else plain
                errors += [torch.linalg.vector_norm(c - x, torch.inf) for x in (reference, plain)]
            # The largest product takes one SM a second or so, and other tests share the GPU.
            gpu.wait(seconds=60)
            errors = torch.stack(errors).view(-1, 2)
            assert (errors <= limits).all(), (
                f"{m}x{n}x{k}, alpha {alpha}, beta {beta}; from PyTorch and from the plain form: "
                f"{[(x[0], x[2], e) for x, e in zip(launches, errors.tolist(), strict=True)]}"
            )
