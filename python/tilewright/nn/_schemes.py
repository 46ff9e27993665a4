"""The ways to quantise a linear layer: how each rounds a weight, and which kernels multiply by it.

Weights are rounded in plain PyTorch, since models are often converted on the host, where the
interpreter would take minutes.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from tilewright._arrays import unbox
from tilewright._errors import ArgumentError
from tilewright.ops._checks import E4M3
from tilewright.ops._fp8 import BLOCK
from tilewright.ops._weights import GROUP_SIZES, check_group_size, w4a16_repack

#: A shipped kernel's name, and its parameters.
Program = tuple[str, dict[str, object]]


class Quantized(NamedTuple):
    """A weight, as its scheme's kernel takes it."""

    values: Tensor
    scale: Tensor
    zero: Tensor | None = None


def as_held(values: Tensor) -> Tensor:
    """A layer holds fp8 as bytes, since gloo cannot broadcast a buffer of fp8."""
    return values.view(torch.uint8) if values.dtype == E4M3 else values


def pack_nibbles(numbers: Tensor) -> Tensor:
    """Two numbers from 0 to 15 in each byte of a row, the first in its low half."""
    even = pad(numbers.to(torch.uint8), (0, numbers.shape[1] % 2))
    return even[:, ::2] | even[:, 1::2] << 4


def unpack_nibbles(packed: Tensor, columns: int) -> Tensor:
    return torch.stack([packed & 15, packed >> 4], -1).flatten(-2)[..., :columns]


