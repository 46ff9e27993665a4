"""A quantised layer under the tensor parallelism of `torch.distributed`.

The layer keeps plain tensors, which hold its own part of the weight. Its input, its output, its
bias and its state dictionary are `DTensor`s, as a float layer's are.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tilewright._errors import ArgumentError
from tilewright.nn._checkpoint import SCALE, SHAPE
from tilewright.nn._schemes import SCHEMES, Quantized, Scheme, as_held, held_nibbles, hold_nibbles
from tilewright.nn._weight import Form
from tilewright.ops._checks import E4M3

#: The attribute that a parallel style sets on a layer, once it has distributed its tensors.
DISTRIBUTED = "_distribute_module_applied"


def _library() -> Any:
    """Importing it takes a second, and a program that has a `DTensor` has done so."""
    return sys.modules.get("torch.distributed.tensor")


def is_distributed(tensor: object) -> bool:
    return _library() is not None and isinstance(tensor, _library().DTensor)


def gathered(tensor: Any) -> Any:
    if not is_distributed(tensor):
        return tensor
    if tensor.dtype != E4M3:
        return tensor.detach().full_tensor()
    held = tensor.from_local(as_held(tensor.to_local()), tensor.device_mesh, tensor.placements)
    return held.full_tensor().view(E4M3)


@dataclass(frozen=True)
class Split:
    mesh: Any
    #: 0 shares out a weight's output features, as `ColwiseParallel` does, and 1 its input features.
    axis: int

    @staticmethod
    def of(weight: Any) -> "Split | None":
        """None, unless the weight is cut along one axis, over a mesh of one axis."""
        if not is_distributed(weight) or weight.device_mesh.ndim > 1:
            return None
        (placement,) = weight.placements
        is_cut = type(placement) is _library().Shard
        return Split(weight.device_mesh, placement.dim) if is_cut else None

    def check(self, name: str, scheme: Scheme, shape: tuple[int, int]) -> None:
        # A state dictionary packs eight values, or eight zero points, into each word.
        packing = 32 // scheme.bits if not scheme.quantizes_input else 1
        if self.axis == 0:
            side, unit = "out_features", packing if scheme.zeros else scheme.block_rows
        else:
            side, unit = "in_features", scheme.group_size or packing
        if shape[self.axis] % (unit * self.mesh.size()):
            raise ArgumentError(
                f"{name} has {shape[self.axis]} {side}, but {scheme} needs a multiple of {unit} "
                f"for each of {self.mesh.size()} processes"
            )

    def _cuts_scales(self, scheme: Scheme) -> bool:
        return self.axis == 0 or scheme.group_size is not None

    def take(self, weight: Quantized, form: Form) -> tuple[Quantized, Form]:
        """This process's part of a whole weight."""
        scheme, count = SCHEMES[form.scheme], self.mesh.size()
        self.check("the layer", scheme, (len(weight.values), form.columns))

        def own(matrix: Tensor) -> Tensor:
            part: Tensor = matrix.tensor_split(count, self.axis)[self.mesh.get_local_rank()]
            return part.clone(memory_format=torch.contiguous_format)

        tables = [each for each in weight[1:] if each is not None]
        if self._cuts_scales(scheme):
            tables = [scheme.from_grid(own(scheme.to_grid(each))) for each in tables]
        columns = form.columns // count if self.axis == 1 else form.columns
        if scheme.bits == 4:
            values = hold_nibbles(own(held_nibbles(weight.values, form.columns)))
        else:
            values = own(weight.values)
        return Quantized(values, *tables), form._replace(columns=columns, is_part=True)

    def join(self, part: Tensor, axis: int | None) -> Tensor:
        placement = _library().Replicate() if axis is None else _library().Shard(axis)
        whole: Tensor = _library().DTensor.from_local(part, self.mesh, [placement])
        return whole

    def join_entries(self, entries: dict[str, Tensor], scheme: Scheme) -> dict[str, Tensor]:
        """Makes the state dictionary of a part into that of the whole."""
        joined = {}
        for name, part in entries.items():
            if name == SHAPE:
                part[self.axis] *= self.mesh.size()
                joined[name] = part
            else:
                is_cut = name != SCALE or self._cuts_scales(scheme)
                joined[name] = self.join(part, self.axis if is_cut else None)
        return joined

    def run(self, multiply: Callable[[Tensor, Tensor | None], Tensor], x: Any, bias: Any) -> Tensor:
        from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

        if not isinstance(x, DTensor):
            raise ArgumentError("x is a plain tensor, but a layer that is split takes a DTensor")
        last = Shard(x.dim() - 1)
        if self.axis == 0:
            x = x.redistribute(placements=[Replicate()]).to_local(grad_placements=[Partial()])
            bias = None if bias is None else bias.redistribute(placements=[Shard(0)]).to_local()
        else:
            x = x.redistribute(placements=[last]).to_local()
            if bias is not None:
                # The processes' results are added up, so only one of them may hold the bias.
                bias = bias.to_local(grad_placements=[Partial()]) * (
                    self.mesh.get_local_rank() == 0
                )
        return DTensor.from_local(multiply(x, bias), self.mesh, [Partial() if self.axis else last])
