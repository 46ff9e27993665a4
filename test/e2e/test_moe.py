"""The kernels of a mixture of experts. Sums are of whole numbers, so no order changes them."""

import numpy as np
import pytest
from fused import activate
from gemms import schedule, with_type
from locations import ROOT
from values import integers, matmul, rounded, wide, within

SORT, UP, DOWN = (ROOT / "kernels" / f"moe_{name}.mlir" for name in ("sort", "up", "down"))
# Three experts are known. The last block is cut short.
EXPERTS, ROWS = np.array([2, -1, 0, 3, 2], np.int32), 4 * 128 + 37

each_case = pytest.mark.parametrize(
    ("n", "k", "element", "layout", "defines"),
    [
        (136, 144, "bf16", "aligned", {}),
        (136, 144, "f16", "aligned", schedule(dynamic="true")),
        (13, 77, "bf16", "dense", {}),
        (24, 40, "bf16", "swapped", {}),
        (8, 0, "bf16", "aligned", {}),
    ],
    ids=str,
)


def by_expert(rows, w):
    known = {e: matmul(rows, each.T) for e, each in enumerate(w)}
    nothing = np.zeros((ROWS, w.shape[1]))
    return np.array([known.get(EXPERTS[p // 128], nothing)[p] for p in range(ROWS)])


@each_case
def test_up(check, rng, n, k, element, layout, defines):
    x, ids = integers(rng, element, 50, k), rng.integers(-5, 55, ROWS, np.int32)
    ids[:2] = -(2**31), 2**31 - 1
    w = rounded(wide(integers(rng, element, 3, 2 * n, k)) / 16, element)
    rows = np.where(((ids >= 0) & (ids < 50))[:, None], wide(x)[ids % 50], 0)
    pairs = by_expert(rows, w).reshape(ROWS, 2, n).mT.reshape(ROWS, 2 * n)
    inputs = {"x": x, "w": w, "ids": ids, "experts": EXPERTS, "N": n}
    expected = {"h": within(*activate("swiglu", pairs), element)}
    check(UP, inputs, expected, with_type(element, defines), layouts={"*": layout}, sms=2, runs=3)


def down(rng, n, k, element, ids, y):
    """The inputs, then the ids that are inside y, and their rows."""
    h, w = integers(rng, element, ROWS, k), integers(rng, element, 3, n, k)
    weights = rng.integers(-8, 9, ROWS).astype(np.float32) / 4
    inputs = {"h": h, "w": w, "ids": ids, "weights": weights, "experts": EXPERTS, "y": y}
    inside = (ids >= 0) & (ids < len(y))
    return inputs, ids[inside], (by_expert(h, w) * weights[:, None])[inside]


@each_case
def test_down_scatters(check, rng, n, k, element, layout, defines):
    y, ids = integers(rng, element, 500, n), rng.permutation(600)[:ROWS].astype(np.int32) - 20
    # The rows past the end of the last block must not land on row 0.
    ids[ids == 0] = -1
    inputs, inside, rows = down(rng, n, k, element, ids, y.copy())
    y[inside] = rounded(rows, element)
    check(DOWN, inputs, {"y": y}, with_type(element, defines), layouts={"*": layout}, sms=2, runs=3)


@pytest.mark.parametrize(("n", "k", "out"), [(136, 144, "f32"), (13, 77, "f32"), (136, 1, "f16")])
def test_down_adds(check, rng, n, k, out):
    y, ids = integers(rng, out, 90, n), rng.integers(-5, 95, ROWS, np.int32)
    inputs, inside, rows = down(rng, n, k, "bf16", ids, y)
    total = wide(y)
    np.add.at(total, inside, rows)
    check(DOWN, inputs, {"y": rounded(total, out)}, {"ADD": "true", "OUT": out}, sms=2, runs=3)


ROUTES = {
    "one token": (64, [63, 7, 8, 0]),
    "uneven": (5, np.repeat([4, 0, 1, 3], [1, 127, 128, 2000])),
    "each just past a block": (3, np.repeat([0, 1, 2, -1], 129)),
    "unknown experts": (2, [0, 2, -1, 1, 2**31 - 1, -(2**31), 0, 3]),
    "no experts": (0, [0, 1, 2, 3]),
}


@pytest.mark.parametrize("route", ROUTES)
def test_sort(check, rng, route):
    count, choices = ROUTES[route]
    choices = rng.permutation(choices).astype(np.int32)
    given = rng.random(len(choices), np.float32)
    blocks = len(choices) // 128 + min(count + 1, len(choices))
    slots, experts = np.full(blocks * 128, -1, np.int32), np.full(blocks, -1, np.int32)
    groups = np.where((choices >= 0) & (choices < count), choices, count)
    for e in range(count + 1):
        before, own = (groups < e).sum(), np.flatnonzero(groups == e)
        rows = 128 * (before // 128 + min(e, before)) + np.arange(len(own))
        assert (experts[rows // 128] == -1).all(), "two experts share a block"
        slots[rows], experts[rows // 128] = own, e
    weights = np.append(given * (groups < count), np.float32(0))[slots]
    inputs = {"choices": choices, "choice_weights": given, "top": 4, "count": count}
    expected = {"slots": slots, "tokens": slots // 4, "weights": weights, "experts": experts}
    check(SORT, inputs | {"P": len(slots)}, expected, sms=2, runs=3)
