"""Comparing a quantised result with the float one."""

from torch import Tensor


def assert_near(got: Tensor, wanted: Tensor, share: float, *, any_type: bool = False) -> None:
    """The norm of the difference is less than `share` of that of `wanted`."""
    assert got.shape == wanted.shape
    assert any_type or got.dtype == wanted.dtype
    assert (got.double() - wanted.double()).norm() < share * wanted.double().norm()
