// RUN: tilewright-opt %s | tilewright-opt | FileCheck %s
// RUN: tilewright-opt %s --mlir-print-op-generic | tilewright-opt | FileCheck %s

!X = tensor<4x8xf32>

// CHECK-LABEL: @reductions
tile.kernel @reductions(%a: f32[M, N]) {
  // CHECK: %[[X:.*]] = tile.load
  %x = tile.load %a[%M, %N] : !X
  // CHECK: %[[ROWS:.*]] = tile.reduce sum %[[X]] by rows : tensor<4x8xf32> to tensor<4xf32>
  %rows = tile.reduce sum %x by rows : !X to tensor<4xf32>
  // CHECK: tile.reduce absmax %[[X]] by columns : tensor<4x8xf32> to tensor<8xf32>
  %columns = tile.reduce absmax %x by columns : !X to tensor<8xf32>
  // CHECK: tile.reduce min %[[ROWS]] : tensor<4xf32> to f32
  %least = tile.reduce min %rows : tensor<4xf32> to f32
  // CHECK: tile.sq_reduce %[[X]], %N : tensor<4x8xf32> to tensor<4xf32>
  %squares = tile.sq_reduce %x, %N : !X to tensor<4xf32>
}
