"""`attn_implementation="tilewright"`, for the models of transformers.

A model makes the masks that it would for SDPA. Each is then read as a range of keys for each
query, which covers padding, windows, chunks and packed sequences, or else it is refused.
"""

import functools
from typing import Any

import torch
from torch import Tensor
from transformers.masking_utils import AttentionMaskInterface, sdpa_mask
from transformers.modeling_utils import AttentionInterface, PreTrainedModel

from tilewright._errors import ArgumentError
from tilewright.nn._dtypes import autocast_dtype
from tilewright.ops._attention import attention, attention_ranges
from tilewright.ops._flash import flash_attn_func, flash_attn_varlen_func, refuse, scale_and_cap
from tilewright.ops._library import new_rows

NAME = "tilewright"
# What some models pass beside the mask, and would be wrong without.
_UNSUPPORTED = ("s_aux", "sinks", "position_bias", "head_mask", "indices", "block_indices", "cache")
# Inductor pastes an assertion's message into its code, so this has no quotes.
_REMEDY = "set attn_implementation to sdpa"


def _require(condition: Tensor, said: str) -> None:
    """A graph cannot wait for the answer, so there the device makes the check."""
    if torch.compiler.is_compiling() or (
        condition.is_cuda and torch.cuda.is_current_stream_capturing()
    ):
        torch._assert_async(condition, said)
    elif not condition:
        raise ArgumentError(said)


def _read_ranges(mask: Tensor) -> Tensor:
    seen = mask[:, 0]
    if mask.is_floating_point():
        hidden = seen <= torch.finfo(mask.dtype).min
        _require((hidden | (seen == 0)).all(), f"the attention mask holds a bias; {_REMEDY}")
        seen = ~hidden
    seen = seen.to(torch.uint8)
    count = seen.sum(2, dtype=torch.int32)
    first = seen.argmax(2)
    end = torch.where(count > 0, seen.shape[2] - seen.flip(2).argmax(2), 0)
    whole = (end - first == count).all()
    # A query that sees nothing gets an empty range, where the one before it ended.
    bounds = torch.where(
        count[:, None] > 0, torch.stack([first, end], 1), end.cummax(1).values[:, None]
    )
    _require(
        whole & (bounds.diff(dim=2) >= 0).all(),
        "the attention mask must show each query one unbroken run of keys, which never moves "
        f"back from one query to the next; to generate, pad on the left, or {_REMEDY}",
    )
    return new_rows(mask, bounds.shape, torch.int32).copy_(bounds)


def _ranges_of(mask: Tensor, batch: int, queries: int, keys: int) -> Tensor:
    shape = mask.shape if isinstance(mask, Tensor) else ()
    allowed = (1, batch), (1,), (1, queries), (keys,)
    if len(shape) != 4 or any(size not in each for size, each in zip(shape, allowed, strict=True)):
        raise ArgumentError(
            f"the attention mask has the shape {tuple(shape)}, but must be one for all heads, "
            f"{(batch, 1, queries, keys)}; {_REMEDY}"
        )
    if mask.requires_grad or not (mask.is_floating_point() or mask.dtype == torch.bool):
        raise ArgumentError(f"the attention mask must be a constant of bools or floats; {_REMEDY}")
    kept = None if torch.compiler.is_compiling() else getattr(mask, "tilewright_ranges", None)
    if kept is None or mask.is_inference():
        return _read_ranges(mask).expand(batch, 2, queries)
    if not kept or kept[0] != mask._version:
        # A later pass may have to save them for its gradients.
        with torch.inference_mode(False):
            kept[:] = mask._version, _read_ranges(mask)
    ranges: Tensor = kept[1]
    return ranges.expand(batch, 2, queries)


def _make_mask(*args: Any, **named: Any) -> Tensor | None:
    """A model's layers share one reading of such a mask, for as long as nothing writes to it."""
    if torch.compiler.is_compiling():
        return sdpa_mask(*args, **named)
    # An inference tensor has no version to show a write.
    with torch.inference_mode(False):
        mask: Any = sdpa_mask(*args, **named)
    if mask is not None:
        mask.tilewright_ranges = []
    return mask  # type: ignore[no-any-return]


