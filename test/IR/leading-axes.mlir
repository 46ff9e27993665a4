// RUN: tilewright-opt %s --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @two_axes_stay
tile.kernel @two_axes_stay(%a: f32[L, M, N]) {
  // CHECK: tile.load %a[0, 0, 0] : tensor<4x8xf32>
  %x = tile.load %a[0, 0, 0] : !tile.of<f32, 1, 4, 8>
  // CHECK: tile.load %a[0, 0, 0] : tensor<1x8xf32>
  %row = tile.load %a[0, 0, 0] : tensor<1x1x8xf32>
  // CHECK: tile.descriptor %a : tensor<4x8xf32>
  %d = tile.descriptor %a : tensor<1x4x8xf32>
  // CHECK: dense<{{.}}[1, 2], [3, 4]]> : tensor<2x2xi32>
  %table = arith.constant dense<[[[[1, 2], [3, 4]]]]> : tensor<1x1x2x2xi32>
}

// -----

tile.kernel @not_leading() {
  // expected-error @+1 {{static tiles of one or two axes, after any of size 1}}
  %x = arith.constant dense<0.0> : tensor<4x1x8xf32>
}

// -----

tile.kernel @slice_past_the_axis(%a: f32[L, M, N]) {
  %x = tile.load %a[0, 0, 0] : tensor<1x4x8xf32>
  // expected-error @+1 {{a slice keeps the tile's axes}}
  %y = tile.slice %x[1, 0, 0] : tensor<1x4x8xf32> to tensor<1x4x4xf32>
}

// -----

// CHECK-LABEL: @concat_counts_the_written_axes
tile.kernel @concat_counts_the_written_axes(%a: f32[L, M, N]) {
  %x = tile.load %a[0, 0, 0] : tensor<1x4x8xf32>
  // CHECK: along 0 : {{.*}} to tensor<8x8xf32>
  %tall = tile.concat %x, %x along 1 : tensor<1x4x8xf32>, tensor<1x4x8xf32> to tensor<1x8x8xf32>
  // CHECK: along 1 : {{.*}} to tensor<4x16xf32>
  %wide = tile.concat %x, %x along 2 : tensor<1x4x8xf32>, tensor<1x4x8xf32> to tensor<1x4x16xf32>
}

// -----

tile.kernel @concat_along_a_dropped_axis(%a: f32[L, M, N]) {
  %x = tile.load %a[0, 0, 0] : tensor<1x4x8xf32>
  // expected-error @+1 {{only along their last two axes}}
  %y = tile.concat %x, %x along 0 : tensor<1x4x8xf32>, tensor<1x4x8xf32> to tensor<1x8x8xf32>
}
