"""The attention operators against the plain formula in float64, on either device."""

import math
import re
from collections.abc import Callable

import pytest
import torch as pt
from tilewright import KERNELS, ArgumentError, ops
from tilewright.ops import _attention, _attention_backward, _library
from torch.testing import assert_close

F16, BF16, I32 = pt.float16, pt.bfloat16, pt.int32


def replace_launch(monkeypatch: pytest.MonkeyPatch, launch: Callable[..., None]) -> None:
    for module in (_attention, _attention_backward):
        monkeypatch.setattr(module, "launch", launch)


def formula(
    q, k, v, causal=False, window_size=(-1, -1), corner=None, softcap=0, softmax_scale=None
):
    """The output and the log sums of one sequence, whose tensors are (positions, heads, width)."""
    q, k, v = (x.double().transpose(0, 1) for x in (q, k, v))
    k, v = (x.repeat_interleave(len(q) // len(x), 0) for x in (k, v))
    scores = q @ k.mT * (softmax_scale or q.shape[2] ** -0.5)
    scores = softcap * (scores / softcap).tanh() if softcap else scores
    m, n = scores.shape[1:]
    ahead = pt.arange(n) - pt.arange(m)[:, None] - (0 if corner == "top_left" else n - m)
    left, right = (math.inf if side < 0 else side for side in window_size)
    seen = ((ahead >= -left) & (ahead <= (0 if causal else right))).to(q.device)
    sees = seen.any(1, keepdim=True)
    weights = scores.masked_fill(~seen & sees, -math.inf).softmax(2) * sees
    return (weights @ v).transpose(0, 1), scores.masked_fill(~seen, -math.inf).logsumexp(2)


def assert_near(got, want):
    """Each row is within the roundings of its weights and its result, with room for cancelling."""
    assert got.shape == want.shape
    if want.numel():
        rows = want.abs().amax(-1, keepdim=True)
        bound = 2 * pt.finfo(got.dtype).eps * (rows + rows[rows > 0].median().nan_to_num())
        assert ((got.double() - want).abs() <= bound).all()


def assert_right(got, sequences, **options):
    """`got` has an output and log sums for each of the sequences' (q, k, v)."""
    for o, lse, tensors in zip(*got, sequences, strict=True):
        want_o, want_lse = formula(*tensors, **options)
        assert_near(o, want_o)
        assert_close(lse, want_lse.float(), atol=1e-4, rtol=1e-5)
        assert not o[want_lse.T.isneginf()].any()


def check_both_passes(q, k, v, grad, deterministic=False, **options):
    tensors = [x.requires_grad_() for x in (q, k, v)]
    o, lse = ops.flash_attn_func(
        *tensors, **options, deterministic=deterministic, return_softmax_lse=True
    )
    assert_right((o, lse), zip(*tensors, strict=True), **options)
    exact = [x.detach().double().requires_grad_() for x in tensors]
    want = pt.stack([formula(*each, **options)[0] for each in zip(*exact, strict=True)])
    gradients = pt.autograd.grad(o, tensors, grad), pt.autograd.grad(want, exact, grad.double())
    for pair in zip(*gradients, strict=True):
        assert_near(*pair)


@pytest.fixture
def no_row_fails(monkeypatch):
    """The slow way would hide a fault in the dots, so this looks at what they alone have made."""

    def launch(name, parameters, *arguments):
        if name.endswith(":finish_forward"):
            assert not arguments[-3 if parameters["PARTS"] else -1].isnan().any()
        if name.endswith(":finish_backward"):
            sums, dq, dk, dv = arguments[-4:]
            assert all(x.isfinite().all() for x in (dq if sums is None else sums, dk, dv))
        _library.launch(name, parameters, *arguments)

    replace_launch(monkeypatch, launch)


def ints(like, *values):
    return pt.tensor(values, dtype=I32, device=like.device)


@pytest.mark.parametrize(
    ("m", "n", "heads", "widths", "dtype", "options"),
    [
        (130, 140, (2, 1), (32, 32), BF16, {}),
        (140, 140, (1, 1), (128, 128), BF16, {"causal": True}),
        (140, 140, (1, 1), (128, 128), BF16, {"causal": True, "deterministic": True}),
        (75, 270, (4, 2), (112, 112), F16, {"window_size": (100, 9)}),
        (140, 200, (1, 1), (24, 24), F16, {"causal": True, "softmax_scale": 0.3}),
        (270, 100, (1, 1), (16, 16), F16, {"causal": True}),
        (130, 300, (1, 1), (16, 16), BF16, {"causal": True, "corner": "top_left"}),
        (260, 400, (1, 1), (16, 16), F16, {"window_size": (260, 9)}),
        (140, 140, (2, 1), (64, 64), F16, {"causal": True, "window_size": (20, -1), "softcap": 2}),
        (5, 200, (6, 2), (192, 128), BF16, {"causal": True}),
        (1, 70, (4, 2), (256, 256), BF16, {}),
        (33, 35, (1, 1), (7, 3), F16, {"window_size": (-1, 2)}),
        (3, 0, (1, 1), (8, 8), F16, {}),
        (0, 3, (1, 1), (8, 8), F16, {}),
    ],
)
@pytest.mark.usefixtures("no_row_fails")
def test_both_passes(randn, m, n, heads, widths, dtype, options):
    q, grad = (randn(2, m, heads[0], width, dtype=dtype) for width in widths)
    k, v = (randn(2, n, heads[1], width, dtype=dtype) for width in widths)
    assert ops.flash_attn_func(q[:0], k[:0], v[:0]).shape == grad[:0].shape
    check_both_passes(q, k, v, grad, **options)


@pytest.mark.parametrize("asked_of", ["the call", "torch"])
def test_deterministic_gradients_take_no_atomics(randn, monkeypatch, request, asked_of):
    adds = set()

    def launch(name, parameters, *arguments):
        adds.add(parameters.get("ADDS_DQ", False))
        _library.launch(name, parameters, *arguments)

    replace_launch(monkeypatch, launch)
    request.addfinalizer(lambda: pt.use_deterministic_algorithms(False))
    pt.use_deterministic_algorithms(asked_of == "torch")
    tensors = [randn(1, 20, 1, 128, dtype=BF16) for _ in range(4)]
    check_both_passes(*tensors, deterministic=asked_of == "the call")
    assert adds == {False}


@pytest.mark.parametrize("options", [{}, {"causal": True, "window_size": (40, 0)}], ids=str)
def test_sequences_end_to_end(randn, options):
    """The tokens before the first and after the last hold NaN, and get zeros."""
    counts = [2, 110, 0, 1, 30, 9, 3], [1, 90, 5, 40, 0, 4, 2]
    q, grad = (randn(sum(counts[0]), 2, 16, dtype=BF16) for _ in range(2))
    k, v = (randn(sum(counts[1]), 1, 16, dtype=BF16) for _ in range(2))
    sides = [counts[0], counts[1], counts[1]]
    for x, side in zip((q, k, v), sides, strict=True):
        x[: side[0]] = x[-side[-1] :] = math.nan
        x.requires_grad_()
    starts = [ints(q, *side).cumsum(0, dtype=I32)[:-1] for side in counts]
    o, lse = ops.flash_attn_varlen_func(
        q, k, v, *starts, 110, 90, **options, return_softmax_lse=True
    )

    exact = [x.detach().double().requires_grad_() for x in (q, k, v)]
    sequences = list(zip(*map(pt.split, exact, sides), strict=True))[1:-1]
    assert_right((o.split(counts[0])[1:-1], lse.split(counts[0], 1)[1:-1]), sequences, **options)
    assert not o[:2].any() and not o[-3:].any()
    want = pt.cat([formula(*each, **options)[0] for each in sequences])
    wanted = pt.autograd.grad(want, exact, grad[2:-3].double())
    for pair in zip(pt.autograd.grad(o, (q, k, v), grad), wanted, strict=True):
        assert_near(*pair)


def paged(page, *sequences):
    """A cache with its pages in a random order and NaN wherever it is unused, and its table."""
    each = max(len(x) for x in sequences) // page + 1
    order = pt.randperm(len(sequences) * each, generator=pt.Generator().manual_seed(0))
    table = order.view(-1, each).to(sequences[0].device, I32)
    cache = sequences[0].new_full((len(order), page, *sequences[0].shape[1:]), math.nan)
    for pages, x in zip(table, sequences, strict=True):
        positions = pt.arange(len(x), device=x.device)
        cache[pages[positions // page], positions % page] = x
    return cache, table


@pytest.mark.parametrize(
    ("m", "page", "splits", "options"),
    [
        (1, 16, 0, {}),
        (1, 16, 3, {"window_size": (37, 0), "softcap": 3}),
        (3, 5, 2, {"causal": True}),
        (1, 200, 4, {"window_size": (150, 0)}),
        (70, 80, 1, {"causal": True}),
    ],
)
@pytest.mark.usefixtures("no_row_fails")
def test_a_paged_cache(randn, m, page, splits, options):
    lengths = [230, 0, 2]
    q = randn(3, m, 4, 32, dtype=BF16)
    k, v = ([randn(n, 2, 32, dtype=BF16) for n in lengths] for _ in "kv")
    (k_cache, table), (v_cache, _) = paged(page, *k), paged(page, *v)
    where = {"cache_seqlens": ints(q, *lengths), "block_table": table, "num_splits": splits}
    got = ops.flash_attn_with_kvcache(
        q, k_cache, v_cache, **where, **options, return_softmax_lse=True
    )
    assert_right(got, zip(q, k, v, strict=True), **options)


@pytest.mark.parametrize(
    ("counts", "longest"), [([1, 3, 0], 3), ([1, 140, 2], 140), ([1, 20, 2], 1)]
)
def test_sequences_end_to_end_over_a_paged_cache(randn, counts, longest):
    """A `max_seqlen_q` that is too small costs only time."""
    lengths = [40, 150, 2]
    q = randn(sum(counts) + 1, 4, 16, dtype=F16)
    k, v = ([randn(n, 2, 16, dtype=F16) for n in lengths] for _ in "kv")
    (k_cache, table), (v_cache, _) = paged(32, *k), paged(32, *v)
    starts = [ints(q, 0, *side).cumsum(0, dtype=I32) for side in (counts, lengths)]
    options = {"causal": True, "block_table": table, "return_softmax_lse": True}
    o, lse = ops.flash_attn_varlen_func(q, k_cache, v_cache, *starts, longest, 150, **options)
    got = o[:-1].split(counts), lse[:, :-1].split(counts, 1)
    assert_right(got, zip(q[:-1].split(counts), k, v, strict=True), causal=True)
    assert not o[-1].any()


@pytest.mark.usefixtures("no_row_fails")
def test_appending_to_a_cache_with_no_pages(randn):
    q, k, v = (randn(2, 2, heads, 16, dtype=F16) for heads in (2, 1, 1))
    caches = [randn(3, 150, 1, 16, dtype=F16) for _ in "kv"]
    after = [cache.clone() for cache in caches]
    for cache, new in zip(after, (k, v), strict=True):
        cache[2, 140:142], cache[0, 9:11] = new
    where = {"cache_seqlens": ints(q, 140, 9), "cache_batch_idx": ints(q, 2, 0)}
    where |= {"cache_leftpad": ints(q, 3, 0), "return_softmax_lse": True}
    got = ops.flash_attn_with_kvcache(q, *caches, k, v, causal=True, **where)
    assert all(map(pt.equal, caches, after))
    assert_right(got, zip(q, *([x[2, 3:142], x[0, :11]] for x in after), strict=True), causal=True)

    got = ops.flash_attn_with_kvcache(q, *caches, cache_seqlens=7, return_softmax_lse=True)
    assert_right(got, zip(q, *(x[:2, :7] for x in after), strict=True))


@pytest.mark.parametrize(("m", "heads", "splits"), [(1, 16, 2), (2, 40, 0)])
@pytest.mark.usefixtures("no_row_fails")
def test_latent_attention(randn, m, heads, splits):
    q, keys = randn(2, m, heads, 576, dtype=BF16), [randn(n, 1, 576, dtype=BF16) for n in (70, 3)]
    options = {"causal": True, "softmax_scale": 0.06}
    cache, table = paged(64, *keys)
    got = ops.flash_mla_with_kvcache(
        q, cache, table, ints(q, 70, 3), 512, num_splits=splits, **options
    )
    assert_right(got, zip(q, keys, [k[..., :512] for k in keys], strict=True), **options)


def small_case(randn, dtype=BF16):
    """q, k, v and a gradient. The scores are exact in float32."""
    q, k, v, grad = (randn(1, 40, heads, 16, dtype=dtype) for heads in (2, 1, 1, 2))
    return (2 * q).round() / 2, (2 * k).round() / 2, v, grad


@pytest.mark.parametrize("options", [{"causal": True}, {"softcap": 2}], ids=str)
@pytest.mark.parametrize("power", [15, 70])
def test_large_scores(randn, power, options):
    """From 2^23 up, a top's rounding outweighs the weights. From 2^128, a score overflows."""
    q, k, v, grad = small_case(randn)
    check_both_passes(q * 2.0**power, k * 2.0**power, v, grad, **options)


def test_keys_that_score_minus_infinity(randn):
    """The first 20 queries see no others, and get zeros."""
    q, k, v, _ = small_case(randn)
    q[..., 0], k[:, :20, :, 0] = 1, -math.inf
    o = ops.flash_attn_func(q, k, v, causal=True)[0]
    assert not o[:20].any()
    assert_near(o[20:], formula(q[0, 20:], k[0, 20:], v[0, 20:], causal=True)[0])


def test_large_scores_in_parts(randn):
    q, k, v, _ = small_case(randn)
    q, k = q[:, :2].abs() * -(2.0**70), k.abs() * 2.0**70
    (k_cache, table), (v_cache, _) = paged(16, *k), paged(16, *v)
    where = {"cache_seqlens": 40, "block_table": table, "num_splits": 2}
    got = ops.flash_attn_with_kvcache(q, k_cache, v_cache, **where, return_softmax_lse=True)
    assert_right(got, zip(q, k, v, strict=True))


@pytest.mark.parametrize("dtype", [F16, BF16])
def test_the_largest_values(randn, dtype):
    """Their sums overflow, but each output is that value, and no score has a gradient."""
    q, k, v, grad = small_case(randn, dtype)
    v.fill_(pt.finfo(dtype).max)
    o = ops.flash_attn_func(*(x.requires_grad_() for x in (q, k, v)))
    assert_near(o, v.detach().double().expand_as(o))
    assert all(x.isfinite().all() for x in pt.autograd.grad(o, (q, k, v), grad))


def test_gradients_of_scores_that_overflow_float16(randn):
    q, k, v, grad = small_case(randn, F16)
    check_both_passes(q / 256, k / 256, v * 2048, grad * 256, causal=True, softmax_scale=0.02)


@pytest.mark.parametrize("poison", [math.nan, math.inf])
def test_poison_reaches_only_the_queries_that_see_it(randn, poison):
    q, k, v, grad = small_case(randn)
    options = {"causal": True, "window_size": (5, 0)}
    exact = q[0].double().requires_grad_()
    want = formula(exact, k[0], v[0], **options)[0]
    k[:, 10] = v[:, 30] = poison
    o = ops.flash_attn_func(q.requires_grad_(), k, v, **options)[0]
    spoilt = [*range(10, 16), *range(30, 36)]
    clean = [i for i in range(40) if i not in spoilt]
    assert not o[spoilt].isfinite().any()
    assert_near(o[clean], want[clean])
    dq, want_dq = pt.autograd.grad(o, q, grad[0]), pt.autograd.grad(want, exact, grad[0].double())
    assert_near(dq[0][0, clean], want_dq[0][clean])


@pytest.mark.parametrize("device", ["cpu"])
def test_no_launch_has_a_race(randn, tool, monkeypatch):
    def launch(name, parameters, *arguments):
        file, _, kernel = name.partition(":")
        words = ["check", KERNELS / f"{file}.mlir", "--kernel", kernel or file]
        loaded = _library._load(name, tuple(parameters.items()))
        words += [f"-D{key}={loaded.parameters[key]}" for key in parameters if key != "variants"]
        given = [each for each in arguments if each is not None]
        for formal, x in zip(loaded._manifest["arguments"], given, strict=True):
            if not isinstance(x, pt.Tensor):
                words.append(f"{formal['name']}={x + 0}")
            elif not formal.get("out"):
                words += tool.save(**{formal["name"]: x.detach().numpy()})
        assert "no race and no deadlock" in tool.ok(*words, "--runs", "1", "--sms", "2")
        _library.launch(name, parameters, *arguments)

    replace_launch(monkeypatch, launch)
    q, k, v, grad = (randn(1, 140, heads, 64, dtype=F16) for heads in (2, 1, 1, 2))
    # These gradients overflow, so the slow way runs too.
    grad[0, 0] *= 8192
    v[0, 0] *= 16
    ops.flash_attn_func(q.requires_grad_(), k, v, causal=True).backward(grad)
    (k_cache, table), (v_cache, _) = paged(16, *k), paged(16, *v)
    where = {"cache_seqlens": 140, "block_table": table, "num_splits": 2}
    ops.flash_attn_with_kvcache(q[:, :1], k_cache, v_cache, **where)


def test_the_registrations_are_sound(randn):
    q, k, v = (randn(2, n, heads, 8, dtype=F16) for n, heads in [(3, 2), (5, 1), (5, 1)])
    library, table = pt.ops.tilewright, ints(q, [1], [0])
    band = q, None, None, ints(q, 5, 4), 5, -1, 0, True
    ranges = library.attention_ranges(*band)
    o, lse = library.attention(q, k, v, ranges, 0.5, 0.0, 0)
    tracked = [x.clone().requires_grad_() for x in (q, k, v)]
    for name, arguments in [
        ("attention_ranges", band),
        ("attention", (*tracked, ranges, 0.5, 0.0, 0)),
        ("attention_backward", (o.clone(), q, k, v, o, lse, ranges, 0.5, 0.0)),
        ("paged_attention", (q, k, v, 0, ranges, table, None, 0, 0.5, 0.0, 2)),
    ]:
        results = pt.library.opcheck(getattr(library, name).default, arguments)
        assert set(results.values()) == {"SUCCESS"}


def test_under_torch_compile(randn):
    def each_function(q, k, v, starts, table):
        plain = ops.flash_attn_func(q, k, v, causal=True)
        packed = ops.flash_attn_varlen_func(q[0], k[0], v[0], starts, starts, 3, 3)
        q, k, v = q.detach(), k.detach(), v.detach()
        cached = ops.flash_attn_with_kvcache(q[:, :1], k, v, cache_seqlens=2)
        return plain + packed + cached + ops.flash_mla_with_kvcache(q, k, table, None, 8)[0]

    compiled = pt.compile(each_function, fullgraph=True, dynamic=True, backend="aot_eager")
    tensors = [randn(1, 5, 2, 8, dtype=F16).requires_grad_() for _ in "qkv"]
    arguments = *tensors, ints(tensors[0], 0, 2, 5), ints(tensors[0], [0])
    got, want = compiled(*arguments), each_function(*arguments)
    assert_close(got, want, rtol=0, atol=0)
    assert_close(*(pt.autograd.grad(x.sum(), tensors) for x in (got, want)), rtol=0, atol=0)


@pytest.mark.gpu
def test_a_cuda_graph_follows_the_lengths():
    q, k, v = (pt.randn(2, n, 2, 64, device="cuda", dtype=BF16) for n in (1, 2000, 2000))
    lengths = ints(q, 5, 9)
    ops.flash_attn_with_kvcache(q, k, v, cache_seqlens=lengths)
    graph = pt.cuda.CUDAGraph()
    with pt.cuda.graph(graph):
        got = ops.flash_attn_with_kvcache(q, k, v, cache_seqlens=lengths, return_softmax_lse=True)
    lengths.fill_(1500)
    graph.replay()
    assert_right(got, zip(q, k[:, :1500], v[:, :1500], strict=True))


@pytest.mark.parametrize("name", ["block_table", "cache_batch_idx"])
def test_a_negative_page_is_not_written_from_the_end(name):
    """On a GPU, the failed assertion would end the context."""
    new, cache = pt.ones(2, 1, 1, 8, dtype=F16), pt.zeros(3, 4, 1, 8, dtype=F16)
    pages = pt.tensor([[0], [-1]] if name == "block_table" else [0, -1], dtype=I32)
    with pytest.raises(RuntimeError, match=f"negative entry of .*{name}"):
        ops.flash_attn_with_kvcache(new, cache, cache, new, new, cache_seqlens=0, **{name: pages})
    assert not cache.any()


def test_a_gradient_is_never_silently_wrong(randn):
    x = randn(1, 4, 1, 8, dtype=F16).requires_grad_()
    with pytest.raises(RuntimeError, match="no autograd formula"):
        ops.flash_attn_with_kvcache(x, x, x).sum().backward()
    assert not ops.flash_attn_func(x, x, x, return_softmax_lse=True)[1].requires_grad


X, WIDE, CU = pt.zeros(2, 4, 3, 8, dtype=F16), pt.zeros(1, 1, 1, 264, dtype=F16), pt.zeros(3).int()
PLAIN, PACKED, CACHED = ops.flash_attn_func, ops.flash_attn_varlen_func, ops.flash_attn_with_kvcache
LEARNT = pt.tensor(0.5, requires_grad=True)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: PLAIN(X.float(), X, X), "q is torch.float32"),
        (
            lambda: PLAIN(X, X[:, :, :2], X[:, :, :2]),
            "q has 3 heads, which is no multiple of the 2",
        ),
        (lambda: PLAIN(X, X, X[:, :3]), "v has size 3 on axis 1, but N is 4 from k"),
        (lambda: PLAIN(WIDE, WIDE, WIDE), "the keys are 264 wide"),
        (lambda: PLAIN(X, X, X, 0.1), "dropout_p is not supported"),
        (lambda: PLAIN(X, X, X, alibi_slopes=CU), "alibi_slopes is not supported"),
        (lambda: PLAIN(X, X, X, softmax_scale=0), "softmax_scale must be positive"),
        (lambda: PLAIN(X, X, X, softcap=-1), "softcap must be positive"),
        (lambda: PLAIN(X, X, X, window_size=4), "window_size is 4"),
        (lambda: PLAIN(X, X, X, window_size=(None, 0)), "window_size is (None, 0)"),
        (lambda: PLAIN(X, X, X, window_size=(1.5, 0)), "window_size is (1.5, 0)"),
        (lambda: PLAIN(X, X, X, softmax_scale=1e-50), "softmax_scale is 1e-50"),
        (lambda: PLAIN(X, X, X, softcap=3e38), "softcap is 3e+38"),
        (lambda: PLAIN(X, X, X, softmax_scale=LEARNT), "softmax_scale requires a gradient"),
        (lambda: PLAIN(X, X, X, softcap=LEARNT), "softcap requires a gradient"),
        (lambda: PLAIN(X, X, X, corner="top"), "corner is 'top'"),
        (lambda: PACKED(X[0], X[0], X[0], CU.long(), CU, 4, 4), "cu_seqlens_q is torch.int64"),
        (lambda: PACKED(X[0], X[0], X[0], CU, CU[:2], 4, 4), "cu_seqlens_k has size 2"),
        (lambda: PACKED(X[0], X, X, CU, CU, 4, 4, block_table=CU[None]), "block_table has size 1"),
        (lambda: CACHED(X, X[:1], X[:1]), "k_cache has 1 sequences, but q has 2"),
        (lambda: CACHED(X, X, X, X, X), "with cache_seqlens"),
        (lambda: CACHED(X, X, X, X, X, cache_seqlens=1), "cache_seqlens is 1, but must be from 0"),
        (lambda: CACHED(X, X, X, num_splits=-1), "num_splits must be positive"),
        (lambda: ops.flash_mla_with_kvcache(X, X, CU[:2, None], 1, 9), "head_dim_v is 9"),
    ],
)
def test_a_bad_argument_is_named(call, said):
    with pytest.raises(ArgumentError, match=re.escape(said)):
        call()


@pytest.mark.parametrize(
    "fault",
    [
        {"softmax_scale": -1.0},
        {"softmax_scale": pt.tensor(0.25)},
        {"softcap": pt.tensor(30.0)},
        {"num_splits": -1},
        {"num_splits": 1.5},
        {"num_splits": 2**64},
        {"window_size": (2**64, 0)},
    ],
    ids=str,
)
def test_a_refused_call_leaves_the_cache_alone(fault):
    new, cache = pt.ones(1, 1, 1, 16).half(), pt.zeros(1, 4, 1, 16).half()
    with pytest.raises(ArgumentError, match=next(iter(fault))):
        ops.flash_attn_with_kvcache(new, cache, cache, new, new, cache_seqlens=0, **fault)
    assert not cache.any()
