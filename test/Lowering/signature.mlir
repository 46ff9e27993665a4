// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// A launch passes only what the code uses, each once, and promises only what it relies on.
// CHECK-LABEL: gpu.module @some
// CHECK-SAME: facts = []
// CHECK-SAME: params = [{argument = 3 : i64, kind = "scalar"}, {dim = 0 : i64, kind = "dim"}, {argument = 1 : i64, axis = 0 : i64, kind = "stride"}, {argument = 1 : i64, kind = "pointer"}]
tile.kernel @some(%unused: f32[M], %y: f32[M], %idle: f32, %v: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.scatter %y[%c0], %v : f32 at index
  tile.scatter %y[%c1], %v : f32 at index
}

// TMA reads a map where the launch put it, so it must never be copied.
// CHECK-LABEL: gpu.module @mapped
// CHECK-SAME: {aligned = true, argument = 0 : i64, contiguous_axis = 0 : i64, whole_rows = false}
// CHECK: llvm.func @tw_mapped({{.*}}!llvm.ptr {llvm.align = 64 : i64, llvm.byval = !llvm.array<128 x i8>, nvvm.grid_constant}
tile.kernel @mapped(%x: f32[N], %y: f32[N]) {
  %d = tile.descriptor %x : tensor<256xf32>
  tile.grid (%n) to (%N) step (256) {
    %t = tile.load %d[%n] : tensor<256xf32>
    tile.store %y[%n], %t : tensor<256xf32>
  }
}
