"""Llama-3 8B's down projection, with its inputs divided among GPUs, or among processes on the CPU.

    torchrun --standalone --nproc-per-node 2 examples/pytorch/tensor_parallel.py

Each rank's product is a partial sum. The rows go in chunks, so that one chunk's all-reduce runs
during the next one's GEMM. A GEMM that took every SM would keep the collective waiting, so it
leaves some free.
"""

import os
from collections.abc import Callable
from functools import partial

import compare
import torch
import torch.distributed as dist
from tilewright import ops
from torch import Tensor

TOKENS, INPUTS, OUTPUTS = 8192, 14336, 4096
CHUNKS, RESERVED_SMS = 4, 12


def overlapped(
    multiply: Callable[[Tensor, Tensor, Tensor], object], x: Tensor, w: Tensor
) -> Tensor:
    y = x.new_empty(len(x), len(w))
    pending = []
    for rows, out in zip(x.chunk(CHUNKS), y.chunk(CHUNKS), strict=True):
        multiply(rows, w.T, out)
        # NCCL waits for the GEMM, and then works on a stream of its own.
        pending.append(dist.all_reduce(out, async_op=True))
    for work in pending:
        work.wait()
    return y


def main() -> None:
    options = compare.options(__doc__)
    budget = None
    if options.device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        budget = torch.cuda.get_device_properties().multi_processor_count - RESERVED_SMS
        # Each of NCCL's blocks takes an SM.
        os.environ.setdefault("NCCL_MAX_CTAS", str(RESERVED_SMS))
    dist.init_process_group("nccl" if options.device == "cuda" else "gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()

    # Every rank draws the same matrices, and keeps its own columns.
    m, k, n = (size // options.shrink for size in (TOKENS, INPUTS, OUTPUTS))
    whole = [torch.randn(rows, k).to(options.device, torch.bfloat16) for rows in (m, n)]
    x, w = (each.chunk(ranks, dim=1)[rank].contiguous() for each in whole)
    compare.report(
        f"a GEMM beside an all-reduce, on {ranks} of {dist.get_backend()}'s ranks",
        partial(overlapped, partial(ops.gemm_persistent, num_sms=budget), x, w),
        partial(overlapped, lambda a, b, c: torch.mm(a, b, out=c), x, w),
        whole[0].float() @ whole[1].float().T,
        tolerance=0.01,
        prints=rank == 0,
    )
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
