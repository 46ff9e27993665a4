"""The forward pass of attention. Each query sees one range of keys; `_flash` says which."""

import functools
import math
from numbers import Integral

import torch
from torch import Tensor

from tilewright._arrays import unbox
from tilewright._errors import ArgumentError
from tilewright.ops._checks import HALVES, Sizes
from tilewright.ops._library import launch, new_rows, operator, shapes_only

I32 = (torch.int32,)
WHOLE = int, Integral, torch.SymInt
_REAL = float, torch.SymFloat, *WHOLE
_WIDEST = 256
# The keys and the values of MLA, whose tiles share their memory.
_WIDEST_LATENT = 576, 512
# In a tile. If their rows fit, the heads that share keys share a tile too.
_MOST_ROWS = 128
_LEAST_KEYS_IN_A_SPLIT = 512
# The kernels multiply the scale and the cap by factors of their own, in float32.
_LEAST_FACTOR, _MOST_FACTOR = 1e-30, 1e30


@operator()
def attention_ranges(
    q: Tensor,
    q_starts: Tensor | None,
    k_starts: Tensor | None,
    k_ends: Tensor | None,
    keys: int,
    left: int,
    right: int,
    bottom_right: bool,
) -> Tensor:
    """For each of q's batches and positions, the first and the end of the keys that it sees."""
    ranges = new_rows(q, (q.shape[0], 2, q.shape[1]), torch.int32)
    vectors = {"PACKED": q_starts, "HAS_STARTS": k_starts, "HAS_ENDS": k_ends}
    flags = {flag: vector is not None for flag, vector in vectors.items()}
    if ranges.numel():
        band = keys, left, right, bottom_right
        launch("attention_ranges:attention_ranges", flags, ranges, *vectors.values(), *band)
    return ranges


def check_heads(
    q: Tensor, k: Tensor, v: Tensor, names: tuple[str, str] = ("k", "v"), axes: str = "BM BN"
) -> Sizes:
    """`axes` has those that come before the heads: for q, and for k and v."""
    queries, keys = axes.split()
    sizes = Sizes()
    sizes.check("q", q, queries + "HD", HALVES)
    sizes.check(names[0], k, keys + "GD", [q.dtype])
    sizes.check(names[1], v, keys + "GE", [q.dtype])
    if sizes["G"] == 0 or sizes["H"] % sizes["G"]:
        raise ArgumentError(
            f"q has {sizes['H']} heads, which is no multiple of the {sizes['G']} of {names[0]}"
        )
    return sizes


def parameters_of(
    q: Tensor, v: Tensor, scale: float, softcap: float, splits: int = 0, latent: bool = False
) -> dict[str, object]:
    """Those of the kernels, if the settings are sound."""
    if not isinstance(splits, WHOLE) or not 0 <= splits < 2**31:
        raise ArgumentError(
            f"num_splits must be positive and whole, or 0 to have it chosen, not {splits!r}"
        )
    for name, number in ("softmax_scale", scale), ("softcap", softcap):
        if not isinstance(unbox(number), _REAL):
            raise ArgumentError(f"{name} must be a number, not {type(number).__name__}")
    if not 0 < scale < math.inf:
        raise ArgumentError(f"softmax_scale must be positive and finite, not {scale}")
    if not 0 <= softcap < math.inf:
        raise ArgumentError(f"softcap must be positive and finite, or 0 for none, not {softcap}")
    for name, number in ("softmax_scale", scale), ("softcap", softcap):
        if number != 0 and not _LEAST_FACTOR <= number <= _MOST_FACTOR:
            raise ArgumentError(
                f"{name} is {number}, but must be from {_LEAST_FACTOR} to {_MOST_FACTOR}"
            )
    widths = q.shape[3], v.shape[3]
    most = _WIDEST_LATENT if latent else (_WIDEST, _WIDEST)
    for name, width, widest in zip(("keys", "values"), widths, most, strict=True):
        if not 1 <= width <= widest:
            raise ArgumentError(f"the {name} are {width} wide, but must be from 1 to {widest}")
    return {"T": q.dtype, "D": widths[0], "DV": widths[1], "SOFTCAP": softcap > 0}


def by_head(*tensors: Tensor) -> list[Tensor]:
    """The kernels take the heads before the positions."""
    return [each.transpose(1, 2) for each in tensors]


@functools.cache
def _count_sms(device: torch.device) -> int:
    is_gpu = device.type == "cuda"
    return int(torch.cuda.get_device_properties(device).multi_processor_count) if is_gpu else 1


