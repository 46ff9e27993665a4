"""Jobs for the kernels of examples/lang that have no twin in .mlir, in the form of jobs.py."""

from collections.abc import Iterator
from functools import partial

import front_end_triton as plain
import torch
from jobs import BF16, F32, Job, blank, rand
from llm_jobs import I32, deliver, family, kept
from row_jobs import EPS
from torch import Tensor
from torch.nn import functional

Arguments = tuple[Tensor | float, ...]


def _layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias, eps)


def _make_backward(m: int, n: int) -> Arguments:
    inputs = rand(BF16, m, n), rand(BF16, m, n), rand(BF16, n)
    return *inputs, EPS, blank(BF16, m, n), blank(F32, n), blank(F32, n)


def _gradients(dy: Tensor, x: Tensor, weight: Tensor, eps: float, *_: Tensor) -> tuple[Tensor, ...]:
    x, weight, bias = (each.double().requires_grad_() for each in (x, weight, weight))
    return torch.autograd.grad(_layer_norm(x, weight, bias, eps), (x, weight, bias), dy.double())


def _native_backward(dy: Tensor, x: Tensor, weight: Tensor, eps: float, *outputs: Tensor) -> None:
    """It is given each row's mean and rstd, which the others compute."""
    saved = kept(x, "saved", lambda: torch.native_layer_norm(x, weight.shape, None, None, eps)[1:])
    backward = torch.ops.aten.native_layer_norm_backward
    deliver(outputs, backward(dy, x, weight.shape, *saved, weight, weight, [True] * 3))


def _make_cross_entropy(m: int, n: int) -> Arguments:
    target = torch.randint(n, (m,), device="cuda")
    return rand(BF16, m, n) * 4, target, blank(F32, m), blank(BF16, m, n)


def _loss_and_gradient(logits: Tensor, target: Tensor, *_: Tensor) -> tuple[Tensor, ...]:
    wide = logits.double().requires_grad_()
    loss = functional.cross_entropy(wide, target, reduction="none")
    return loss.detach(), *torch.autograd.grad(loss.sum(), wide)


def _make_rope(m: int, heads: int, width: int) -> Arguments:
    angles = rand(F32, m, width // 2)
    return rand(BF16, m, heads, width), angles.cos(), angles.sin(), blank(BF16, m, heads, width)


def _turned(x: Tensor, cos: Tensor, sin: Tensor, _: Tensor) -> list[Tensor]:
    (a, b), c, s = x.double().chunk(2, -1), cos[:, None], sin[:, None]
    return [torch.cat([a * c - b * s, a * s + b * c], -1)]


def _dropped(x: Tensor, p: float, _seed: int, y: Tensor) -> Iterator[Tensor]:
    """Each kernel draws its own numbers. As a generator, this reads y after the kernel has run."""
    share = float((y == 0).double().mean())
    if abs(share - p) > 5 * (p * (1 - p) / len(x)) ** 0.5:
        raise SystemExit(f"dropout with p = {p} dropped {share:.4f} of its elements")
    yield torch.where(y == 0, 0, x.double() / (1 - p))


def _make_top(m: int, n: int, k: int) -> Arguments:
    """No row has a tie, which kernels may break as they like."""
    return rand(F32, m, n).argsort(1) * (8 / n), blank(F32, m, k), blank(I32, m, k)


def _route(logits: Tensor, k: int) -> tuple[Tensor, Tensor]:
    best, experts = logits.topk(k)
    return best.softmax(1), experts


FRONT_END_JOBS = {
    "layer_norm": Job(
        [(8192, 4096), (32768, 1024)],
        lambda m, n: (rand(BF16, m, n), rand(BF16, n), rand(BF16, n), EPS, blank(BF16, m, n)),
        1,
        lambda x, w, b, eps, y: [_layer_norm(x.double(), w.double(), b.double(), eps)],
        4e-3,
        {"PyTorch": lambda *args: deliver(args[4:], [_layer_norm(*args[:4])])}
        | family(plain.layer_norm, [2, 4, 8]),
    ),
    "layer_norm_backward": Job(
        [(8192, 4096)],
        _make_backward,
        3,
        _gradients,
        4e-3,
        {"PyTorch": _native_backward} | family(plain.layer_norm_backward, [(32, 8), (64, 16)]),
    ),
    "cross_entropy": Job(
        [(4096, 32000), (2048, 128256)],
        _make_cross_entropy,
        2,
        _loss_and_gradient,
        4e-3,
        family(plain.cross_entropy, [(4096, 4), (16384, 16), (32768, 32)]),
    ),
    "rope": Job([(8192, 32, 128)], _make_rope, 1, _turned, 4e-3, family(plain.rope, [4, 8])),
    "dropout": Job(
        [(1 << 26,)],
        lambda n: (rand(BF16, n), 0.1, 7, blank(BF16, n)),
        1,
        _dropped,
        4e-3,
        {"PyTorch": lambda x, p, _, y: deliver([y], [functional.dropout(x, p)])}
        | family(plain.dropout, [1024, 4096]),
    ),
    "route": Job(
        [(16384, 128, 8), (16384, 256, 8)],
        _make_top,
        2,
        lambda x, weights, _: [each.double() for each in _route(x.double(), weights.shape[1])],
        1e-6,
        {"PyTorch": lambda logits, *out: deliver(out, _route(logits, out[0].shape[1]))}
        | family(partial(plain.top_k, softmax=True), [1]),
    ),
    "cumsum": Job(
        [(8192, 4096)],
        lambda m, n: (rand(F32, m, n), blank(F32, m, n)),
        1,
        lambda x, y: [x.double().cumsum(1)],
        1e-5,
        {"PyTorch": lambda x, y: torch.cumsum(x, 1, out=y)} | family(plain.cumsum, [4, 8]),
    ),
    "top_k": Job(
        [(4096, 4096, 8)],
        _make_top,
        2,
        lambda x, values, _: [each.double() for each in x.topk(values.shape[1])],
        0,
        {"PyTorch": lambda x, *out: deliver(out, x.topk(out[0].shape[1]))}
        | family(plain.top_k, [2, 4, 8]),
    ),
}
