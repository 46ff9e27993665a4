"""Places a tensor in a larger buffer, whose other bytes expose stray reads and writes."""

from dataclasses import dataclass

import numpy as np
from values import is_float

GUARD_BYTES = 4096


@dataclass(frozen=True)
class Layout:
    #: The contiguous axis is the other one than the kernel declares.
    swapped: bool = False
    #: Rows are rounded up to this many bytes, and then `gap` elements are added.
    row_multiple: int = 1
    gap: int = 0
    #: Elements by which the base misses alignment.
    offset: int = 0
    #: The distance between neighbours in a row.
    step: int = 1
    #: Every stride is negative.
    backwards: bool = False


LAYOUTS = {
    "aligned": Layout(row_multiple=16, gap=16),
    "dense": Layout(),
    "swapped": Layout(swapped=True, row_multiple=16, gap=16),
    "swapped_odd": Layout(swapped=True, row_multiple=16, gap=1),
    "odd_rows": Layout(row_multiple=16, gap=1),
    "off_by_one": Layout(row_multiple=16, offset=1),
    "strided": Layout(step=3),
    "backwards": Layout(backwards=True, gap=2),
}


def filler(dtype, written):
    """NaN or 127 round an input. An output's marker differs, so copied padding shows too."""
    if is_float(dtype):
        return 0xFE if written else 0xFF
    return 0xA5 if written else 0x7F


class Placement:
    """A tensor inside `buffer`: `start` counts bytes and `strides` elements."""

    def __init__(self, shape, dtype, layout, column_major, written):
        self.shape, self.dtype = shape, dtype
        self.filler = filler(dtype, written)
        size = dtype.itemsize
        axes = list(reversed(range(len(shape))))
        if len(axes) > 1 and column_major != layout.swapped:
            axes[:2] = axes[1], axes[0]

        row_bytes = max(shape[axes[0]], 1) * layout.step * size
        row_bytes += -row_bytes % layout.row_multiple
        span = row_bytes // size + layout.gap
        self.strides = [layout.step] * len(shape)
        for axis in axes[1:]:
            self.strides[axis] = span
            span *= max(shape[axis], 1)

        # Two more rows, so that a store just past the last one lands in the guard.
        guard = GUARD_BYTES + min(2 * row_bytes // 256 * 256, 1 << 20)
        self.start = guard + layout.offset * size
        self.buffer = np.full(self.start + span * size + guard, self.filler, np.uint8)
        if layout.backwards:
            self.start += (span - 1) * size
            self.strides = [-stride for stride in self.strides]

    def view(self, buffer):
        strides = [stride * self.dtype.itemsize for stride in self.strides]
        return np.ndarray(self.shape, self.dtype, buffer, self.start, strides)

    def extract(self, name, buffer):
        """The tensor in a copy of `self.buffer` that a kernel wrote to."""
        outside = buffer.copy()
        self.view(outside)[...] = self.view(self.buffer)
        stray = np.flatnonzero(outside != self.buffer) - self.start
        assert not stray.size, (
            f"{stray.size} bytes outside {name} changed, first at {stray[:4].tolist()} from its "
            f"base; its shape is {self.shape} and its strides are {self.strides}"
        )
        return self.view(buffer)