def _starts_of(q: Tensor, k: Tensor, others: dict[str, Any]) -> list[Tensor]:
    """Where packed sequences start among the queries and among the keys, if that was given."""
    given = [others.get(f"cu_seq_lens_{side}") for side in "qk"]
    starts = [each.to(q.device, torch.int32) for each in given if each is not None]
    if len(starts) == 1:
        raise ArgumentError("cu_seq_lens_q and cu_seq_lens_k must come together")
    if starts and len(q) > 1:
        # Starts that leave out padding, or a cache's spare room, would point into other rows.
        _require(
            (starts[0][-1] == len(q) * q.shape[1]) & (starts[1][-1] == len(k) * k.shape[1]),
            "with several rows, cu_seq_lens_q and cu_seq_lens_k must count all their queries and "
            "keys, padding and a static cache included; pack the sequences into one row",
        )
    return starts


def _within_sequences(ranges: Tensor, q: Tensor, keys: int, starts: list[Tensor]) -> Tensor:
    """Narrows a mask's ranges, since transformers does not make the mask from the starts."""
    (batch, queries), (q_starts, k_starts) = q.shape[:2], starts
    tokens = q.detach()[:, :, 0, 0].reshape(1, -1)
    spans = q_starts, k_starts[:-1], k_starts[1:]
    own = attention_ranges(tokens, *spans, batch * keys, -1, -1, False)
    own = own[0].unflatten(1, (batch, queries)).transpose(0, 1)
    own = (own - keys * torch.arange(batch, device=q.device)[:, None, None]).clamp(0, keys)
    return new_rows(q, own.shape, torch.int32).copy_(ranges.clamp(own[:, :1], own[:, 1:]))


def _attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    softcap: float | None = None,
    **others: Any,
) -> tuple[Any, None]:
    refuse(dropout=dropout, output_attentions=others.get("output_attentions"))
    refuse(**{name: others.get(name) is not None for name in _UNSUPPORTED})
    dtype = autocast_dtype(query)
    if dtype not in (torch.float16, torch.bfloat16):
        raise ArgumentError(
            f"the model's attention is in {dtype}; load it in torch.bfloat16 or torch.float16, "
            f"or run it under autocast, or {_REMEDY}"
        )
    q, k, v = (x.transpose(1, 2).to(dtype) for x in (query, key, value))
    scale, cap = scale_and_cap(q, scaling, softcap)
    starts = _starts_of(q, k, others)
    if attention_mask is not None:
        ranges = _ranges_of(attention_mask, q.shape[0], q.shape[1], k.shape[1])
        if starts:
            ranges = _within_sequences(ranges, q, k.shape[1], starts)
        return attention(q, k, v, ranges, scale, cap, 0)[0], None

    # With no mask, a lone query sees all keys, and others count from the first key.
    causal = getattr(module, "is_causal", True) if is_causal is None else is_causal
    options: dict[str, Any] = {"softmax_scale": scale, "softcap": cap, "corner": "top_left"}
    options["causal"] = bool(causal) and q.shape[1] > 1
    if not starts:
        return flash_attn_func(q, k, v, **options), None
    q_starts, k_starts = starts
    tokens = q.flatten(0, 1), k.flatten(0, 1), v.flatten(0, 1)
    packed: Any = flash_attn_varlen_func(*tokens, q_starts, k_starts, 0, 0, **options)
    return packed.unflatten(0, q.shape[:2]), None


def register() -> None:
    AttentionInterface.register(NAME, _attend)
    AttentionMaskInterface.register(NAME, _make_mask)
    choose = PreTrainedModel.get_correct_attn_implementation

    # transformers lets any model take a registered name. One with attention of its own would
    # get SDPA's masks, and misread them.
    @functools.wraps(choose)
    def check(self: Any, requested_attention: str | None, *args: Any, **named: Any) -> Any:
        if requested_attention == NAME and not (
            self._can_set_attn_implementation()
            and (self._supports_sdpa or self._supports_flash_attn)
        ):
            raise ArgumentError(
                f"{type(self).__name__} has attention of its own, so it cannot use {NAME!r}"
            )
        return choose(self, requested_attention, *args, **named)

    PreTrainedModel.get_correct_attn_implementation = check  # type: ignore[method-assign]
