"""What safetensors files hold, without reading their tensors."""

import json
from collections.abc import Iterable
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from tilewright._errors import ArgumentError


def _find_cut(path: Path) -> str | None:
    """The first tensor that passes the end of the file, if the header can say."""
    size = path.stat().st_size
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        try:
            header = json.loads(file.read(min(length, size)))
            header.pop("__metadata__", None)
            ends = sorted((entry["data_offsets"][1], key) for key, entry in header.items())
        except (AttributeError, LookupError, TypeError, ValueError):
            return None
    return next((key for end, key in ends if 8 + length + end > size), None)


def read_headers(paths: Iterable[str]) -> dict[str, Tensor]:
    """Each tensor, on the meta device."""
    tensors: dict[str, Tensor] = {}
    for path in paths:
        try:
            # The tensors are mapped, so none of their pages is read.
            with safe_open(path, "pt", device="cpu") as file, torch.device("cpu"):
                tensors |= {key: file.get_tensor(key).to("meta") for key in file.keys()}  # noqa: SIM118
        except SafetensorError as error:
            if cut := _find_cut(Path(path)):
                raise ArgumentError(f"{path} is cut short, and ends before {cut} does") from error
            raise ArgumentError(f"{path} is not a safetensors file: {error}") from error
    return tensors
