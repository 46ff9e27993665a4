"""The middle of a Llama-3 8B block: a GEMM, a residual, an RMSNorm, a GEMM and SwiGLU.

The norm's factor for each row commutes with the second GEMM, so it can wait for that one's
epilogue, and no pass over memory is left between the two.
"""

from functools import partial

import compare
import torch
from tilewright import ops
from torch import Tensor
from torch.nn import functional

TOKENS, WIDTH, HIDDEN, EPS = 4096, 4096, 14336, 1e-5


def fused(
    x: Tensor, residual: Tensor, w_out: Tensor, w_norm: Tensor, w_gate_up: Tensor
) -> tuple[Tensor, Tensor]:
    """Returns the next residual too. The rows of `w_gate_up` are gate and up by turns."""
    stream = torch.empty_like(residual)
    d, rstd = ops.gemm_rms(x, w_out.T, residual, w_norm, eps=EPS, premult_out=stream)
    return stream, ops.gemm_norm_act(d, w_gate_up.T, rstd, activation="swiglu")[1]


def plain(
    x: Tensor, residual: Tensor, w_out: Tensor, w_norm: Tensor, w_gate_up: Tensor
) -> tuple[Tensor, Tensor]:
    stream = torch.addmm(residual, x, w_out.T)
    p = functional.rms_norm(stream, w_norm.shape, w_norm, EPS) @ w_gate_up.T
    return stream, functional.silu(p[:, ::2]) * p[:, 1::2]


def main() -> None:
    options = compare.options(__doc__)
    m, n, h = (size // options.shrink for size in (TOKENS, WIDTH, HIDDEN))
    draw = partial(torch.randn, device=options.device, dtype=torch.bfloat16)
    inputs = draw(m, n), draw(m, n), draw(n, n) / n**0.5, draw(n), draw(2 * h, n) / n**0.5
    answer = plain(*(each.float() for each in inputs))
    peer = torch.compile(plain) if options.shrink == 1 else plain
    compare.report(
        "RMSNorm and SwiGLU", partial(fused, *inputs), partial(peer, *inputs), answer, 0.015
    )


if __name__ == "__main__":
    main()
