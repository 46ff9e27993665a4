"""examples/attention.mlir with any head size, and where only the true result is finite."""

import ml_dtypes
import numpy as np
import pytest
from command import tilewright
from example_kernels import ATTENTION, attention, attention_of
from values import DTYPES, Expected, integers, quietly, rounded, wide

each_mask = pytest.mark.parametrize("causal", [False, True], ids=["full", "causal"])
each_type = pytest.mark.parametrize("element", ["bf16", "f16"])
#: Each width of tile, filled and not.
HEAD_SIZES = [8, 24, 40, 72, 96, 120, 136, 200, 256]
#: A key that scores this far below the top weighs less than anything in f32.
OUTWEIGHED = 200


def largest(element):
    return float(ml_dtypes.finfo(DTYPES[element]).max)


def ordinary(rng, m, n, d=128, heads=2):
    """q, k and v in f64. The scores are exact in f32."""
    q, k = (wide(integers(rng, "f16", heads, length, d)) / 2 for length in (m, n))
    return q, k, rng.normal(size=(heads, n, d))


@quietly
def one_query(query, k, v, element):
    """The bounds on its result, from the keys that count. They allow no infinity."""
    scores = wide(k) @ wide(query) / np.sqrt(len(query))
    gaps = scores.max(initial=-np.inf) - scores
    counts = ~(gaps > OUTWEIGHED) & (scores != -np.inf)
    # The bounds grow with the scores. Between keys that tie, zero would do as well.
    if not gaps[counts].any():
        query = np.zeros_like(query)
    case = attention_of(query[None, None], k[None, counts], v[None, counts], False, element)
    top = largest(element)
    return [wide(bound[0, 0]).clip(-top, top) for bound in (case[2]["o"].low, case[2]["o"].high)]


def case_of(q, k, v, causal, element):
    """The first arguments of `check`. No query's bounds depend on what is hidden from it."""
    q, k, v = (rounded(x, element) for x in (q, k, v))
    low, high = np.empty((2, *q.shape))
    for h, m in np.ndindex(q.shape[:2]):
        seen = slice(m + 1 if causal else None)
        low[h, m], high[h, m] = one_query(q[h, m], k[h, seen], v[h, seen], element)
    expected = {"o": Expected(rounded(low, element), rounded(high, element))}
    defines = {"T": element, "D": q.shape[2], "CAUSAL": str(causal).lower()}
    return ATTENTION, {"q": q, "k": k, "v": v}, expected, defines


def finite_case_of(*arguments):
    case = case_of(*arguments)
    assert np.isfinite(wide(case[2]["o"].low)).all()
    return case


@each_mask
@pytest.mark.parametrize("d", HEAD_SIZES)
def test_head_size(check, rng, d, causal):
    check(*attention(rng, 2, 131, 259, causal, d))
    check(*attention(rng, 2, 131, 259, causal, d), layouts={"*": "swapped_odd"})
    # The first head's scores overflow, so it goes key by key.
    q, k, v = ordinary(rng, 131, 150, d)
    q[0], k[0] = q[0] * 2.0**100, k[0] * 2.0**100
    for layout in ["aligned", "swapped_odd"]:
        check(*finite_case_of(q, k, v, causal, "bf16"), layouts={"*": layout})


@pytest.mark.parametrize("device", ["cpu"])
def test_every_head_size_in_the_interpreter(check, rng):
    for d in range(8, 257, 8):
        check(*attention(rng, 1, 9, 140, False, d))


@pytest.mark.parametrize(
    ("d", "causal"), [(8, "true"), (72, "true"), (192, "false"), (256, "true")]
)
def test_no_head_size_spills(tmp_path, d, causal):
    defines = ["-D", f"D={d}", "-D", f"CAUSAL={causal}"]
    assert tilewright("compile", ATTENTION, *defines, "-o", tmp_path / "attention.twm") == ""


