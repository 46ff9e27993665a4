"""The harness notices the faults that it is there to catch."""

import numpy as np
import pytest
from layouts import GUARD_BYTES, LAYOUTS, Placement
from values import equal, within
from workspace import COUNTER_BYTES, faults, fresh


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_byte_written_outside_the_tensor_is_found(layout):
    value = np.arange(30, dtype=np.float16).reshape(2, 3, 5)
    place = Placement(value.shape, value.dtype, LAYOUTS[layout], column_major=False, written=True)
    assert equal(value).fault("c", place.extract("c", place.buffer))
    written = place.buffer.copy()
    place.view(written)[...] = value
    assert not equal(value).fault("c", place.extract("c", written))
    changed = np.flatnonzero(written != place.buffer)
    for at in [changed[0] - 1, changed[-1] + 1]:
        overrun = written.copy()
        overrun[at] = 0
        with pytest.raises(AssertionError, match="1 bytes outside c changed"):
            place.extract("c", overrun)


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (equal(np.float32([1])), np.nextafter(np.float32([1]), 2)),
        (equal(np.float32([1])), np.float32([np.nan])),
        (equal(np.float32([np.nan])), np.float32([1])),
        (equal(np.float32([0.0]), signed_zeros=True), np.float32([-0.0])),
        (equal(np.int64([2**62])), np.int64([2**62 + 1])),
        (equal(np.array([True])), np.uint8([255]).view(bool)),
        (within(np.array([1.0]), 0.25, "f16"), np.float16([1.251])),
    ],
)
def test_a_wrong_value_is_found(expected, actual):
    assert "1 of 1 elements are wrong" in expected.fault("c", actual)


@pytest.mark.parametrize(
    ("at", "fault"),
    [(-1, "outside"), (0, "not zero"), (COUNTER_BYTES - 1, "not zero"), (512, "outside")],
)
def test_a_spoilt_workspace_is_found(at, fault):
    buffer = fresh(512)
    buffer[GUARD_BYTES + COUNTER_BYTES : GUARD_BYTES + 512] = 1
    assert not faults(buffer)
    buffer[GUARD_BYTES + at] = 1
    assert fault in str(faults(buffer))
