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

// Neighbouring rows of an accumulator write the same 32 bytes of banks. While another dot reads
// shared memory, the odd ones take their columns in another order, and the pieces share a fence.
// CHECK-LABEL: @tw_beside
// CHECK: cp.async.bulk.wait_group
// CHECK-COUNT-32: llvm.select %{{.*}} : i1, {{f32|i32}}
// CHECK: cp.async.bulk.tensor.reduce
// CHECK-NOT: fence.proxy
// CHECK: cp.async.bulk.tensor.reduce
tile.kernel @beside(%a: f16[M, 64], %b: f16[K, 64], %d: f16[K, 64], %c: f32[M, K],
                    out %y: f32[M, 64]) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : tensor<64x64xf32>
  tile.grid (%m) to (%M) step (64) {
    %x = tile.load %a[%m, 0] : tensor<64x64xf16>
    %r = scf.for %k = %c0 to %K step %c64 iter_args(%sum = %zero) -> tensor<64x64xf32> {
      %w = tile.load %b[%k, 0] : tensor<64x64xf16>
      %v = tile.load %d[%k, 0] : tensor<64x64xf16>
      %own = tile.dot %x, %w, %zero : tensor<64x64xf16>, tensor<64x64xf16>, tensor<64x64xf32>
      %next = tile.dot %x, %v, %sum : tensor<64x64xf16>, tensor<64x64xf16>, tensor<64x64xf32>
      tile.atomic add %c[%m:, %k:], %own : tensor<64x64xf32> at index, index
      scf.yield %next : tensor<64x64xf32>
    }
    tile.store %y[%m, 0], %r : tensor<64x64xf32>
  }
}
