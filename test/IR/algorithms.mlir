// RUN: tilewright-opt %s | tilewright-opt | FileCheck %s
// RUN: tilewright-opt %s --mlir-print-op-generic | tilewright-opt | FileCheck %s

!X = tensor<4x8xf32>

// CHECK-LABEL: @random
tile.kernel @random(%seed: i64, %n: index) {
  %i = tile.iota : tensor<8xi32>
  // CHECK: tile.random uniform %seed, %{{.*}} : tensor<8xi32> to tensor<8xf32>
  %uniform = tile.random uniform %seed, %i : tensor<8xi32> to tensor<8xf32>
  // CHECK: tile.random normal %seed, %n : index to f32
  %normal = tile.random normal %seed, %n : index to f32
  // CHECK: tile.random bits %seed, %seed : i64 to i32
  %bits = tile.random bits %seed, %seed : i64 to i32
}

// CHECK-LABEL: @lines
tile.kernel @lines(%a: f32[M, N]) {
  // CHECK: %[[X:.*]] = tile.load
  %x = tile.load %a[%M, %N] : !X
  // CHECK: %[[AT:.*]] = tile.arg max %[[X]] by columns : tensor<4x8xf32> to tensor<8xi32>
  %at = tile.arg max %x by columns : !X to tensor<8xi32>
  // CHECK: tile.arg min %[[AT]] : tensor<8xi32> to i32
  %least = tile.arg min %at : tensor<8xi32> to i32
  // CHECK: tile.top %[[X]] by rows : tensor<4x8xf32> to tensor<4x2xf32>, tensor<4x2xi32>
  %rows:2 = tile.top %x by rows : !X to tensor<4x2xf32>, tensor<4x2xi32>
  // CHECK: tile.top %[[X]] by columns : tensor<4x8xf32> to tensor<3x8xf32>, tensor<3x8xi32>
  %columns:2 = tile.top %x by columns : !X to tensor<3x8xf32>, tensor<3x8xi32>
  // CHECK: tile.sort descending %[[X]] by rows : tensor<4x8xf32>, tensor<4x8xi32>
  %sorted:2 = tile.sort descending %x by rows : !X, tensor<4x8xi32>
  // CHECK: tile.fold %[[X]] by columns : tensor<4x8xf32> to tensor<8xf32> {
  // CHECK: tile.yield %{{.*}} : f32
  %last = tile.fold %x by columns : !X to tensor<8xf32> {
  ^pair(%early: f32, %late: f32):
    tile.yield %late : f32
  }
  // CHECK: tile.scan %[[AT]] : tensor<8xi32> {
  %firsts = tile.scan %at : tensor<8xi32> {
  ^pair(%early: i32, %late: i32):
    tile.yield %early : i32
  }
  // CHECK: tile.cumsum %[[X]] by rows : tensor<4x8xf32>
  %sums = tile.cumsum %x by rows : !X
  // CHECK: tile.cumsum %[[AT]] : tensor<8xi32>
  %counts = tile.cumsum %at : tensor<8xi32>
}