@each_mask
@each_type
@pytest.mark.parametrize(
    ("n", "first", "end"), [(200, 0, 128), (400, 0, 390), (400, 128, 256), (200, 128, 200)]
)
def test_keys_that_score_minus_infinity(check, rng, n, first, end, element, causal):
    """A causal query that sees nothing else gets zeros."""
    q, k, v = ordinary(rng, n, n)
    q[..., 0], k[:, first:end, 0] = 1, -np.inf
    check(*finite_case_of(q, k, v, causal, element))


@each_mask
@each_type
def test_first_keys_with_the_lowest_finite_score(check, rng, element, causal):
    q, k, v = ordinary(rng, 200, 200)
    k[..., 0], k[:, :128] = 0, 0
    q[..., 0], k[:, :128, 0] = largest(element), -largest(element)
    check(*finite_case_of(q, k, v, causal, element))


@each_mask
@pytest.mark.parametrize(
    ("element", "power"), [*(("bf16", p) for p in (8, 12, 15, 40, 61, 62, 100, 126)), ("f16", 14)]
)
def test_large_scores(check, rng, element, power, causal):
    """From 2^23 up, a top's rounding outweighs the weights. From 2^128, the score overflows."""
    q, k, v = ordinary(rng, 140, 260)
    # In the second head, every score is far below zero.
    q[1], k[1] = -np.abs(q[1]), np.abs(k[1])
    check(*finite_case_of(q * 2.0**power, k * 2.0**power, v, causal, element))


@each_mask
@each_type
def test_every_element_at_the_end_of_the_range(check, rng, element, causal):
    q, k, v = (np.full((2, 140, 128), largest(element)) for _ in "qkv")
    k[1], v[1] = -k[1], -v[1]
    check(*finite_case_of(q, k, v, causal, element))


@each_mask
@each_type
def test_the_largest_values(check, rng, element, causal):
    """Their sum overflows f32, or the weights round up and take their mean past the range."""
    q, k, v = ordinary(rng, 140, 260, heads=3)
    v[0], v[1] = largest(element), np.sign(v[1]) * largest(element)
    # Every weight but the first is just over a half, where rounding moves it most.
    q[2], k[2], v[2] = 0, 0, largest(element)
    q[2, :, 0], k[2, 0, 0] = 1, 7.5
    q[2, :, 1], k[2, 0, 1] = np.arange(140), 2.0**-9
    check(*finite_case_of(q, k, v, causal, element))


@each_mask
def test_ordinary_rows_beside_one_that_overflows(check, rng, causal):
    """Most queries have a huge element that meets only zeros, and costs the rest no accuracy."""
    q, k, v = ordinary(rng, 300, 300)
    q[:, 20:, 0], k[..., 0] = 2.0**100, 0
    q[:, [5, 290]] = 0
    q[:, [5, 290], 1] = largest("bf16")
    check(*finite_case_of(q, k, v, causal, "bf16"), sms=2, runs=5)


@each_type
@pytest.mark.parametrize("poison", [np.inf, -np.inf, np.nan])
@pytest.mark.parametrize("tensor", ["k", "v"])
def test_poison_that_no_query_sees(check, rng, tensor, poison, element):
    q, k, v = ordinary(rng, 150, 300)
    {"k": k, "v": v}[tensor][:, 150:] = poison
    check(*finite_case_of(q, k, v, True, element))


@pytest.mark.parametrize("tensor", ["k", "v"])
def test_nan_reaches_only_the_queries_that_see_it(check, rng, tensor):
    places = [1, 63, 64, 127, 128, 199]
    q, k, v = ordinary(rng, 200, 200, heads=len(places))
    for head, place in enumerate(places):
        {"k": k, "v": v}[tensor][head, place] = np.nan
    case = case_of(q, k, v, True, "bf16")
    spoilt = np.isnan(wide(case[2]["o"].low)).any(axis=2)
    assert np.array_equal(spoilt, np.arange(200) >= np.array(places)[:, None])
    check(*case, sms=2, runs=5)


@each_mask
def test_nan_in_a_query_spoils_no_other(check, rng, causal):
    q, k, v = ordinary(rng, 200, 200)
    q[0, 3, 7] = q[1, 199, 0] = np.nan
    check(*case_of(q, k, v, causal, "bf16"))
