"""The shipped kernels as PyTorch operators, with the names and signatures of their originals.

CUDA tensors run on the GPU and host tensors in the interpreter. Any strides will do. Only those
that say so have a backward pass; `tilewright.nn` has layers that do.
"""

from tilewright.ops import _attention_backward  # noqa: F401
from tilewright.ops._distributed import import_collectives
from tilewright.ops._flash import (
    flash_attn_func,
    flash_attn_varlen_func,
    flash_attn_with_kvcache,
    flash_mla_with_kvcache,
)
from tilewright.ops._fp8 import (
    fp8_block_scaled_matmul,
    fp8_quantize_1x128,
    fp8_quantize_128x128,
    fp8_quantize_rowwise,
    fp8_row_scaled_matmul,
)
from tilewright.ops._gemm import gemm, gemm_descriptor_persistent, gemm_persistent
from tilewright.ops._int8 import (
    int8_matmul_mixed_dequantize,
    int8_matmul_rowwise_dequantize,
    int_matmul,
    int_scaled_matmul,
    safe_int_mm,
    w8a8_linear,
)
from tilewright.ops._moe import fused_experts, grouped_gemm
from tilewright.ops._norm import (
    gemm_norm_act,
    gemm_norm_gated,
    gemm_rms,
    gemm_sq_reduce,
    rms_final_reduce,
)
from tilewright.ops._quantize import (
    dequantize_rowwise,
    quantize_columnwise_and_transpose,
    quantize_global,
    quantize_global_transpose,
    quantize_rowwise,
    quantize_with_scales,
)
from tilewright.ops._rmsnorm import add_rmsnorm, fused_add_rmsnorm, rmsnorm
from tilewright.ops._rope import apply_rotary_pos_emb
from tilewright.ops._weights import mxfp4_linear, w4a16_linear, w4a16_repack, w8a16_linear

__all__ = [
    "add_rmsnorm",
    "apply_rotary_pos_emb",
    "dequantize_rowwise",
    "flash_attn_func",
    "flash_attn_varlen_func",
    "flash_attn_with_kvcache",
    "flash_mla_with_kvcache",
    "fp8_block_scaled_matmul",
    "fp8_quantize_1x128",
    "fp8_quantize_128x128",
    "fp8_quantize_rowwise",
    "fp8_row_scaled_matmul",
    "fused_add_rmsnorm",
    "fused_experts",
    "gemm",
    "gemm_descriptor_persistent",
    "gemm_norm_act",
    "gemm_norm_gated",
    "gemm_persistent",
    "gemm_rms",
    "gemm_sq_reduce",
    "grouped_gemm",
    "int8_matmul_mixed_dequantize",
    "int8_matmul_rowwise_dequantize",
    "int_matmul",
    "int_scaled_matmul",
    "mxfp4_linear",
    "quantize_columnwise_and_transpose",
    "quantize_global",
    "quantize_global_transpose",
    "quantize_rowwise",
    "quantize_with_scales",
    "rms_final_reduce",
    "rmsnorm",
    "safe_int_mm",
    "w4a16_linear",
    "w4a16_repack",
    "w8a8_linear",
    "w8a16_linear",
]

import_collectives()
