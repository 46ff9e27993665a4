"""Rotary position embedding, with the arguments that transformers gives it."""

from typing import Any

import torch
from torch import Tensor

from tilewright._errors import ArgumentError
from tilewright.ops._checks import FLOATS, Sizes
from tilewright.ops._library import launch, operator, shapes_only


@operator()
def _rope(
    q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, head_axis: int, backward: bool
) -> tuple[Tensor, Tensor]:
    if head_axis not in (1, 2):
        raise ArgumentError(f"unsqueeze_dim is the heads' axis, so must be 1 or 2, not {head_axis}")
    sizes = Sizes()
    sizes.check("q", q, "BHSD" if head_axis == 1 else "BSHD", FLOATS)
    sizes.check("k", k, "BGSD" if head_axis == 1 else "BSGD", [q.dtype])
    sizes.check("cos", cos, "LSR", FLOATS)
    sizes.check("sin", sin, "LSR", [cos.dtype])
    batch, tables, width, rotary = sizes.of("BLDR")
    if tables != batch and tables != 1:
        raise ArgumentError(f"cos has size {tables} on axis 0, but must have 1 or q's {batch}")
    if rotary % 2 or not 0 < rotary <= width:
        raise ArgumentError(f"cos has {rotary} columns, but needs an even number, 2 to {width}")
    q_out, k_out = torch.empty_like(q), torch.empty_like(k)
    if not shapes_only.get():
        parameters = {"T": q.dtype, "TABLE": cos.dtype, "ROTARY": rotary, "BACKWARD": backward}
        by_token = [each.transpose(head_axis, 2) for each in (q, k, q_out, k_out)]
        launch("rope", parameters, cos.expand(batch, -1, -1), sin.expand(batch, -1, -1), *by_token)
    return q_out, k_out


def _save(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
    _, _, cos, sin, ctx.head_axis, ctx.is_backward = inputs
    if cos.requires_grad or sin.requires_grad:
        raise ArgumentError("cos or sin requires a gradient, but only q and k get one; detach it")
    ctx.save_for_backward(cos, sin)


def _differentiate(ctx: Any, grad_q: Tensor, grad_k: Tensor) -> tuple[Tensor | None, ...]:
    cos, sin = ctx.saved_tensors
    grads = _rope(grad_q, grad_k, cos, sin, ctx.head_axis, not ctx.is_backward)
    return *grads, None, None, None, None


torch.library.register_autograd("tilewright::rope", _differentiate, setup_context=_save)


def apply_rotary_pos_emb(
    q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, unsqueeze_dim: int = 1
) -> tuple[Tensor, Tensor]:
    """x * cos + rotate_half(x) * sin for both q and k, rounded once. It has a backward pass.

    `unsqueeze_dim` is the axis of their heads. Columns past those of cos are copied.
    """
    return _rope(q, k, cos, sin, unsqueeze_dim, False)
