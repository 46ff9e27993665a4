"""The perplexity of a Hugging Face model on a text: as it is, and with its linear layers in int8.

    python examples/pytorch/perplexity.py /usr/share/state/us-constitution.gz

That file is in Debian's miscfiles. The same quantisation is also done in plain PyTorch.
"""

import argparse
import copy
import gzip
import math
from pathlib import Path
from typing import Any

import torch
from tilewright.nn import W8A8Linear, quantize_
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer


def quantize_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    top = x.abs().amax(-1, keepdim=True)
    # On a GPU, PyTorch would turn a division by a plain number into a multiplication.
    return (127 * (x / top)).round().nan_to_num(), top / top.new_full((1,), 127)


class PlainW8A8(torch.nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        weight = layer.weight if isinstance(layer, torch.nn.Linear) else layer.weight.T
        (self.values, self.scale), self.bias = quantize_rows(weight), layer.bias

    def forward(self, x: Tensor) -> Tensor:
        values, scale = quantize_rows(x)
        y = (values.double() @ self.values.double().T).float() * scale * self.scale.T
        return y if self.bias is None else y + self.bias


def perplexity(model: Any, tokens: Tensor) -> float:
    windows = [w for w in tokens.split(model.config.max_position_embeddings, 1) if w.shape[1] > 1]
    total = sum(float(model(w, labels=w).loss) * (w.shape[1] - 1) for w in windows)
    return math.exp(total / sum(w.shape[1] - 1 for w in windows))


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a text file, which may be gzipped")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--tokens", type=int, default=4096, help="the most to read")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()

    raw = options.text.read_bytes()
    text = (gzip.decompress(raw) if options.text.suffix == ".gz" else raw).decode(errors="replace")
    encoded = AutoTokenizer.from_pretrained(options.model)(" ".join(text.split()), verbose=False)
    tokens = torch.tensor([encoded.input_ids[: options.tokens]], device=options.device)
    model: Any = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    model = model.to(options.device).eval()

    ours, plain = quantize_(copy.deepcopy(model)), copy.deepcopy(model)
    names = [name for name, layer in ours.named_modules() if isinstance(layer, W8A8Linear)]
    for name in names:
        plain.set_submodule(name, PlainW8A8(plain.get_submodule(name)))
    print(f"{tokens.shape[1]} tokens; {len(names)} layers in int8")
    for label, each in ("float32", model), ("int8 in PyTorch", plain), ("int8 in Tilewright", ours):
        print(f"{label}: {perplexity(each, tokens):.4f}")


if __name__ == "__main__":
    main()
