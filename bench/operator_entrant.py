"""The attention jobs, through the operator that models call. entrant.py runs the example kernel.

python3 bench/run.py --rivals RIVALS --entrant bench/operator_entrant.py attention
"""

from functools import partial

from llm_jobs import deliver
from tilewright import ops
from torch import Tensor


def attention(q: Tensor, k: Tensor, v: Tensor, o: Tensor, causal: bool = False) -> None:
    queries, keys, values = (x.transpose(1, 2) for x in (q, k, v))
    result = ops.flash_attn_func(queries, keys, values, causal=causal)
    assert isinstance(result, Tensor)
    deliver((o,), (result.transpose(1, 2),))


attention_causal = partial(attention, causal=True)
