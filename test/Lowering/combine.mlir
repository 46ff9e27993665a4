// RUN: tilewright-opt %s --tile-to-nvvm | FileCheck %s

// Each of two blocks reads only its half of the other's 64 registers, 16 bytes at a time.
// CHECK-LABEL: @tw_halves
// CHECK-COUNT-8: llvm.load %{{.*}} : !llvm.ptr<7> -> vector<4x{{f32|i32}}>
// CHECK: scf.if
// CHECK-COUNT-8: llvm.load %{{.*}} : !llvm.ptr<7> -> vector<4x{{f32|i32}}>
// CHECK-NOT: llvm.load %{{.*}} : !llvm.ptr<7>
tile.kernel @halves(%a: f16[M, K], %b: f16[K, N], out %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (128, 128) schedule {split = 2} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<128x128xf32>
    tile.store %c[%m, %n], %r : tensor<128x128xf32>
  }
}
