// RUN: tilewright-opt %s | tilewright-opt | FileCheck %s
// RUN: tilewright-opt %s --mlir-print-op-generic | tilewright-opt | FileCheck %s

#BK = 32 : index

// CHECK-LABEL: @summed_axes
tile.kernel @summed_axes(%a: f16[L, M, K], %b: f16[K, N]) {
  // CHECK: tile.matmul %a[%L, %M, *], %b[*, %N] step 64 : tensor<4x8xf32>
  %plain = tile.matmul %a[%L, %M, *], %b[*, %N] step 2 * #BK : tensor<4x8xf32>
  // CHECK: tile.matmul %a[%L, *, %K], %b[%K, *] step 16 : tensor<4x8xf32>
  %transposed = tile.matmul %a[%L, *, %K], %b[%K, *] step 16 : tensor<4x8xf32>
}

// CHECK-LABEL: @operand_types
tile.kernel @operand_types(%e4: f8E4M3FN[M, K], %e5: f8E5M2[M, K], %tf32: f32[M, K]) {
  // CHECK: tile.matmul %e4[%M, *], %e5[%M, *] step 32 {fast = true} : tensor<4x8xf32>
  %mixed = tile.matmul %e4[%M, *], %e5[%M, *] step 32 {fast = true} : tensor<4x8xf32>
  // CHECK: tile.matmul %tf32[%M, *], %tf32[%M, *] step 8 : tensor<4x8xf32>
  %wide = tile.matmul %tf32[%M, *], %tf32[%M, *] step 8 : tensor<4x8xf32>
}
