"""Calls each operator and layer with many counts of tokens. Only the first may compile, be that
at once or in the background.

This runs on the fake driver, to which PyTorch's host tensors are shown as the GPU's.
"""

import os

import tilewright
import torch
from device_view import DeviceView
from fake_tensors import log
from ml_dtypes import float8_e4m3fn
from tilewright import nn, ops
from tilewright.ops import _library

F16, F32, I8 = torch.float16, torch.float32, torch.int8
U8, FP8 = torch.uint8, torch.float8_e4m3fn


def on_gpu(value):
    if not torch.is_tensor(value):
        return value
    like = (
        value.view(U8).numpy().view(float8_e4m3fn) if value.dtype == FP8 else value.detach().numpy()
    )
    return DeviceView(like, value.data_ptr())


def load(name, parameters):
    """Further variants would only take time."""
    file, _, inner = name.partition(":")
    path = tilewright.KERNELS / f"{file}.mlir"
    kernel = tilewright.load(path, inner, **dict(parameters) | {"variants": 1})

    def launch(*args, **named):
        return kernel(*map(on_gpu, args), **named)

    launch._formals, launch._run_for_layer = kernel._formals, lambda *_: False
    return launch


def zeros(*shape, dtype=F16):
    return torch.zeros(shape, dtype=dtype)


def operator_calls(m, n, k):
    x, w, xq, wq = zeros(m, k), zeros(n, k), zeros(m, k, dtype=I8), zeros(n, k, dtype=I8)
    rstd, sums = zeros(m, dtype=F32), zeros(1, m, -(-n // 32), dtype=F32)
    heads, table, ids = zeros(1, m, 2, k), zeros(1, m, 16), zeros(m, 2, dtype=torch.int32)
    x8, w8, blocks = x.to(FP8), w.to(FP8), -(-k // 128)
    nibbles = zeros(n, -(-k // 2), dtype=U8)
    # Attention fits its tile to fewer queries than these.
    long, starts = zeros(1, 160 + m, 2, k), torch.tensor([0, 160 + m], dtype=torch.int32)
    step, pages = zeros(m, 1, 2, k), zeros(3, 64, 1, k)
    lengths = zeros(m, dtype=torch.int32)
    return {
        "flash_attn_func": (long, long, long),
        "flash_attn_varlen_func": (*[long[0]] * 3, starts, starts, 160 + m, 160 + m),
        "flash_attn_with_kvcache": (step, pages, pages, *[None] * 4, lengths, None, None, ids),
        "flash_mla_with_kvcache": (step, pages, ids, lengths, 16),
        "add_rmsnorm": (x, x, zeros(k)),
        "apply_rotary_pos_emb": (heads, heads, table, table, 2),
        "fused_add_rmsnorm": (zeros(m, k), zeros(m, k), zeros(k)),
        "fused_experts": (x, zeros(3, 2 * n, k), zeros(3, k, n), zeros(m, 2), ids),
        "grouped_gemm": (x, zeros(3, n, k), zeros(3, dtype=torch.int32)),
        "rmsnorm": (x, zeros(k)),
        "dequantize_rowwise": (xq, zeros(m)),
        "fp8_block_scaled_matmul": (
            *(x8, w8, zeros(blocks, 64, dtype=F32)[:, :m]),
            *(zeros(-(-n // 128), blocks, dtype=F32), zeros(n), F16),
        ),
        "fp8_quantize_1x128": (x,),
        "fp8_quantize_128x128": (w,),
        "fp8_quantize_rowwise": (x,),
        "fp8_row_scaled_matmul": (x8, w8, rstd, zeros(n, dtype=F32), zeros(n), F16),
        "gemm": (x, w.T),
        "gemm_descriptor_persistent": (x, w),
        "gemm_norm_act": (x, w.T, rstd),
        "gemm_norm_gated": (x, w.T, rstd, None, "swiglu"),
        "gemm_persistent": (x, w.T, None, 1.0, 0.0, None, m + 1),
        "gemm_rms": (x, w.T, zeros(m, n), zeros(n)),
        "gemm_sq_reduce": (x[None], w[None], zeros(1, m, n), None, sums, None, 128, 32, 1, 1),
        "int8_matmul_mixed_dequantize": (xq, wq.T, rstd, zeros(1, dtype=F32), zeros(n)),
        "int8_matmul_rowwise_dequantize": (xq, wq.T, rstd, zeros(n, dtype=F32), zeros(n)),
        "int_matmul": (xq, wq.T),
        "int_scaled_matmul": (xq, wq.T, zeros(m, 1)),
        "mxfp4_linear": (x, nibbles, zeros(-(-k // 32), n, dtype=U8)),
        "quantize_columnwise_and_transpose": (x,),
        "quantize_global": (x,),
        "quantize_global_transpose": (x,),
        "quantize_rowwise": (x,),
        "quantize_with_scales": (x,),
        "rms_final_reduce": (sums[0], 1.0),
        "safe_int_mm": (xq, wq.T),
        "w4a16_linear": (x, nibbles, zeros(blocks, n), None, None, zeros(n)),
        "w4a16_repack": (zeros(n, 64, dtype=U8),),
        "w8a16_linear": (x, wq, zeros(n, dtype=F32), zeros(n)),
        "w8a8_linear": (xq, wq, rstd, zeros(n, dtype=F32), zeros(n), F16),
    }


def call_everything(m, n, k):
    """Yields a name after each call."""
    calls = operator_calls(m, n, k)
    for name in ops.__all__:
        getattr(ops, name)(*calls[name])
        yield name
    for scheme in "w8a8", "w8a16", "w4a16", "fp8_rows", "fp8_blocks":
        nn.QuantizedLinear(k, n, dtype=F16, scheme=scheme)(zeros(m, k))
        yield scheme
    for options in {}, {"vector_wise_quantization": True}, {"mem_efficient": True}:
        layer = nn.SwitchBackLinear(k, n, dtype=F16, **options)
        for grad in zeros(m, n), zeros(n, m).T, zeros(1).expand(m, n):
            layer(zeros(m, k).requires_grad_()).backward(grad)
        layer.prepare_for_eval()
        layer(zeros(m, k))
        yield f"SwitchBackLinear with {options}"


def main():
    _library._load = load
    cache = os.environ["TILEWRIGHT_CACHE_DIR"]
    for n, k in (128, 64), (50, 37):
        names = list(call_everything(32, n, k))
        # Attention also tells a batch of one, and a length that is no multiple of 4.
        for name, args in operator_calls(1, n, k).items():
            if name.startswith("flash_"):
                getattr(ops, name)(*args)
        tilewright.finish_compiling()
        compiled = set(os.listdir(cache))
        for m in 1, 2, 3, 4, 17, 48, 0:
            launches = len(log("entry"))
            for name in call_everything(m, n, k):
                assert set(os.listdir(cache)) == compiled, (
                    f"{name} compiles {set(os.listdir(cache)) - compiled} at {m} x {n} x {k}"
                )
            assert m == 0 or len(log("entry")) > launches + len(names)
