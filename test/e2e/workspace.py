"""A launch's workspace, between guard bands."""

import numpy as np
from layouts import GUARD_BYTES

#: A launch must leave this much of the start zero, so that the next one can use it as it is.
COUNTER_BYTES = 128
MARKER = 0xA5


def fresh(size):
    return np.pad(np.zeros(size, np.uint8), GUARD_BYTES, constant_values=MARKER)


def faults(buffer):
    """What launches did wrong to a `fresh` buffer."""
    before, inside, after = np.split(buffer, [GUARD_BYTES, -GUARD_BYTES])
    found = {
        "bytes outside the workspace changed": (before != MARKER).any() or (after != MARKER).any(),
        "the start of the workspace is not zero again": inside[:COUNTER_BYTES].any(),
    }
    return [fault for fault, present in found.items() if present]


class Workspace:
    """`span` is what a launch takes, and is None where the plan asks for nothing."""

    def __init__(self, torch, size):
        self._memory = torch.from_numpy(fresh(size)).cuda() if size else None
        self.span = (self._memory.data_ptr() + GUARD_BYTES, size) if size else None

    def check(self):
        found = faults(self._memory.cpu().numpy()) if self.span else []
        assert not found, found
