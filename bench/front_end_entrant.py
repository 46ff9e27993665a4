"""The Python kernels of examples/lang, named and called as the jobs are.

python3 bench/run.py --rivals RIVALS --entrant bench/front_end_entrant.py attention w8a16_decode
"""

import runpy

from paths import ROOT
from torch import Tensor

_linears, _attentions, _rows = (
    runpy.run_path(str(ROOT / "examples" / "lang" / f"{name}.py"))
    for name in ("linears", "attentions", "rows")
)

gemm = gemm_ragged = _linears["linear"]
w4a16_decode = w4a16_prefill = _linears["w4a16"]
w8a16_decode = w8a16_prefill = _linears["w8a16"]
moe_up, moe_down = _linears["moe_up"], _linears["moe_down"]
mla_decode = _attentions["mla_decode"]
softmax = _rows["softmax"]


def attention(*tensors: Tensor, causal: bool = False) -> None:
    """The kernel has one axis for batch and heads together."""
    _attentions["attention"](*(x.view(-1, *x.shape[2:]) for x in tensors), causal=causal)


def attention_causal(*tensors: Tensor) -> None:
    attention(*tensors, causal=True)
