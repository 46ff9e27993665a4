// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// In a cluster along the columns, the blocks fetch a together and b alone.
// CHECK-LABEL: @tw_gemm
// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global {{.*}} multicast_mask
// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global {{.*}}] : !llvm.ptr
tile.kernel @gemm(%a: f16[M, K], %b: f16[N, K], %c: f16[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {cluster = [1, 2]} {
    %r = tile.matmul %a[%m, *], %b[%n, *] step 64 : tensor<64x64xf32>
    %h = tile.convert %r : tensor<64x64xf32> to tensor<64x64xf16>
    tile.store %c[%m, %n], %h : tensor<64x64xf16>
  }
}

// With one row, TMA would pad 15 lines of a on every trip. A shorter box takes their place.
// CHECK-LABEL: @tw_few_rows
// CHECK: mbarrier.complete_tx
tile.kernel @few_rows(%a: f16[M, K], %b: f16[8, K], %c: f32[M, 8]) {
  tile.grid (%m) to (%M) step (16) {
    %r = tile.matmul %a[%m, *], %b[0, *] step 64 : tensor<16x8xf32>
    tile.store %c[%m, 0], %r : tensor<16x8xf32>
  }
}