def hold_nibbles(numbers: Tensor) -> Tensor:
    """What `ops.w4a16_repack` gives, but as int32, since gloo cannot broadcast int16."""
    halves = w4a16_repack(pack_nibbles(numbers))
    return halves.flatten().view(torch.int32).view(len(halves), halves.shape[1] // 2)


def held_nibbles(held: Tensor, columns: int) -> Tensor:
    """Undoes that, also for a stack."""
    pairs = held.flatten().view(torch.uint8)
    fields = torch.stack([pairs & 15, pairs >> 4], -1)
    blocks = fields.view(*held.shape[:-1], held.shape[-1] // 8, 16, 4)
    return blocks.mT.flatten(-3)[..., :columns]


def _largest(blocks: Tensor) -> Tensor:
    return blocks.amax((1, 3), keepdim=True).float()


def _divide(top: Tensor, limit: float) -> Tensor:
    # On a GPU, PyTorch would turn a division by a plain number into a multiplication.
    return top / top.new_full((1,), limit)


def in_16_bits(dtype: torch.dtype) -> torch.dtype:
    return torch.bfloat16 if dtype == torch.float32 else dtype


class Scheme(ABC):
    """Each block of a weight shares a scale. A grid has one entry for each block."""

    #: The type of each number in `Quantized.values`, once it is unpacked.
    storage: ClassVar[torch.dtype]
    #: Whether the input is quantised too, by rows or by groups as wide as a block.
    quantizes_input: ClassVar[bool] = True
    bits: ClassVar[int] = 8
    block_rows: ClassVar[int] = 1
    #: The width of a block, or None for a whole row.
    group_size: int | None = None
    zeros: bool = False

    def _unbox_fields(self) -> None:
        """A scheme's `repr` is its key, so it cannot hold NumPy's scalars."""
        vars(self).update({name: unbox(value) for name, value in vars(self).items()})

    @abstractmethod
    def _round(self, blocks: Tensor) -> Quantized:
        """From (down, rows, across, columns): numbers of that shape, and grids that broadcast."""

    @abstractmethod
    def product(self, x: torch.dtype, scale: torch.dtype, out: torch.dtype) -> Program:
        """The kernel of a layer whose input, scales and result have these types."""

    def quantizer(self, x: torch.dtype) -> Program | None:
        """The kernel that gives an input's values and scales, if the product takes those."""
        return None

    def grid_shape(self, rows: int, columns: int) -> tuple[int, int]:
        across = -(-columns // self.group_size) if self.group_size else 1
        return -(-rows // self.block_rows), across

    def to_grid(self, table: Tensor) -> Tensor:
        """From the kernel's arrangement of scales or zeros, to that of the blocks."""
        if self.group_size is None:
            return table[..., None]
        return table.mT if self.block_rows == 1 else table

    def from_grid(self, grid: Tensor) -> Tensor:
        """A new tensor, which the kernel can take."""
        table = self.to_grid(grid) if self.group_size else grid[:, 0]
        is_rounded_by_kernel = self.group_size and not self.quantizes_input
        dtype = table.dtype if is_rounded_by_kernel else torch.float32
        return table.to(dtype, copy=True, memory_format=torch.contiguous_format)

    def _to_blocks(self, matrix: Tensor) -> Tensor:
        *leading, rows, columns = matrix.shape
        down, across = self.grid_shape(rows, columns)
        height, width = self.block_rows, self.group_size or max(columns, 1)
        if (down * height, across * width) != (rows, columns):
            matrix = pad(matrix, (0, across * width - columns, 0, down * height - rows))
        return matrix.reshape(*leading, down, height, across, width)

    def quantize(self, weight: Tensor) -> Quantized:
        rows, columns = weight.shape
        numbers, *grids = self._round(self._to_blocks(weight.detach()))
        numbers = numbers.flatten(2).flatten(0, 1)[:rows, :columns]
        values = hold_nibbles(numbers) if self.bits == 4 else numbers.to(self.storage)
        tables = [self.from_grid(grid[:, 0, :, 0]) for grid in grids if grid is not None]
        return Quantized(as_held(values.contiguous()), *tables)

    def dequantize(self, w: Quantized, columns: int, dtype: torch.dtype) -> Tensor:
        """The tensors may be stacks, with further axes in front."""
        numbers = held_nibbles(w.values, columns) if self.bits == 4 else w.values
        blocks = self._to_blocks(numbers.view(self.storage).float())
        if self.bits == 4:
            blocks = blocks - (8 if w.zero is None else self.to_grid(w.zero)[..., None, :, None])
        floats = (blocks * self.to_grid(w.scale)[..., None, :, None]).to(dtype)
        return floats.flatten(-2).flatten(-3, -2)[..., : numbers.shape[-2], :columns].contiguous()


def _round_to_int8(blocks: Tensor) -> Quantized:
    """As `ops.quantize_with_scales` does."""
    top = _largest(blocks.abs())
    return Quantized((blocks / top).mul_(127).round_().nan_to_num_(0), _divide(top, 127))


def _group_scale(span: Tensor, steps: float, dtype: torch.dtype) -> Tensor:
    """In the weight's type, and already rounded as the kernel will round it."""
    return _divide(span, steps).to(dtype).to(in_16_bits(dtype)).to(dtype)


def _steps(blocks: Tensor, scale: Tensor) -> Tensor:
    return (blocks / scale.float()).round_().nan_to_num_(0)


@dataclass(frozen=True)
class W8A8(Scheme):
    """int8 weights, scaled by output channel, and int8 inputs, scaled by token."""

    storage = torch.int8

    def _round(self, blocks: Tensor) -> Quantized:
        return _round_to_int8(blocks)

    def product(self, x: torch.dtype, scale: torch.dtype, out: torch.dtype) -> Program:
        return "w8a8_linear", {"T": out, "SCALE": scale}

    def quantizer(self, x: torch.dtype) -> Program:
        return "quantize_rowwise", {"T": x, "AS_SCALE": True}


@dataclass(frozen=True)
class W8A16(Scheme):
    """int8 weights, scaled by output channel or by group, and 16-bit inputs."""

    group_size: int | None = None
    storage = torch.int8
    quantizes_input = False

    def __post_init__(self) -> None:
        self._unbox_fields()
        if self.group_size is not None:
            check_group_size(self.group_size)

    def _round(self, blocks: Tensor) -> Quantized:
        if self.group_size is None:
            return _round_to_int8(blocks)
        scale = _group_scale(_largest(blocks.abs()), 127, blocks.dtype)
        return Quantized(_steps(blocks, scale).clamp_(-128, 127), scale)

    def product(self, x: torch.dtype, scale: torch.dtype, out: torch.dtype) -> Program:
        types = {"T": in_16_bits(x), "SCALE": scale, "OUT": out}
        return "w8a16_linear", {"GROUP": self.group_size or 0, **types}


@dataclass(frozen=True)
class W4A16(Scheme):
    """4-bit weights, scaled by group, and 16-bit inputs. With `zeros`, a group has a zero point."""

    group_size: int = 128
    zeros: bool = False
    storage = torch.uint8
    quantizes_input = False
    bits = 4

    def __post_init__(self) -> None:
        self._unbox_fields()
        check_group_size(self.group_size)
        if not isinstance(self.zeros, bool):
            raise ArgumentError(f"zeros is {self.zeros!r}, but must be True or False")

    def _round(self, blocks: Tensor) -> Quantized:
        if not self.zeros:
            scale = _group_scale(_largest(blocks.abs()), 7.5, blocks.dtype)
            return Quantized(_steps(blocks, scale).add_(8).clamp_(0, 15), scale)
        above, below = _largest(blocks).clamp(min=0), _largest(-blocks).clamp(min=0)
        scale = _group_scale(above + below, 15, blocks.dtype)
        zero = _steps(below, scale).clamp_(0, 15)
        numbers = _steps(blocks, scale).add_(zero).clamp_(0, 15)
        return Quantized(numbers, scale, zero.to(scale.dtype))

    def product(self, x: torch.dtype, scale: torch.dtype, out: torch.dtype) -> Program:
        types = {"T": in_16_bits(x), "SCALE": scale, "OUT": out, "REPACKED": True}
        return "w4a16_linear", {"GROUP": self.group_size, "HAS_ZERO": self.zeros, **types}


class _Fp8(Scheme):
    storage = E4M3

    def _round(self, blocks: Tensor) -> Quantized:
        """As the quantisers of `ops` do."""
        limit = torch.finfo(E4M3).max
        scale = _divide(_largest(blocks.abs()), limit)
        return Quantized((blocks / scale).nan_to_num_(0, 0, 0).clamp_(-limit, limit), scale)

    def product(self, x: torch.dtype, scale: torch.dtype, out: torch.dtype) -> Program:
        return f"fp8_{'block' if self.group_size else 'row'}_scaled_matmul", {"OUT": out}

    def quantizer(self, x: torch.dtype) -> Program:
        if self.group_size:
            return "fp8_quantize_1x128", {"T": x}
        return "fp8_quantize_rowwise", {"T": x}


@dataclass(frozen=True)
class Fp8Rows(_Fp8):
    """e4m3 weights, scaled by output channel, and e4m3 inputs, scaled by token."""


@dataclass(frozen=True)
class Fp8Blocks(_Fp8):
    """e4m3 weights, scaled by blocks of 128 x 128, and e4m3 inputs, by blocks of 1 x 128."""

    block_rows = BLOCK
    group_size = BLOCK


#: Every scheme, by its `repr`, which is how an operator or a graph names one.
SCHEMES: dict[str, Scheme] = {
    repr(scheme): scheme
    for scheme in (
        *(W8A8(), Fp8Rows(), Fp8Blocks()),
        *(W8A16(size) for size in (None, *GROUP_SIZES)),
        *(W4A16(size, zeros) for size in GROUP_SIZES for zeros in (False, True)),
    )
}
_NAMED = {
    "w8a8": W8A8(),
    "w8a16": W8A16(),
    "w4a16": W4A16(),
    "fp8_rows": Fp8Rows(),
    "fp8_blocks": Fp8Blocks(),
}


def as_scheme(scheme: Scheme | str) -> Scheme:
    found = _NAMED.get(scheme.lower()) if isinstance(scheme, str) else SCHEMES.get(repr(scheme))
    if found is None:
        raise ArgumentError(
            f"scheme is {scheme!r}, but must be one of {', '.join(map(repr, _NAMED))}, "
            "or an object such as W4A16(group_size=64)"
        )
    return found
