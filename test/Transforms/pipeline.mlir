// Each shipped kernel goes through the passes one process at a time, so it is
// printed and parsed between any two. That must give what the pipeline gives.

// DEFINE: %{kernel} =
// DEFINE: %{check} = tilewright-opt %kernels/%{kernel}.mlir \
// DEFINE:   | tilewright-opt --tile-inline \
// DEFINE:   | tilewright-opt --tile-expand \
// DEFINE:   | tilewright-opt --tile-plan \
// DEFINE:   | tilewright-opt --cta-split-loops \
// DEFINE:   | tilewright-opt --cta-reverse-loops \
// DEFINE:   | tilewright-opt --cta-assign-layouts \
// DEFINE:   | tilewright-opt --cta-rotate-loops \
// DEFINE:   | tilewright-opt --cta-fetch-scales \
// DEFINE:   | tilewright-opt --cta-chunk-epilogue \
// DEFINE:   | tilewright-opt --cta-share-epilogue \
// DEFINE:   | tilewright-opt --cta-route-loads \
// DEFINE:   | tilewright-opt --cta-route-stores \
// DEFINE:   | tilewright-opt --cta-buffer-loads \
// DEFINE:   | tilewright-opt --cta-issue-mma \
// DEFINE:   | tilewright-opt --cta-keep-slots \
// DEFINE:   | tilewright-opt --cta-schedule-grid \
// DEFINE:   | tilewright-opt --cta-specialize-warps \
// DEFINE:   | tilewright-opt --cta-allocate-smem \
// DEFINE:   | tilewright-opt --cta-lower-to-nvvm \
// DEFINE:   > %t.stepwise && \
// DEFINE:   tilewright-opt %kernels/%{kernel}.mlir --tile-to-nvvm > %t.whole && \
// DEFINE:   cmp %t.stepwise %t.whole && \
// DEFINE:   FileCheck %s -DKERNEL=%{kernel} < %t.whole

// CHECK: llvm.func @tw_[[KERNEL]](

// REDEFINE: %{kernel} = gemm
// RUN: %{check}

// REDEFINE: %{kernel} = gemm_norm_act
// RUN: %{check}

// REDEFINE: %{kernel} = gemm_sq_reduce
// RUN: %{check}

// REDEFINE: %{kernel} = grouped_gemm
// RUN: %{check}

// REDEFINE: %{kernel} = moe_sort
// RUN: %{check}

// REDEFINE: %{kernel} = moe_up
// RUN: %{check}

// REDEFINE: %{kernel} = moe_down
// RUN: %{check}

// REDEFINE: %{kernel} = moe_scaled
// RUN: %{check}

// REDEFINE: %{kernel} = moe_weight_only
// RUN: %{check}

// REDEFINE: %{kernel} = rms_norm
// RUN: %{check}

// REDEFINE: %{kernel} = rms_norm_backward
// RUN: %{check}

// REDEFINE: %{kernel} = rope
// RUN: %{check}

// REDEFINE: %{kernel} = int8_matmul_dequantize
// RUN: %{check}

// REDEFINE: %{kernel} = int_matmul
// RUN: %{check}

// REDEFINE: %{kernel} = int_scaled_matmul
// RUN: %{check}

// REDEFINE: %{kernel} = rms_final_reduce
// RUN: %{check}

// REDEFINE: %{kernel} = mxfp4_linear
// RUN: %{check}

// REDEFINE: %{kernel} = w4a16_linear
// RUN: %{check}

// REDEFINE: %{kernel} = w8a16_linear
// RUN: %{check}

// REDEFINE: %{kernel} = w8a8_linear
// RUN: %{check}

// REDEFINE: %{kernel} = absmax
// RUN: %{check}

// REDEFINE: %{kernel} = dequantize_rowwise
// RUN: %{check}

// REDEFINE: %{kernel} = quantize_global
// RUN: %{check}

// REDEFINE: %{kernel} = quantize_rowwise
// RUN: %{check}

// REDEFINE: %{kernel} = quantize_transpose
// RUN: %{check}

// REDEFINE: %{kernel} = fp8_row_scaled_matmul
// RUN: %{check}

// REDEFINE: %{kernel} = fp8_block_scaled_matmul
// RUN: %{check}

// REDEFINE: %{kernel} = fp8_quantize_rowwise
// RUN: %{check}

// REDEFINE: %{kernel} = fp8_quantize_1x128
// RUN: %{check}

// REDEFINE: %{kernel} = fp8_quantize_128x128
// RUN: %{check}
