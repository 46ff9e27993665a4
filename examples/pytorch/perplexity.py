"""The perplexity of a Hugging Face model on a text: as it is, and under each scheme of `quantize_`.

    python examples/pytorch/perplexity.py /usr/share/state/us-constitution.gz

That file is in Debian's miscfiles. Each quantisation is also done in plain PyTorch.
"""

import argparse
import copy
import gzip
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from tilewright.nn import W4A16, W8A8, W8A16, Fp8Blocks, Fp8Rows, Scheme, quantize_
from torch import Tensor
from torch.nn.functional import pad
from transformers import AutoModelForCausalLM, AutoTokenizer

#: Gives a matrix's rounded numbers, and scales that broadcast to them.
Rounding = Callable[[Tensor], tuple[Tensor, Tensor]]


def largest(x: Tensor, rows: int = 1, columns: int | None = None) -> Tensor:
    """For each element, the maximum of its block. By default a block is a row."""
    if columns is None:
        return x.amax(1, keepdim=True)
    m, n = x.shape
    whole = pad(x, (0, -n % columns, 0, -m % rows))
    tops = whole.view(-1, rows, whole.shape[1] // columns, columns).amax((1, 3))
    return tops.repeat_interleave(rows, 0).repeat_interleave(columns, 1)[:m, :n]


def divide(x: Tensor, by: float) -> Tensor:
    # On a GPU, PyTorch would turn a division by a plain number into a multiplication.
    return x / x.new_full((1,), by)


def int8(x: Tensor) -> tuple[Tensor, Tensor]:
    top = largest(x.abs())
    return (127 * (x / top)).round().nan_to_num(), divide(top, 127)


def fp8(x: Tensor, rows: int = 1, columns: int | None = None) -> tuple[Tensor, Tensor]:
    scale = divide(largest(x.abs(), rows, columns), 448)
    return (x / scale).nan_to_num().to(torch.float8_e4m3fn), scale


def bf16(x: Tensor) -> tuple[Tensor, Tensor]:
    return x.bfloat16(), x.new_ones(1, 1)


def int4(x: Tensor, group: int, zeros: bool) -> tuple[Tensor, Tensor]:
    above, below = (largest(side, 1, group).clamp(min=0) for side in (x, -x))
    span = above + below if zeros else 2 * above.maximum(below)
    scale = divide(span, 15).bfloat16().float()
    zero = (below / scale).round().nan_to_num().clamp(0, 15) if zeros else 8
    q = ((x / scale).round().nan_to_num() + zero).clamp(0, 15)
    return bf16((q - zero) * scale)


#: Each scheme, and how plain PyTorch rounds its inputs and its weights.
SCHEMES: dict[str, tuple[Scheme, Rounding, Rounding]] = {
    "w8a8": (W8A8(), int8, int8),
    "w8a16": (W8A16(), bf16, int8),
    "w4a16": (W4A16(), bf16, partial(int4, group=128, zeros=False)),
    "w4a16_32_zeros": (W4A16(32, zeros=True), bf16, partial(int4, group=32, zeros=True)),
    "fp8_rows": (Fp8Rows(), fp8, fp8),
    "fp8_blocks": (Fp8Blocks(), partial(fp8, columns=128), partial(fp8, rows=128, columns=128)),
}


class Plain(torch.nn.Module):
    def __init__(self, layer: Any, round_input: Rounding, round_weight: Rounding) -> None:
        super().__init__()
        weight = layer.weight if isinstance(layer, torch.nn.Linear) else layer.weight.T
        self.rounded, self.bias = round_weight(weight.contiguous()), layer.bias
        self.round_input = round_input

    def forward(self, input: Tensor) -> Tensor:
        (x, x_scale), (w, w_scale) = self.round_input(input.flatten(0, -2)), self.rounded
        if w_scale.shape[1] == 1:
            y = (x.double() @ w.double().T).float() * x_scale * w_scale.T
        else:
            y = ((x.double() * x_scale) @ (w.double() * w_scale).T).float()
        biased: Tensor = y if self.bias is None else y + self.bias
        return biased.view(*input.shape[:-1], -1)


def perplexity(model: Any, tokens: Tensor) -> float:
    windows = [w for w in tokens.split(model.config.max_position_embeddings, 1) if w.shape[1] > 1]
    total = sum(float(model(w, labels=w).loss) * (w.shape[1] - 1) for w in windows)
    return math.exp(total / sum(w.shape[1] - 1 for w in windows))


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a text file, which may be gzipped")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--schemes", nargs="+", choices=SCHEMES, default=list(SCHEMES))
    parser.add_argument("--tokens", type=int, default=4096, help="the most to read")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()

    raw = options.text.read_bytes()
    text = (gzip.decompress(raw) if options.text.suffix == ".gz" else raw).decode(errors="replace")
    encoded = AutoTokenizer.from_pretrained(options.model)(" ".join(text.split()), verbose=False)
    tokens = torch.tensor([encoded.input_ids[: options.tokens]], device=options.device)
    model: Any = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    model = model.to(options.device).eval()

    print(f"float32, on {tokens.shape[1]} tokens: {perplexity(model, tokens):.4f}", flush=True)
    for label in options.schemes:
        scheme, *roundings = SCHEMES[label]
        ours, plain = quantize_(copy.deepcopy(model), scheme=scheme), copy.deepcopy(model)
        names = ours.quantization_report.converted
        for name in names:
            plain.set_submodule(name, Plain(plain.get_submodule(name), *roundings))
        for maker, each in ("PyTorch", plain), ("Tilewright", ours):
            result = perplexity(each, tokens)
            print(f"{len(names)} layers in {scheme}, by {maker}: {result:.4f}", flush=True)


if __name__ == "__main__":
    main()
