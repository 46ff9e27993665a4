// RUN: tilewright-opt %s --tile-expand | FileCheck %s
// RUN: not tilewright-opt %s --tile-plan 2>&1 | FileCheck %s --check-prefix=UNEXPANDED

// UNEXPANDED: error: this pass runs between tile-expand and cta-schedule-grid

// What a loop does not change is computed outside it.
// CHECK: tile.grid (%[[M:.*]]) to
// CHECK-DAG: %[[C64:.*]] = arith.constant 64
// CHECK-DAG: %[[ROW:.*]] = arith.addi %[[M]], %[[C64]]
// CHECK: scf.for %[[K:.*]] =
// CHECK: %[[COLUMN:.*]] = arith.subi %N, %[[K]]
// CHECK: tile.load %a[%[[ROW]], %[[COLUMN]]]
tile.kernel @k(%a: f32[M, N], %b: f32[M, N], %step: index) {
  tile.grid (%m) to (%M) step (1) {
    scf.for %k = %m to %N step %step {
      %x = tile.load %a[%m + 64, %N - %k] : tensor<8xf32>
      tile.store %b[%m, %k], %x : tensor<8xf32>
    }
  }
}
