"""Inputs and results for the shipped kernels that do more than multiply, as in gemms.py."""

import numpy as np
from gemms import output_type, with_type
from locations import ROOT
from values import Expected, f32, int8s, integers, matmul, rounded, wide, within

GEMM_SQ_REDUCE = ROOT / "kernels" / "gemm_sq_reduce.mlir"
RMS_FINAL_REDUCE = ROOT / "kernels" / "rms_final_reduce.mlir"
GEMM_NORM_ACT = ROOT / "kernels" / "gemm_norm_act.mlir"
W8A8_LINEAR = ROOT / "kernels" / "w8a8_linear.mlir"
INT8_MATMUL_DEQUANTIZE = ROOT / "kernels" / "int8_matmul_dequantize.mlir"
GROUPED_GEMM = ROOT / "kernels" / "grouped_gemm.mlir"

PLAIN = ["none", "relu", "relu_sq", "silu", "gelu_tanh_approx"]
# Each gated activation, and what it applies to the gate.
GATED = {
    "swiglu": "silu",
    "swiglu_oai": "oai",
    "reglu": "relu",
    "geglu": "gelu_tanh_approx",
    "glu": "sigmoid",
}
ACTIVATIONS = [*PLAIN, *GATED]


def _on(defines, flag, default):
    return defines.get(flag, default) == "true"


def gemm_sq_reduce(rng, m, n, k, element="bf16", batches=1, **defines):
    out, bn = output_type(element, defines), defines.get("BN", 128)
    a, b = integers(rng, element, batches, m, k), integers(rng, element, batches, n, k, limit=2)
    inputs, r = {"a": a, "b": b}, matmul(a, b.mT)
    if _on(defines, "HAS_C", "true"):
        # Large enough that r rounded to bf16 would be another number.
        inputs["c"] = integers(rng, out, batches, m, n, limit=300)
        r = r + wide(inputs["c"])
    squares = np.pad(r * r, [(0, 0), (0, 0), (0, -n % bn)])
    partials = squares.reshape(batches, m, -(-n // bn), bn).sum(-1)
    assert (partials < 2**24).all(), "the sums would depend on their order"
    expected = {"partials": f32(partials)}
    if _on(defines, "HAS_PREMULT", "false"):
        expected["premult"] = rounded(r, out)
    if _on(defines, "HAS_ROWVEC", "true"):
        inputs["rowvec"] = rounded(rng.normal(size=(batches, n)), out)
        r = r * wide(inputs["rowvec"])[:, None]
    return GEMM_SQ_REDUCE, inputs, expected | {"d": rounded(r, out)}, with_type(element, defines)


def activate(name, p):
    """Returns the activation in f64, and a bound on the error of computing it in f32."""
    g, u = p, 1.0
    if name in GATED:
        g, u = p[..., ::2], p[..., 1::2] + (name == "swiglu_oai")
    name = GATED.get(name, name)
    exact = {"none": g, "relu": np.maximum(g, 0), "relu_sq": np.maximum(g, 0) ** 2}
    if name in exact:
        return exact[name] * u, 0
    y = np.sqrt(2 / np.pi) * (g + 0.044715 * g**3)
    z = {"silu": g, "sigmoid": g, "oai": 1.702 * g, "gelu_tanh_approx": 2 * y}[name]
    weight = (1 + np.tanh(y)) / 2 if name == "gelu_tanh_approx" else 1 / (1 + np.exp(-z))
    h = weight * (1 if name == "sigmoid" else g) * u
    # exp is within 4 ulp and four roundings add 2 more. z is within 2 ulp, which exp multiplies by
    # z. The last term is what 1 + tanh loses in f64.
    return h, abs(h) * (6 + 2 * abs(z)) * 2.0**-23 + abs(g * u) * 2.0**-50


def gemm_norm_act(rng, m, n, k, element="bf16", batches=1, **defines):
    out = output_type(element, defines)
    a, b = integers(rng, element, batches, m, k), integers(rng, element, batches, k, n)
    inputs, p = {"a": a, "b": b}, matmul(a, b)
    if _on(defines, "HAS_C", "false"):
        inputs["c"] = integers(rng, out, batches, m, n, limit=100)
        p = p + wide(inputs["c"])
    if _on(defines, "HAS_RSTD", "true"):
        inputs["rstd"] = f32(rng.uniform(0.005, 0.05, (batches, m)))
        p = wide(f32(p * inputs["rstd"][..., None]))
    h, error = activate(defines.get("ACT", "none"), p)
    expected = {"postact": within(h, error, defines.get("POST", out))}
    if _on(defines, "HAS_PREACT", "false"):
        expected["preact"] = rounded(p, out)
    return GEMM_NORM_ACT, inputs, expected, with_type(element, defines)


def w8a8_linear(rng, m, n, k, element="bf16", **defines):
    x, w = int8s(rng, m, k), int8s(rng, n, k)
    sx, sw = (rounded(rng.uniform(0.001, 0.03, s), defines.get("SCALE", "f32")) for s in (m, n))
    inputs = {"x": x, "w": w, "x_scale": sx, "w_scale": sw}
    y = f32(matmul(x, w.T)) * f32(sx)[:, None] * f32(sw)
    if _on(defines, "HAS_BIAS", "true"):
        inputs["bias"] = rounded(rng.normal(size=n), element)
        y = y + f32(inputs["bias"])
    return W8A8_LINEAR, inputs, {"y": rounded(y, element)}, with_type(element, defines)


def int8_matmul_dequantize(rng, m, n, k, **defines):
    a, b = int8s(rng, m, k), int8s(rng, k, n)
    sizes = m, 1 if _on(defines, "MIXED", "false") else n
    sx, sw = (rounded(rng.uniform(0.1, 4, s), defines.get("STATE", "f16")) for s in sizes)
    inputs = {"a": a, "b": b, "state_x": sx, "state_w": sw}
    fraction = f32(matmul(a, b)) * np.float32(1 / 127**2)
    y = rounded(f32(sw) * (f32(sx)[:, None] * fraction), "f16")
    if _on(defines, "HAS_BIAS", "true"):
        inputs["bias"] = rounded(rng.normal(size=n), defines.get("BIAS", "f16"))
        y = y + rounded(inputs["bias"], "f16")
    return INT8_MATMUL_DEQUANTIZE, inputs, {"y": y}, defines


def grouped_gemm(rng, m, n, k, sizes, element="bf16", **defines):
    out = output_type(element, defines)
    a, b = integers(rng, element, m, k), integers(rng, element, len(sizes), n, k)
    c, start = rounded(np.zeros((m, n)), out), 0
    for expert, size in zip(b, sizes, strict=True):
        rows = slice(start, start + max(size, 0))
        c[rows], start = rounded(matmul(a[rows], expert.T), out), rows.stop
    inputs = {"a": a, "b": b, "sizes": np.array(sizes, np.int32)}
    expected = Expected(c, c, untouched=np.arange(m)[:, None] >= start)
    return GROUPED_GEMM, inputs, {"c": expected}, with_type(element, defines)
