// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// A thread's eight aligned elements take two instructions, which have predicates and no branches.
// CHECK-LABEL: @tw_aligned
// CHECK: nvvm.griddepcontrol wait
// CHECK-COUNT-2: "@${{[0-9]+}} ld.global.v4.b32
// CHECK-NOT: ld.global
// CHECK-COUNT-2: "@${{[0-9]+}} st.global.v4.b32
tile.kernel @aligned(%x: f32[N], %y: f32[N]) {
  tile.grid (%n) to (%N) step (1024) {
    %t = tile.load %x[%n] : tensor<1024xf32>
    tile.store %y[%n], %t : tensor<1024xf32>
  }
}

// An offset that may be odd rules those out.
// CHECK-LABEL: @tw_shifted
// CHECK-NOT: ld.global.v
// CHECK-COUNT-8: ld.global.b32
// CHECK-NOT: ld.global
tile.kernel @shifted(%x: f32[N], %y: f32[N], %by: index) {
  tile.grid (%n) to (%N) step (1024) {
    %at = arith.addi %n, %by : index
    %t = tile.load %x[%at] : tensor<1024xf32>
    tile.store %y[%n], %t : tensor<1024xf32>
  }
}
