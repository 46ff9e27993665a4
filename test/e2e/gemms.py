"""Inputs and exact results for the shipped GEMMs, as the first arguments of `check`."""

import numpy as np
from locations import ROOT
from tool import GEMM, INT_MATMUL
from values import FP8, int8s, integers, matmul, rounded, wide

INT_SCALED_MATMUL = ROOT / "kernels" / "int_scaled_matmul.mlir"


def output_type(element, defines):
    return defines.get("OUT", "bf16" if element in FP8 else element)


def with_type(element, defines):
    # Leaving the default out lets cases share one compiled module.
    return defines if element == "bf16" else {"T": element, **defines}


def gemm(rng, m, n, k, element="bf16", alpha=0.5, beta=2.0, **defines):
    out = output_type(element, defines)
    a, b, c = integers(rng, element, m, k), integers(rng, element, k, n), integers(rng, out, m, n)
    result = rounded(alpha * matmul(a, b) + beta * wide(c), out)
    inputs = {"a": a, "b": b, "c": c, "alpha": alpha, "beta": beta}
    return GEMM, inputs, {"c": result}, with_type(element, defines)


def int_matmul(rng, m, n, k, **defines):
    a, b = int8s(rng, m, k), int8s(rng, k, n)
    return INT_MATMUL, {"a": a, "b": b}, {"c": matmul(a, b).astype(np.int32)}, defines


def int_scaled_matmul(rng, m, n, k, element="bf16", **defines):
    a, b = int8s(rng, m, k), int8s(rng, k, n)
    scale = rounded(rng.uniform(-0.01, 0.01, m), element)
    result = rounded(wide(rounded(matmul(a, b), "f32")) * wide(scale)[:, None], element)
    inputs = {"a": a, "b": b, "scale": scale}
    return INT_SCALED_MATMUL, inputs, {"c": result}, with_type(element, defines)


EACH = [gemm, int_matmul, int_scaled_matmul]


def schedule(**settings):
    return {f"schedule.{name}": value for name, value in settings.items()}
