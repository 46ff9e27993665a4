"""Any strides and alignment give the same result."""

import itertools

import pytest
from gemms import EACH, gemm, int_matmul, int_scaled_matmul
from layouts import LAYOUTS

# Rows of the first are whole multiples of 16 bytes along every axis, and of the second along none.
SHAPES = [(144, 272, 160), (131, 259, 133)]


@pytest.mark.parametrize("tensor", ["a", "b", "c", "*"])
@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "aligned"])
@pytest.mark.parametrize("case", EACH)
def test_layout(check, rng, case, layout, tensor):
    for shape in SHAPES:
        check(*case(rng, *shape), layouts={tensor: layout})


@pytest.mark.parametrize("pair", list(itertools.combinations("abc", 2)), ids="".join)
@pytest.mark.parametrize("case", EACH)
def test_two_tensors_swapped(check, rng, case, pair):
    for shape in SHAPES:
        check(*case(rng, *shape), layouts=dict.fromkeys(pair, "swapped"))


@pytest.mark.parametrize("layout", ["off_by_one", "strided", "backwards"])
def test_vector_layout(check, rng, layout):
    check(*int_scaled_matmul(rng, *SHAPES[1]), layouts={"scale": layout})


@pytest.mark.parametrize("shape", [(1, 40, 24), (40, 1, 24), (40, 24, 1), (40, 24, 0)], ids=str)
@pytest.mark.parametrize("layout", ["dense", "swapped_odd", "strided"])
def test_thin_tensors(check, rng, layout, shape):
    """The stride of an axis of size one is arbitrary, and must not reach a tensor map."""
    check(*gemm(rng, *shape), layouts={"*": layout})


@pytest.mark.parametrize("case", EACH)
def test_general_path_over_many_tiles(check, rng, case):
    check(*case(rng, 520, 530, 901), layouts={"*": "odd_rows"}, sms=4, runs=20)


@pytest.mark.parametrize(
    ("case", "tensors"),
    [(gemm, "a"), (gemm, "b"), (gemm, "ab"), (gemm, "c"), (int_matmul, "b"), (int_matmul, "ab")],
)
def test_expected_order(check, rng, case, tensors):
    """`-D layout.NAME` makes the other order the first variant's, and still takes both."""
    other = {"a": "column_major", "b": "row_major", "c": "column_major"}
    defines = {f"layout.{name}": other[name] for name in tensors}
    for layout in ["aligned", "swapped", "dense"]:
        check(*case(rng, 300, 259, 400, **defines), layouts={"*": layout}, sms=4, runs=3)
