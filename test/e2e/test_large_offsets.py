"""Kernels with no dot, at offsets that 32 bits cannot hold. test_launch.py has the GEMMs."""

import example_kernels as examples
import numpy as np
import pytest
import quantizers
import tilewright
from values import Expected, equal

GIGABYTE = 2**30
# Rows repeat with a prime period, so an offset that wraps at a power of two finds another row.
PERIOD = 251


def with_five_rows(rng):
    x = quantizers.lines(rng, "f16", 5, 128)
    yield quantizers.columnwise(x.T, "f16")
    yield quantizers.columnwise(x, "f16")
    for case in quantizers.rowwise, quantizers.absmax, quantizers.one_scale, quantizers.round_trip:
        yield case(x, "f16")
    yield examples.rms_norm(rng, 5, 128, "f16")
    yield examples.softmax_of(x, "f16")


@pytest.mark.parametrize("offset", [0, 1])
def test_rows_a_gigabyte_apart(device, rng, offset):
    """The tensors lie side by side in the first few pages of each gigabyte."""
    import torch

    memory = torch.empty(4 * GIGABYTE + 2**16, dtype=torch.uint8, device=device)
    for path, inputs, expected, defines in with_five_rows(rng):
        expected = {k: v if isinstance(v, Expected) else equal(v) for k, v in expected.items()}
        arguments = {name: np.full_like(value.low, 77) for name, value in expected.items()} | inputs
        for i, (name, array) in enumerate(list(arguments.items())):
            if not isinstance(array, np.ndarray):
                continue
            tensor = torch.from_numpy(np.ascontiguousarray(array)).to(device)
            if array.ndim == 2 and len(array) == 5:
                strides = GIGABYTE // array.itemsize, 1
                far = memory.view(tensor.dtype).as_strided(
                    array.shape, strides, 4096 * i // array.itemsize + offset
                )
                tensor = far.copy_(tensor)
            arguments[name] = tensor
        tilewright.load(path, **defines)(**arguments)
        for name, value in expected.items():
            fault = value.fault(name, arguments[name].contiguous().cpu().numpy())
            assert not fault, f"{path.name}: {fault}"


def past(device):
    """The interpreter would take minutes, so it only shows that the test itself is right."""
    return 2**31 if device == "cuda" else 2**20


@pytest.mark.parametrize("case", quantizers.BY_LINE)
def test_quantising_past_2_to_the_31_elements(device, rng, case):
    import torch

    length = 2048
    repeats = past(device) // (PERIOD * length) + 1
    # A multiple of 8 lines keeps the rows of a transposed x aligned.
    repeats += -repeats % 8
    path, inputs, expected, defines = case(quantizers.lines(rng, "f16", PERIOD, length), "f16")
    x = torch.from_numpy(np.ascontiguousarray(inputs["x"])).to(device)
    x = x.repeat(repeats, 1) if case is quantizers.rowwise else x.repeat(1, repeats)
    q, absmax = tilewright.load(path, **defines)(x)
    for result, period in (q, expected["q"]), (absmax, expected["absmax"].low):
        assert (result.view(repeats, *period.shape) == torch.from_numpy(period).to(device)).all()


def test_one_axis_past_2_to_the_31_elements(device):
    import torch

    period = torch.arange(PERIOD, dtype=torch.float16, device=device)
    x = period.repeat(past(device) // PERIOD + 100)
    tilewright.load(examples.ADD, T="f16")(x, x, x)
    assert (x.view(-1, PERIOD) == 2 * period).all()
