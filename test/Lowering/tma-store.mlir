// RUN: tilewright-opt %s --tile-to-nvvm | FileCheck %s

// A store's data is fenced before TMA reads it, and its memory outlives that.
// CHECK-LABEL: @tw_gemm
// CHECK: nvvm.stmatrix
// CHECK: nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>
// CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta
// CHECK: nvvm.cp.async.bulk.commit.group
// CHECK: nvvm.cp.async.bulk.wait_group 0 {read}
tile.kernel @gemm(%a: f16[M, K], %b: f16[N, K], %c: f16[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[%n, *] step 64 : tensor<64x64xf32>
    %h = tile.convert %r : tensor<64x64xf32> to tensor<64x64xf16>
    tile.store %c[%m, %n], %h : tensor<64x64xf16>
  }
}
