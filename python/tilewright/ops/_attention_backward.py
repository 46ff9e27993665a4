"""The backward pass of attention. Importing this registers it with autograd."""

from typing import Any

import torch
from torch import Tensor

from tilewright.ops._attention import by_head, check_heads, check_ranges, parameters_of
from tilewright.ops._checks import F32
from tilewright.ops._library import launch, new_rows, operator, shapes_only

# Narrower heads' dq does not divide between warpgroups, and for wider ones the registers lack room.
_WIDTHS_TO_ADD = range(104, 129, 8)


@operator()
def attention_backward(
    grad: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    o: Tensor,
    lse: Tensor,
    ranges: Tensor,
    scale: float,
    softcap: float,
    deterministic: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `attention`'s q, k and v, from that of its output."""
    sizes = check_heads(q, k, v)
    check_ranges(sizes, ranges)
    sizes.check("grad", grad, "BMHE", [q.dtype])
    sizes.check("o", o, "BMHE", [q.dtype])
    sizes.check("lse", lse, "BHM", F32)
    parameters = parameters_of(q, v, scale, softcap)
    dq, dk, dv = (x.new_empty(x.shape) for x in (q, k, v))
    if shapes_only.get() or not q.numel() or not k.numel():
        return dq.zero_(), dk.zero_(), dv.zero_()
    tensors = by_head(q, k, v, o, grad, dq, dk, dv)
    write_gradients(parameters, tensors, lse, ranges, (scale, softcap), deterministic)
    return dq, dk, dv


def _adding_pays(q: Tensor, v: Tensor, softcap: float) -> bool:
    """Whether one kernel should make all three gradients. Only Hopper adds whole tiles at once."""
    return (
        not torch.are_deterministic_algorithms_enabled()
        and q.shape[3] == v.shape[3] in _WIDTHS_TO_ADD
        and not softcap
        and (not q.is_cuda or torch.cuda.get_device_capability(q.device) == (9, 0))
    )


def write_gradients(
    parameters: dict[str, object],
    tensors: list[Tensor],
    lse: Tensor,
    ranges: Tensor,
    scalars: tuple[float, float],
    deterministic: bool = False,
) -> None:
    """`tensors` are the kernels' q, k, v, o, do, dq, dk and dv."""
    q, k, v, o, do, dq, dk, dv = tensors
    # The gradient of a sum is one number with no strides, which TMA cannot fetch.
    do = do if do.stride(3) == 1 else do.contiguous()
    stats = new_rows(lse, (4, *lse.shape), torch.float32)
    turned = new_rows(ranges, (len(k), 2, k.shape[2]), torch.int32)
    sums = None
    if not deterministic and _adding_pays(q, v, scalars[1]):
        sums = new_rows(q, q.shape, torch.float32)

    def run(kernel: str, *arguments: object) -> None:
        settings = parameters | {"ADDS_DQ": sums is not None}
        launch(f"flash_attention:{kernel}", settings, *arguments)

    launch("attention_ranges:turn_ranges", {}, ranges, turned)
    run("start_backward", q, k, o, do, lse, ranges, *scalars, stats, sums)
    if sums is None:
        run("backward_q", q, k, v, do, stats, ranges, *scalars, dq)
    run("backward_kv", q, k, v, do, stats, turned, *scalars, dk, dv, sums)
    run("finish_backward", q, k, v, o, do, stats, ranges, turned, *scalars, sums, dq, dk, dv)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    q, k, v, ranges, ctx.scale, ctx.softcap, _, ctx.deterministic = inputs
    ctx.save_for_backward(q, k, v, *output, ranges)
    ctx.mark_non_differentiable(output[1])


def _differentiate(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    q, k, v, o, lse, ranges = ctx.saved_tensors
    settings = ctx.scale, ctx.softcap, ctx.deterministic
    return *attention_backward(grad, q, k, v, o, lse, ranges, *settings), *[None] * 5


torch.library.register_autograd("tilewright::attention", _differentiate, setup_context=_save)