def _choose_splits(device: torch.device, tiles: int, keys: int) -> int:
    """Where the tiles would leave SMs idle, enough for two waves."""
    sms = _count_sms(device)
    if 5 * tiles >= 4 * sms:
        return 1
    return max(1, min(2 * sms // tiles, keys // _LEAST_KEYS_IN_A_SPLIT))


def _tile_for(size: int) -> int:
    return next((tile for tile in (16, 32, 64) if size <= tile), _MOST_ROWS)


def _choose_tiles(rows: int, page: int | None, widths: int, latent: bool) -> dict[str, int]:
    """The largest that are of use. `widths` is that of a key and a value together."""
    rows, keys = _tile_for(rows), 128 if widths <= 256 else 64
    if page is not None and page < 64 and not latent:
        # Beside larger tiles, the producer lacks the registers for its rows' addresses.
        # One producer cannot gather as fast as memory gives, so small tiles go two to an SM.
        blocks = 2 if rows == 16 and widths <= 256 else 0
        return {"ROWS": min(rows, 64), "KEYS": keys // 2, "GATHER": True, "BLOCKS": blocks}
    if latent:
        # The registers hold no more rows of so wide a result.
        rows = min(rows, 64)
    return {"ROWS": rows, "KEYS": keys if page is None else min(keys, _tile_for(page))}


def _forward(
    parameters: dict[str, object],
    tensors: list[Tensor],
    table: Tensor | None,
    starts: Tensor | None,
    longest: int,
    scalars: tuple[float, float],
    splits: int,
) -> None:
    """`tensors` are the kernels' q, k, v, ranges, o and lse."""
    q, k, v, ranges, o, lse = tensors
    sequences, pages = (len(q), 1) if table is None else table.shape
    page = None if table is None else k.shape[2]
    tiles = _choose_tiles(longest, page, q.shape[3] + v.shape[3], bool(parameters["V_IN_K"]))
    if not splits:
        count = sequences * q.shape[1] * math.ceil(longest / tiles["ROWS"])
        splits = _choose_splits(q.device, count, pages * k.shape[2])
    parameters |= {"PAGED": table is not None, "PACKED": starts is not None, "PARTS": splits > 1}
    if pages > 1:
        parameters["PAGE"] = max(k.shape[2], 1)

    parts: list[Tensor | None] = [None, None]
    written = [o[None], lse[None]]
    if splits > 1:
        # Beside the largest tile, the bounds of a share would spill.
        tiles["ROWS"] = min(tiles["ROWS"], 64)
        parts[:] = written = [x.new_empty(splits, *x.shape, dtype=torch.float32) for x in (o, lse)]
    if splits > 1 or table is not None:
        # The cost model sees neither the shares nor how full the pages are.
        tiles["variants"] = 1
    if starts is not None:
        # Rows that no tile reaches then count as failures, and are made the slow way.
        written[1].fill_(math.nan)
    inputs = q, k, v, ranges, table, starts
    most = None if starts is None else longest
    launch("flash_attention:forward", parameters | tiles, *inputs, most, *scalars, *written)
    launch("flash_attention:finish_forward", parameters, *inputs, *scalars, *parts, o, lse)


def _attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    ranges: Tensor,
    scale: float,
    softcap: float,
    splits: int,
    table: Tensor | None = None,
    starts: Tensor | None = None,
    longest: int = 0,
    latent: bool = False,
) -> tuple[Tensor, Tensor]:
    parameters = parameters_of(q, v, scale, softcap, splits, latent) | {"V_IN_K": latent}
    batch, length, heads, _ = q.shape
    o = q.new_empty(batch, length, heads, v.shape[3])
    lse = q.new_empty(batch, heads, length, dtype=torch.float32)
    if shapes_only.get() or not o.numel():
        return o, lse

    longest = length if starts is None else min(max(longest, 1), length)
    group = heads // k.shape[2]
    pack = group if longest * group <= _MOST_ROWS else 1
    # A kernel's row is a position and one of `pack` heads. Only several of each take a copy.
    grouped = [x.unflatten(2, (-1, pack)).transpose(1, 2) for x in (q, o, lse.mT)]
    rows = [x.flatten(2, 3) for x in grouped]
    ranges = ranges[..., None].expand(-1, -1, -1, pack).flatten(2)
    starts = starts if starts is None or pack == 1 else starts * pack
    tensors = [rows[0], *by_head(k, v), ranges, *rows[1:]]
    _forward(parameters, tensors, table, starts, longest * pack, (scale, softcap), splits)
    for result, made in zip(grouped[1:], rows[1:], strict=True):
        if made.data_ptr() != result.data_ptr():
            result.copy_(made.view(result.shape))
    return o, lse


def check_ranges(sizes: Sizes, ranges: Tensor) -> None:
    sizes.define("2", 2, "a first key and an end")
    sizes.check("ranges", ranges, "B2M", I32)


@operator()
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    ranges: Tensor,
    scale: float,
    softcap: float,
    splits: int,
    deterministic: bool = False,
) -> tuple[Tensor, Tensor]:
    """The output, and the log of each query's sum. Neither bound in `ranges` may ever fall."""
    check_ranges(check_heads(q, k, v), ranges)
    return _attend(q, k, v, ranges, scale, softcap, splits)


@operator()
def paged_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor | None,
    value_width: int,
    ranges: Tensor,
    table: Tensor,
    starts: Tensor | None,
    longest: int,
    scale: float,
    softcap: float,
    splits: int,
) -> tuple[Tensor, Tensor]:
    """The same over a cache. With no `v`, a value is the first `value_width` of its key."""
    values = k[..., :value_width] if v is None else v
    sizes = check_heads(q, k, values, axes="BM PN")
    check_ranges(sizes, ranges)
    sizes.check("table", table, "BL" if starts is None else "SL", I32)
    return _attend(q, k, values, ranges, scale, softcap, splits, table, starts, longest, v is None)
