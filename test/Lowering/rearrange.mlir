// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// A broadcast and a slice of an accumulator only name its registers again.
// CHECK-LABEL: @tw_renames
// CHECK: wgmma.wait_group.sync.aligned 0
// CHECK-NOT: {{shfl.sync bfly|stmatrix|ldmatrix|bar.sync}}
// CHECK-COUNT-16: llvm.fmul
// CHECK-NOT: llvm.fmul
tile.kernel @renames(%a: f16[M, K], %b: f16[N, K], %c: f32[M, N], %alpha: f32) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {pingpong = false} {
    %r = tile.matmul %a[%m, *], %b[%n, *] step 64 : tensor<64x64xf32>
    %right = tile.slice %r[0, 32] : tensor<64x64xf32> to tensor<64x32xf32>
    %all = tile.broadcast %alpha : f32 to tensor<64x32xf32>
    %scaled = arith.mulf %right, %all : tensor<64x32xf32>
    tile.store %c[%m, %n], %scaled : tensor<64x32xf32>
  }
}
