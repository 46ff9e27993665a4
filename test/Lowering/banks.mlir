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

// -----

// Neighbouring rows of an accumulator would write the same 32 bytes of banks, so the odd ones
// take their columns in another order.
// CHECK-LABEL: @tw_sums
// CHECK: cp.async.bulk.wait_group
// CHECK-COUNT-16: llvm.select %{{.*}} : i1, {{f32|i32}}
// CHECK: cp.async.bulk.tensor
tile.kernel @sums(%a: f16[M, K], %b: f16[K, N], out %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 32) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x32xf32>
    tile.store %c[%m, %n], %r : tensor<64x32xf32>
  }
}
