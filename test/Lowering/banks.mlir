// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// A transposed tile is read in patches, which the swizzle would put in the same banks. So some lanes
// take their lines in another order, and selects put the registers right.
// CHECK-LABEL: @tw_patches
// CHECK-COUNT-8: llvm.load {{.*}} -> vector<4xi32>
// CHECK-COUNT-64: llvm.select %{{.*}} : i1, i32
// CHECK: mbarrier.arrive
tile.kernel @patches(%x: f32[M, N], %y: f32[N, M]) {
  %d = tile.descriptor %x : tensor<128x32xf32>
  tile.grid (%m, %n) to (%M, %N) step (128, 32) {
    %t = tile.load %d[%m, %n] : tensor<128x32xf32>
    %r = tile.transpose %t : tensor<128x32xf32> to tensor<32x128xf32>
    tile.store %y[%n, %m], %r : tensor<32x128xf32>
  }
}
