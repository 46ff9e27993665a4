"""A layer's weight in a state dictionary.

A quantised weight has the tensors that the compressed-tensors format gives it, and their names, but
for one. That format keeps 8-bit values under `weight`, which a float layer would load unscaled. So
here they are written as `weight_quantized`, and read under either name.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from tilewright._errors import ArgumentError
from tilewright.nn._schemes import (
    Quantized,
    Scheme,
    as_held,
    held_nibbles,
    hold_nibbles,
    pack_nibbles,
    unpack_nibbles,
)
from tilewright.ops._checks import FLOATS, FP8

VALUES, PACKED, SHAPE = "weight_quantized", "weight_packed", "weight_shape"
SCALE, ZERO = "weight_scale", "weight_zero_point"
#: Every name that a part of a weight may have.
PARTS = ("weight", VALUES, PACKED, SCALE, ZERO, SHAPE)
_WIDE = (*FLOATS, torch.float64)


def names(scheme: Scheme) -> list[str]:
    """The entries that `write` makes."""
    if scheme.quantizes_input:
        return [VALUES, SCALE]
    return [PACKED, SCALE, SHAPE, *[ZERO] * scheme.zeros]


def _words(packed: Tensor) -> Tensor:
    if packed.shape[1] % 4:
        packed = pad(packed, (0, -packed.shape[1] % 4))
    return packed.flatten().view(torch.int32).view(len(packed), packed.shape[1] // 4)


def _bytes(words: Tensor) -> Tensor:
    return words.contiguous().flatten().view(torch.uint8).view(len(words), words.shape[1] * 4)


def write(scheme: Scheme, weight: Quantized, columns: int) -> dict[str, Tensor]:
    scale = scheme.to_grid(weight.scale).contiguous()
    if scheme.quantizes_input:
        return {VALUES: weight.values.view(scheme.storage), SCALE: scale}
    # Packed numbers are unsigned, and count from the least.
    if scheme.bits == 4:
        unsigned = pack_nibbles(held_nibbles(weight.values, columns))
    else:
        unsigned = weight.values.view(torch.uint8) ^ 128
    shape = torch.tensor([len(unsigned), columns], device="cpu")
    entries = {PACKED: _words(unsigned), SCALE: scale, SHAPE: shape}
    if weight.zero is not None:
        entries[ZERO] = _words(pack_nibbles(weight.zero)).T.contiguous()
    return entries


def read(scheme: Scheme, found: Mapping[str, Tensor], columns: int) -> Quantized:
    """Undoes `write`, on what `find` gave. The result shares no memory with that."""
    if PACKED not in found:
        values = found[VALUES if VALUES in found else "weight"]
    elif scheme.bits == 4:
        values = hold_nibbles(unpack_nibbles(_bytes(found[PACKED]), columns))
    else:
        values = (_bytes(found[PACKED])[:, :columns] ^ 128).view(torch.int8)
    values = as_held(values).clone(memory_format=torch.contiguous_format)
    scale = scheme.from_grid(found[SCALE].reshape(scheme.grid_shape(len(values), columns)))
    if not scheme.zeros:
        return Quantized(values, scale)
    zero = unpack_nibbles(_bytes(found[ZERO].T), len(values)).to(scale.dtype)
    return Quantized(values, scale, zero)


def entry(state: Mapping[str, object], key: str, *shapes: tuple[int, ...]) -> Tensor:
    tensor = state[key]
    if not isinstance(tensor, Tensor):
        raise ArgumentError(f"{key} must be a tensor, not {type(tensor).__name__}")
    if tensor.shape not in shapes:
        raise ArgumentError(f"{key} has the shape {tuple(tensor.shape)}, but must have {shapes[0]}")
    return tensor.detach()


def _check_together(state: Mapping[str, object], keys: Sequence[str]) -> None:
    present = [key for key in keys if key in state]
    if absent := [key for key in keys if key not in state]:
        raise ArgumentError(f"{present[0]} comes without {absent[0]}; load the two together")


def _check_type(key: str, tensor: Tensor, dtype: torch.dtype, scale_key: str) -> None:
    if tensor.dtype != dtype:
        raise ArgumentError(f"{key} is {tensor.dtype}, but must be {dtype} beside {scale_key}")


def read_floats(state: Mapping[str, object], key: str, *shapes: tuple[int, ...]) -> Tensor:
    tensor = entry(state, key, *shapes)
    if tensor.dtype not in _WIDE:
        raise ArgumentError(f"{key} is {tensor.dtype}, but must hold floats of 16 bits or more")
    return tensor if tensor.dtype in FLOATS else tensor.float()


def read_int8(
    state: Mapping[str, object], key: str, shape: tuple[int, ...], scale_key: str, scales: int
) -> tuple[Tensor, Tensor]:
    """The values, and their scales in float32. Neither means anything without the other."""
    _check_together(state, [key, scale_key])
    values = entry(state, key, shape)
    _check_type(key, values, torch.int8, scale_key)
    return values, read_floats(state, scale_key, (scales,)).float()


def find(
    state: Mapping[str, object],
    prefix: str,
    scheme: Scheme,
    shape: tuple[int, int],
    transposed: bool,
) -> dict[str, Tensor]:
    """Checks a weight's entries, and gives them by name: none, the floats alone, or a whole set."""
    present = [name for name in PARTS if prefix + name in state]
    if not present:
        return {}
    key = prefix + "weight"
    if present == ["weight"] and getattr(state[key], "dtype", None) not in (torch.int8, *FP8):
        return {"weight": read_floats(state, key, shape[::-1] if transposed else shape)}

    wanted = names(scheme)
    if scheme.bits == 8 and present[0] in ("weight", VALUES):
        wanted = [present[0], SCALE]
    if extra := [name for name in present if name not in wanted]:
        raise ArgumentError(f"{prefix}{extra[0]} has no place in a layer of {scheme}")
    _check_together(state, [prefix + name for name in wanted])

    (rows, columns), per_word = shape, 32 // scheme.bits
    grid = scheme.grid_shape(rows, columns)
    layouts = {
        PACKED: ((rows, -(-columns // per_word)), torch.int32),
        ZERO: ((-(-rows // per_word), grid[1]), torch.int32),
    }
    found = {}
    for name in wanted:
        if name == SCALE:
            # Scales by channel may also be a vector, as in state dictionaries of 0.1.
            shapes = [grid] if scheme.group_size else [grid, (rows,)]
            found[name] = read_floats(state, prefix + name, *shapes)
        elif name == SHAPE:
            found[name] = said = entry(state, prefix + name, (2,))
            if not said.is_meta and said.tolist() != list(shape):
                raise ArgumentError(f"{prefix}{name} is {said.tolist()}, but must be {list(shape)}")
        else:
            size, dtype = layouts.get(name, (shape, scheme.storage))
            found[name] = entry(state, prefix + name, size)
            _check_type(prefix + name, found[name], dtype, prefix + SCALE)
    return found
