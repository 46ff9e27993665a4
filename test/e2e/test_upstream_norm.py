"""QuACK's test grids: each error against f32 is under twice that of PyTorch in bf16."""

import itertools

import pytest
from fused import ACTIVATIONS, GATED, GEMM_NORM_ACT, GEMM_SQ_REDUCE, RMS_FINAL_REDUCE

pytestmark = pytest.mark.gpu

EPS = 1e-6


class Layers:
    """Each step by the kernels, and by PyTorch in its operands' type. An absent operand is None."""

    def __init__(self, gpu, torch):
        self.gpu, self.torch = gpu, torch

    def normal(self, *shape, scale=1.0):
        return (self.torch.randn(shape, device="cuda") * scale).bfloat16()

    def weights(self, k, n):
        """The same matrix, contiguous along each axis."""
        b = self.normal(k, n, scale=k**-0.5)
        return b, b.T.contiguous().T

    def blank(self, *shape, dtype=None):
        dtype = dtype or self.torch.bfloat16
        return self.torch.full(shape, self.torch.nan, dtype=dtype, device="cuda")

    def _call(self, kernel, defines, *tensors):
        self.gpu.call(kernel, defines, *(x[None] for x in tensors if x is not None))

    def gemm_rms(self, a, b, c, weight):
        (m, _), (_, n), f32 = a.shape, b.shape, self.torch.float32
        d, rstd = self.blank(m, n), self.blank(m, dtype=f32)
        partials = self.blank(m, -(-n // 128), dtype=f32)
        defines = {flag: "false" for flag, x in [("HAS_C", c), ("HAS_ROWVEC", weight)] if x is None}
        self._call(GEMM_SQ_REDUCE, defines, a, b.T, c, weight, d, partials)
        self.gpu.call(RMS_FINAL_REDUCE, {}, partials, 1 / n, EPS, rstd)
        return d, rstd

    def torch_gemm_rms(self, a, b, c, weight):
        r = a @ b if c is None else a @ b + c
        return r if weight is None else r * weight, (r.float().square().mean(1) + EPS).rsqrt()

    def norm_act(self, a, b, rstd, c, act, preact=False):
        (m, _), (_, n) = a.shape, b.shape
        outputs = [self.blank(m, n)] * preact + [self.blank(m, n // 2 if act in GATED else n)]
        changes = [
            (act != "none", "ACT", act),
            (rstd is None, "HAS_RSTD", "false"),
            (c is not None, "HAS_C", "true"),
            (preact, "HAS_PREACT", "true"),
        ]
        defines = {name: value for applies, name, value in changes if applies}
        self._call(GEMM_NORM_ACT, defines, a, b, rstd, c, *outputs)
        return outputs

    def torch_norm_act(self, a, b, rstd, c, act, preact=False):
        p = a @ b if c is None else a @ b + c
        p = p if rstd is None else (p * rstd[:, None]).to(p.dtype)
        g, u = (p[:, ::2], p[:, 1::2]) if act in GATED else (p, 1)
        functional = self.torch.nn.functional
        h = {
            "none": lambda: g,
            "relu": lambda: g.relu(),
            "relu_sq": lambda: g.relu().square(),
            "silu": lambda: functional.silu(g),
            "gelu_tanh_approx": lambda: functional.gelu(g, approximate="tanh"),
            "oai": lambda: g * (1.702 * g).sigmoid(),
            "sigmoid": lambda: g.sigmoid(),
        }[GATED.get(act, act)]()
        return [p] * preact + [h * (u + 1 if act == "swiglu_oai" else u)]


@pytest.fixture
def layers(gpu, torch):
    assert not torch.backends.cuda.matmul.allow_tf32
    return Layers(gpu, torch)


def compare(results, reference, operands, slacks):
    exact = reference(*(x if x is None else x.float() for x in operands))
    for got, want, peer, slack in zip(results, exact, reference(*operands), slacks, strict=True):
        error, peer_error = (float((x.float() - want).abs().max()) for x in (got, peer))
        assert error < 2 * peer_error + slack


@pytest.mark.parametrize("has_weight", [False, True])
@pytest.mark.parametrize("has_c", [False, True])
def test_gemm_rms(layers, has_c, has_weight):
    for m, n, k in itertools.product([960, 1920], [1504, 2048], [736, 1024]):
        c = layers.normal(m, n) if has_c else None
        weight = layers.normal(n) if has_weight else None
        for b in layers.weights(k, n):
            operands = layers.normal(m, k), b, c, weight
            compare(layers.gemm_rms(*operands), layers.torch_gemm_rms, operands, [1e-5, 1e-3])


@pytest.mark.parametrize(
    ("act", "has_rstd", "has_c", "preact"),
    [
        *((act, True, extras, extras) for act in ACTIVATIONS for extras in [False, True]),
        ("none", False, False, False),
        ("swiglu", False, True, False),
    ],
)
def test_gemm_norm_act(layers, torch, act, has_rstd, has_c, preact):
    m, n, k = 1024, 2048, 4096
    rstd = torch.rand(m, device="cuda") + 0.5 if has_rstd else None
    for b in layers.weights(k, n):
        operands = layers.normal(m, k), b, rstd, layers.normal(m, n) if has_c else None
        results = layers.norm_act(*operands, act, preact)
        slacks = [1e-5] * len(results)
        compare(results, lambda *x: layers.torch_norm_act(*x, act, preact), operands, slacks)


@pytest.mark.parametrize("act", ["none", "gelu_tanh_approx", "swiglu"])
def test_chained(layers, act):
    def chain(first, second):
        def run(x, w1, residual, weight, w2):
            d, rstd = first(x, w1, residual, weight)
            return second(d, w2, rstd, None, act)

        return run

    for w1, w2 in zip(layers.weights(4096, 4096), layers.weights(4096, 2048), strict=True):
        operands = layers.normal(1024, 4096), w1, layers.normal(1024, 4096), layers.normal(4096), w2
        results = chain(layers.gemm_rms, layers.norm_act)(*operands)
        compare(results, chain(layers.torch_gemm_rms, layers.torch_norm_act), operands, [1e-4])


@pytest.mark.parametrize("element", ["f32", "bf16"])
def test_final_reduce(gpu, layers, torch, element):
    for m, p in itertools.product([1, 37, 960, 1920], [1, 4, 8, 16, 64, 128]):
        # Each partial is a sum of squares, as the GEMM would leave it.
        x = torch.randn(m, p, 16, device="cuda").square().sum(2)
        x, defines = (x, {}) if element == "f32" else (x.bfloat16(), {"T": element})
        rstd, scale = layers.blank(m, dtype=torch.float32), 1 / (16 * p)
        gpu.call(RMS_FINAL_REDUCE, defines, x, scale, EPS, rstd)
        assert (rstd - (scale * x.double().sum(1) + EPS).rsqrt()).abs().max() < 1e-5
