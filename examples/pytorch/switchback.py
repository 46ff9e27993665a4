"""A training step of ViT-H's two MLP layers in int8, beside torch.nn.Linear in float16."""

from functools import partial

import compare
import torch
from tilewright.nn import SwitchBackLinear
from torch import Tensor

TOKENS = 32768


def step(layer: torch.nn.Linear, x: Tensor, grad: Tensor) -> tuple[Tensor, ...]:
    """The output, and the gradients of x, the weight and the bias."""
    y = layer(x)
    return y, *torch.autograd.grad(y, (x, layer.weight, layer.bias), grad)


def main() -> None:
    options = compare.options(__doc__)
    for sizes in (1280, 5120), (5120, 1280):
        tokens, inputs, outputs = (size // options.shrink for size in (TOKENS, *sizes))
        exact = torch.nn.Linear(inputs, outputs, device=options.device)
        theirs = torch.nn.Linear(inputs, outputs, True, options.device, torch.half)
        ours = SwitchBackLinear(inputs, outputs, True, options.device, torch.half, True)
        for layer in ours, theirs:
            layer.load_state_dict(exact.state_dict())
        x = torch.randn(tokens, inputs, device=options.device, requires_grad=True)
        grad = torch.randn(tokens, outputs, device=options.device)
        answer, halves = step(exact, x, grad), (x.detach().half().requires_grad_(), grad.half())
        name = f"{inputs} to {outputs}, forward and backward"
        compare.report(
            name, partial(step, ours, *halves), partial(step, theirs, *halves), answer, 0.015
        )


if __name__ == "__main__":
    main()
