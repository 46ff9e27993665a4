// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// Arithmetic on addresses costs what it must: a constant is made once, and nothing is multiplied by
// 1. The compiler's own loops are not unrolled.
// CHECK-LABEL: @tw_bytes
// CHECK: %[[ONE:.+]] = llvm.mlir.constant(1 : i64)
// CHECK-NOT: llvm.mlir.constant(1 : i64)
// CHECK-NOT: llvm.mul %{{[^ ]+}}, %[[ONE]] :
// CHECK: } {loop_annotation = #{{.*}}}
tile.kernel @bytes(%y: i8[M, N], %v: i8) {
  tile.grid (%m) to (%M) step (1) {
    tile.scatter %y[%m, %m], %v : i8 at index, index
  }
}
