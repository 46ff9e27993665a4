"""The weights of a mixture's layers, side by side in memory, so that one launch takes them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tilewright.nn._schemes import Quantized


@dataclass
class Stacks:
    """A mixture and its layers share one. Each tensor starts with (experts, layers of each)."""

    scheme: str = ""
    up: Quantized | None = None
    down: Quantized | None = None
    #: None once the layers may hold something else.
    device: torch.device | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy's layers have memory of their own."""
        return Stacks, ()


def _parts(stack: Tensor) -> list[Tensor]:
    """Each has its own storage object. Of views, `pickle` would write the whole stack for each,
    and tools that look for tied weights would keep only the first. They share the stack's version,
    so a backward pass that has saved the stack notices a write to any of them."""
    memory, like = stack.untyped_storage(), stack[0, 0]
    size = like.nbytes
    return [
        stack.detach().set_(memory[i * size : (i + 1) * size], 0, like.shape, like.stride())
        for i in range(stack.shape[0] * stack.shape[1])
    ]


def _holds(stack: Tensor, tensors: Sequence[Tensor]) -> bool:
    start, size = stack.data_ptr(), stack[0, 0].nbytes
    return stack.shape[0] * stack.shape[1] == len(tensors) and all(
        (each.data_ptr(), each.shape, each.dtype)
        == (start + i * size, stack.shape[2:], stack.dtype)
        for i, each in enumerate(tensors)
    )


def are_alike(layers: Sequence[Any]) -> bool:
    """Whether these quantised layers differ only in the values of their weights."""

    def kind(layer: Any) -> tuple[object, ...]:
        tensors = [(t.shape, t.dtype, t.device) for t in layer._quantized() if t is not None]
        return layer._form.scheme, layer._form.columns, *tensors

    return len(set(map(kind, layers))) == 1


@torch.inference_mode(False)
def stack(layers: Sequence[Any], count: int, old: Quantized | None) -> Quantized:
    """Moves the weights of `count` experts' layers together, but for those that are in `old`."""
    tensors = []
    for i, name in enumerate(layers[0]._BUFFERS):
        held, kept = [layer._buffers[name] for layer in layers], old[i] if old else None
        if held[0] is None:
            continue
        if kept is None or not _holds(kept, held):
            kept = torch.stack(held).unflatten(0, (count, -1))
            for layer, part in zip(layers, _parts(kept), strict=True):
                layer._buffers[name] = part
        tensors.append(kept.detach())
    return Quantized(*tensors)
