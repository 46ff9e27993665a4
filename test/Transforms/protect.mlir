// RUN: tilewright-opt %s --tile-protect --canonicalize | FileCheck %s
// RUN: tilewright-opt %s --tile-protect --tile-inline \
// RUN:   | FileCheck %s --check-prefix=BACK --implicit-check-not=tile.protected

// CHECK-LABEL: @attributes_go_with_the_op
// CHECK: tile.protected "arith.divf"(%a, %a) {fastmath = #arith.fastmath<afn>}
// CHECK-NOT: arith.negf
// BACK: arith.divf %a, %a fastmath<afn>
tile.kernel @attributes_go_with_the_op(%a: f32) {
  %q = arith.divf %a, %a fastmath<afn> : f32
  %minus = arith.negf %q : f32
  %plus = arith.negf %minus : f32
  tile.print "x", %plus : f32
}

// CHECK-LABEL: @no_op_that_kernels_lack
// CHECK-NOT: mulsi_extended
// CHECK: tile.protected "arith.shrui"
tile.kernel @no_op_that_kernels_lack(%a: i32) {
  %c32 = arith.constant 32 : i64
  %wide = arith.extsi %a : i32 to i64
  %square = arith.muli %wide, %wide : i64
  %shifted = arith.shrui %square, %c32 : i64
  %high = arith.trunci %shifted : i64 to i32
  tile.print "x", %high : i32
}

!V = tensor<8xf32>

// CHECK-LABEL: @pointers_are_chosen_by_a_branch
// CHECK: scf.if
tile.kernel @pointers_are_chosen_by_a_branch(%x: f32[N], %first: i1) {
  %p = tile.block_ptr %x[0] : !V
  %q = tile.block_ptr %x[8] : !V
  %chosen = scf.if %first -> !tile.ptr<!V> {
    scf.yield %p : !tile.ptr<!V>
  } else {
    scf.yield %q : !tile.ptr<!V>
  }
  %t = tile.load %chosen : !V
  tile.store %p, %t : !V
}
