"""Models of transformers give with attn_implementation="tilewright" what they give with SDPA."""

import copy

import pytest
import torch as pt
from tilewright import ArgumentError, nn  # noqa: F401 (nn registers the name)
from torch.testing import assert_close

pytest.importorskip("transformers")
from tiny_models import build
from transformers.masking_utils import create_causal_mask

# float16 resolves 0.001, and both models round at each layer.
CLOSE = {"rtol": 0, "atol": 2e-3}


def pair(name, device, reference="sdpa", **settings):
    """Our model, the reference, and tokens. Sharper scores make a wrong mask show."""
    theirs, inputs = build(name, device, **settings)
    for key, weight in theirs.named_parameters():
        if any(part in key for part in ("q_proj", "k_proj", "query", "key.")):
            weight.data *= 8
    ours = copy.deepcopy(theirs.half())
    ours.set_attn_implementation("tilewright")
    theirs.set_attn_implementation(reference)
    assert ours.config._attn_implementation == "tilewright"
    return ours, theirs, inputs


def padding(inputs, side):
    mask = pt.ones_like(inputs["input_ids"])
    mask[0, {"left": slice(5), "right": slice(7, None), None: slice(0)}[side]] = 0
    return mask


@pytest.mark.parametrize("side", [None, "left", "right"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("llama", {}),
        ("mistral", {"sliding_window": 4}),
        ("gemma2", {"sliding_window": 4, "attn_logit_softcapping": 0.2, "reference": "eager"}),
        ("bert", {}),
        ("bart", {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_logits(device, name, settings, side):
    ours, theirs, inputs = pair(name, device, **settings)
    mask = padding(inputs, side)
    with pt.no_grad():
        got, want = (model(**inputs, attention_mask=mask).logits for model in (ours, theirs))
    assert_close(got[mask == 1], want[mask == 1], **CLOSE)


@pytest.mark.parametrize("cache", ["dynamic", "static"])
@pytest.mark.parametrize(("window", "side"), [(None, None), (None, "left"), (4, "left")])
def test_decoding(device, window, side, cache):
    ours, theirs, inputs = pair("mistral", device, sliding_window=window)
    inputs |= {"attention_mask": padding(inputs, side), "cache_implementation": cache}
    inputs |= {"max_new_tokens": 3, "output_logits": True, "return_dict_in_generate": True}
    # Both take the same tokens, even where two logits tie.
    inputs |= {"prefix_allowed_tokens_fn": lambda row, tokens: [row + len(tokens)]}
    got, want = (model.generate(**inputs, disable_compile=True).logits for model in (ours, theirs))
    assert len(got) == 3
    assert_close(got, want, **CLOSE)


@pytest.mark.parametrize("batch", ["plain", "padded", "packed"])
def test_gradients(device, batch):
    ours, theirs, inputs = pair("mistral", device, sliding_window=6 if batch == "padded" else None)
    tokens = inputs["input_ids"]
    if batch == "padded":
        inputs["attention_mask"] = mask = padding(inputs, "left")
        # What a padded position predicts depends on SDPA's kernel.
        tokens = tokens.masked_fill(mask.roll(1, 1) == 0, -100)
    if batch == "packed":
        inputs["position_ids"] = pt.arange(12, device=device).expand(2, -1) % 5
    for model in ours, theirs:
        (256 * model.train()(**inputs, labels=tokens, use_cache=False).loss).backward()
    for got, want in zip(ours.parameters(), theirs.parameters(), strict=True):
        assert (got.grad - want.grad).float().norm() < 5e-3 * want.grad.float().norm()


def test_sequences_that_come_with_their_starts(device):
    ours, theirs, inputs = pair("llama", device)
    tokens, starts = inputs["input_ids"], pt.tensor([0, 12, 24], device=device)
    positions = pt.arange(12, device=device).repeat(1, 2)
    with pt.no_grad():
        got = ours(
            tokens.view(1, -1), position_ids=positions, cu_seq_lens_q=starts, cu_seq_lens_k=starts
        )
        assert_close(got.logits.view(2, 12, -1), theirs(tokens).logits, **CLOSE)


@pytest.mark.parametrize("rows", [1, 2])
def test_starts_hold_beside_a_mask(device, rows):
    """A window makes a mask, which knows nothing of the starts."""
    ours, theirs, inputs = pair("mistral", device, sliding_window=4)
    tokens, starts = inputs["input_ids"], pt.arange(0, 25, 6, device=device)
    packing = {"cu_seq_lens_q": starts, "cu_seq_lens_k": starts}
    packing["position_ids"] = (pt.arange(24, device=device) % 6).view(rows, -1)
    with pt.no_grad():
        got = ours(tokens.view(rows, -1), **packing).logits
        assert_close(got.view(4, 6, -1), theirs(tokens.view(4, 6)).logits, **CLOSE)


def made_mask(model, inputs):
    embedded = model.get_input_embeddings()(inputs["input_ids"])
    return create_causal_mask(model.config, embedded, padding(inputs, "left"), None)


@pytest.mark.parametrize("mode", [pt.no_grad, pt.inference_mode])
def test_a_write_to_a_mask_that_transformers_made(device, mode):
    ours, theirs, inputs = pair("llama", device)
    with mode():
        mask = made_mask(ours, inputs)
        for hidden in 5, 8:
            mask[..., :hidden] = False
            got, want = (model(**inputs, attention_mask=mask).logits for model in (ours, theirs))
            assert_close(got[:, hidden:], want[:, hidden:], **CLOSE)


def test_a_mask_serves_training_after_inference(device):
    ours, _, inputs = pair("llama", device, num_hidden_layers=1)
    mask, weight = made_mask(ours, inputs), ours.model.layers[0].self_attn.q_proj.weight
    with pt.inference_mode():
        ours(**inputs, attention_mask=mask)
    sums = [ours(**inputs, attention_mask=each).logits.sum() for each in (mask, mask.clone())]
    assert_close(*(pt.autograd.grad(each, weight) for each in sums), rtol=0, atol=0)


def test_a_mask_of_the_callers(device):
    """The first four tokens see each other. A change to the mask is noticed."""
    ours, theirs, inputs = pair("llama", device)
    mask = pt.full((1, 1, 12, 12), -pt.inf, dtype=pt.float16, device=device).triu(1)
    with pt.no_grad():
        for prefix in 0, 4:
            mask[..., :prefix] = 0
            got, want = (model(**inputs, attention_mask=mask).logits for model in (ours, theirs))
            assert_close(got, want, **CLOSE)


def test_one_graph_under_autocast(device):
    ours, _, inputs = pair("llama", device, num_hidden_layers=1)
    compiled, mask = (
        pt.compile(ours.float(), fullgraph=True, backend="eager"),
        padding(inputs, "left"),
    )
    with pt.no_grad(), pt.autocast(device, pt.float16):
        got, want = (model(**inputs, attention_mask=mask).logits for model in (compiled, ours))
        assert_close(got, want, rtol=0, atol=0)
        # On a GPU, the failed assertion would end the context.
        if device == "cpu":
            mask[0, 8] = 0
            with pytest.raises(RuntimeError, match="one unbroken run of keys"):
                compiled(**inputs, attention_mask=mask)


SEEN = pt.ones(1, 1, 12, 12, dtype=pt.bool).tril()
SHORT = pt.tensor([0, 7, 19])


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"attention_mask": (pt.arange(12) != 5).expand(2, -1)}, "one unbroken run of keys"),
        ({"attention_mask": SEEN.flip(2)}, "never moves back"),
        ({"attention_mask": SEEN.half()}, "holds a bias"),
        ({"attention_mask": SEEN.expand(2, 4, -1, -1)}, "one for all heads"),
        ({"attention_mask": SEEN.expand(3, 1, -1, -1)}, r"has the shape \(3, 1, 12, 12\)"),
        ({"cu_seq_lens_q": SHORT}, "must come together"),
        ({"cu_seq_lens_q": SHORT, "cu_seq_lens_k": SHORT}, "must count all their queries"),
        ({"output_attentions": True}, "output_attentions is not supported"),
    ],
)
def test_a_call_that_cannot_be_honoured(options, said):
    ours, _, inputs = pair("llama", "cpu")
    with pytest.raises(ArgumentError, match=said):
        ours(**inputs, **options)


def test_a_model_that_cannot_be_honoured():
    ours, _, inputs = pair("llama", "cpu", attention_dropout=0.1)
    with pytest.raises(ArgumentError, match="dropout is not supported"):
        ours.train()(**inputs)
    with pytest.raises(ArgumentError, match=r"attention is in torch\.float32"):
        ours.eval().float()(**inputs)
    with pytest.raises(ArgumentError, match="s_aux is not supported"):
        pair("gpt_oss", "cpu", "eager")[0](**inputs)
    bloom = build("bloom")[0]
    with pytest.raises(ArgumentError, match="BloomForCausalLM has attention of its own"):
        type(bloom)._from_config(bloom.config, attn_implementation="tilewright")
