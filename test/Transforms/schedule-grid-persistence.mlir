// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-assign-layouts --cta-route-stores \
// RUN:   --cta-schedule-grid | FileCheck %s

!X = tensor<64x16xf16>
!Y = tensor<64x16xi8>

// CHECK-LABEL: @a_block_for_each_tile
// CHECK-SAME: persistent = false
tile.kernel @a_block_for_each_tile(%x: f16[M, N], %y: i8[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 16) {
    %t = tile.load %x[%m, %n] : !X
    %bytes = arith.fptosi %t : !X to !Y
    tile.store %y[%m, %n], %bytes : !Y
  }
}

// CHECK-LABEL: @each_block_needs_workspace
// CHECK-SAME: persistent = true
tile.kernel @each_block_needs_workspace(%x: f16[M, N], %y: i8[M, N], %from: index) {
  %rows = tile.view %y along 0 from %from size %M
  tile.grid (%m, %n) to (%M, %N) step (64, 16) {
    %t = tile.load %x[%m, %n] : !X
    %bytes = arith.fptosi %t : !X to !Y
    tile.store %rows[%m, %n], %bytes : !Y
  }
}
