// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-assign-layouts --cta-route-loads \
// RUN:   --cta-route-stores \
// RUN:   | FileCheck %s --implicit-check-not=cta.barrier

!V = tensor<128xi32>

// CHECK-LABEL: @barriers_keep_program_order
// CHECK: tile.gather
// CHECK-NEXT: cta.barrier
// CHECK-NEXT: tile.scatter
// CHECK-NEXT: cta.barrier
// CHECK-NEXT: tile.atomic
// CHECK-NEXT: cta.barrier
// CHECK: tile.load
tile.kernel @barriers_keep_program_order(%a: i32[N]) {
  %i = tile.iota : !V
  %x = tile.gather %a[%i] : !V at !V
  tile.scatter %a[%x], %x : !V at !V
  tile.atomic add %a[%x], %x : !V at !V
  %y = tile.load %a[%N] : !V
  tile.print "y", %y : !V
}

// CHECK-LABEL: @separate_tensors_need_none
// CHECK: tile.gather
// CHECK-NEXT: tile.atomic
tile.kernel @separate_tensors_need_none(%a: i32[N], %b: i32[M, N]) {
  %i = tile.iota : !V
  %x = tile.gather %a[%i] : !V at !V
  tile.atomic add %b[%x, %x], %x : !V at !V, !V
}
