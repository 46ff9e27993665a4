// RUN: tilewright-opt %s | tilewright-opt | FileCheck %s
// RUN: tilewright-opt %s --mlir-print-op-generic | tilewright-opt | FileCheck %s

#BM = 64 : index

// CHECK-LABEL: @one_axis
tile.kernel @one_axis(%n: index) {
  // CHECK: tile.grid (%[[I:.*]]) to (%n) step (128) {
  tile.grid (%i) to (%n) step (2 * #BM) {
    // CHECK-NEXT: arith.addi %[[I]], %n
    %j = arith.addi %i, %n : index
  }
}

// CHECK-LABEL: @schedule
tile.kernel @schedule(%a: f32[L, M, N]) {
  // CHECK: to (%L, %M, %N) step (1, 64, 8) schedule
  // CHECK-SAME: chunk = 32 : i64, cluster = [1, 2, 1], stages = 3 : i64, swizzle = 0 : i64, warpgroups = 2 : i64
  tile.grid (%l, %m, %n) to (%L, %M, %N) step (1, #BM, 8)
      schedule {stages = 3, cluster = [1, 2, 1], warpgroups = 2, swizzle = 0, chunk = 32} {}
}
