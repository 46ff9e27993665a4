// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

!Q = tensor<64x32xf16>
!S = tensor<64x32xf32>

// A dot from zero ignores its accumulator in its first instruction. Its result then feeds the next
// dot from registers, whose right operand lies along the columns.
// CHECK-LABEL: @tw_chained
// CHECK: nvvm.wgmma.fence.aligned
// CHECK: nvvm.wgmma.mma_async {{.*}}<m = 64, n = 32, k = 16>, D[<f32>, <zero>], A[<f16>, <one>, <row>], B[<f16>, <one>, <col>]
// CHECK: nvvm.wgmma.mma_async {{.*}} D[<f32>, <one>]
// CHECK-NEXT: nvvm.wgmma.commit.group
// CHECK-NOT: nvvm.stmatrix
// CHECK: nvvm.wgmma.fence.aligned
// CHECK-COUNT-2: wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 {{.*}}, {$16, $17, $18, $19}, $20, $21, 1, 1, 1;
// CHECK: nvvm.wgmma.commit.group
tile.kernel @chained(%q: f16[M, 32], %k: f16[32, 32], %v: f16[32, 32], %o: f32[M, 32]) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant dense<0.0> : !S
  tile.grid (%m) to (%M) step (64) {
    %a = tile.load %q[%m, %c0] : !Q
    %b = tile.load %k[%c0, %c0] : tensor<32x32xf16>
    %t = tile.transpose %b : tensor<32x32xf16> to tensor<32x32xf16>
    %s = tile.dot %a, %t, %zero : !Q, tensor<32x32xf16>, !S
    %p = tile.convert %s : !S to !Q
    %c = tile.load %v[%c0, %c0] : tensor<32x32xf16>
    %r = tile.dot %p, %c, %zero : !Q, tensor<32x32xf16>, !S
    tile.store %o[%m, %c0], %r : !S
  }
}

// A dot with few rows is turned, so that they become an instruction's columns.
// CHECK-LABEL: @tw_few_rows
// CHECK-COUNT-4: nvvm.wgmma.mma_async {{.*}}<m = 64, n = 8, k = 16>
// CHECK-NOT: nvvm.wgmma.mma_async
tile.kernel @few_rows(%a: f16[M, K], %b: f16[N, K], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (8, 64) {
    %r = tile.matmul %a[%m, *], %b[%n, *] step 64 : tensor<8x64xf32>
    tile.store %c[%m, %n], %r : tensor<8x64xf32>
  }
}
