// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// A 16-bit accumulator goes to shared memory as 8x8 matrices, four to an instruction.
// CHECK-LABEL: @tw_halves
// CHECK-COUNT-4: nvvm.stmatrix {{.*}} i32, i32, i32, i32
// CHECK-NOT: nvvm.stmatrix
tile.kernel @halves(%a: f16[M, K], %b: f16[N, K], %c: f16[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[%n, *] step 64 : tensor<64x64xf32>
    %h = tile.convert %r : tensor<64x64xf32> to tensor<64x64xf16>
    tile.store %c[%m, %n], %h : tensor<64x64xf16>
  }
}

// Any other tile moves in runs, here of 16 bytes.
// CHECK-LABEL: @tw_runs
// CHECK-NOT: ldmatrix
// CHECK-COUNT-2: llvm.load {{.*}} !llvm.ptr<3> -> vector<4xi32>
// CHECK-NOT: llvm.load {{.*}} !llvm.ptr<3>
tile.kernel @runs(%x: f32[M, N], %y: f32[M, N]) {
  %d = tile.descriptor %x : tensor<32x32xf32>
  tile.grid (%m, %n) to (%M, %N) step (32, 32) {
    %t = tile.load %d[%m, %n] : tensor<32x32xf32>
    tile.store %y[%m, %n], %t : tensor<32x32xf32>
  }
}
