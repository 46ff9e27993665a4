"""The Python kernels of examples/lang, named and called as the jobs are.

python3 bench/run.py --rivals RIVALS --entrant bench/front_end_entrant.py attention w8a16_decode
"""

import runpy
from typing import Any

import torch
from paths import ROOT
from torch import Tensor

_linears, _attentions, _rows = (
    runpy.run_path(str(ROOT / "examples" / "lang" / f"{name}.py"))
    for name in ("linears", "attentions", "rows")
)

gemm = gemm_ragged = _linears["linear"]
w8a16_decode = w8a16_prefill = _linears["w8a16"]
moe_up, moe_down = _linears["moe_up"], _linears["moe_down"]
mla_decode = _attentions["mla_decode"]
softmax, layer_norm, cross_entropy = _rows["softmax"], _rows["layer_norm"], _rows["cross_entropy"]
rope, dropout, route = _rows["rope"], _rows["dropout"], _rows["route"]
cumsum, top_k = _rows["cumsum"], _rows["top_k"]


def w4a16_decode(x: Tensor, w: Tensor, *others: Tensor) -> None:
    _linears["w4a16"](x, w.view(torch.uint8), *others)


w4a16_prefill = w4a16_decode


def layer_norm_backward(*args: Any) -> None:
    """The kernel adds to the last two."""
    torch._foreach_zero_(args[-2:])
    _rows["layer_norm_backward"](*args)


def attention(*tensors: Tensor, causal: bool = False) -> None:
    """The kernel has one axis for batch and heads together."""
    _attentions["attention"](*(x.view(-1, *x.shape[2:]) for x in tensors), causal=causal)


def attention_causal(*tensors: Tensor) -> None:
    attention(*tensors, causal=True)
