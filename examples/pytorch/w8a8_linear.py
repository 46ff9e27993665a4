"""The four linear layers of Llama-3 8B in int8, beside torch.nn.Linear in bfloat16."""

from functools import partial

import compare
import torch
from tilewright.nn import W8A8Linear

TOKENS = 4096
LAYERS = {
    "qkv": (4096, 6144),
    "output": (4096, 4096),
    "gate and up": (4096, 28672),
    "down": (14336, 4096),
}


@torch.no_grad()
def main() -> None:
    options = compare.options(__doc__)
    for name, sizes in LAYERS.items():
        inputs, outputs = (size // options.shrink for size in sizes)
        linear = torch.nn.Linear(inputs, outputs, device=options.device, dtype=torch.bfloat16)
        x = torch.randn(TOKENS // options.shrink, inputs).to(linear.weight)
        answer = x.float() @ linear.weight.float().T + linear.bias
        # The time includes quantising x. Two roundings to 255 levels cost about 1%.
        ours = partial(W8A8Linear.from_float(linear), x)
        compare.report(name, ours, partial(linear, x), answer, tolerance=0.015)


if __name__ == "__main__":
    main()
