// RUN: tilewright-opt %s --tile-expand | tilewright-opt \
// RUN:   | FileCheck %s --implicit-check-not=scf.while --implicit-check-not=tile.ptr

!V = tensor<128xf32>

// CHECK-LABEL: @condition_comes_first_and_ends_each_trip
// CHECK: %[[FIRST:.*]] = arith.cmpi slt, %start, %N
// CHECK: %[[R:.*]]:2 = scf.for {{.*}} iter_args(%[[GO:.*]] = %[[FIRST]], %[[I:.*]] = %start)
// CHECK-NEXT: scf.if %[[GO]]
// CHECK-NEXT: %[[NEXT:.*]] = arith.addi %[[I]], %[[I]]
// CHECK-NEXT: %[[AGAIN:.*]] = arith.cmpi slt, %[[NEXT]], %N
// CHECK-NEXT: scf.yield %[[AGAIN]], %[[NEXT]]
// CHECK-NEXT: else
// CHECK-NEXT: scf.yield %[[GO]], %[[I]]
// CHECK-NEXT: }
// CHECK: tile.print "end", %[[R]]#1
tile.kernel @condition_comes_first_and_ends_each_trip(%a: f32[N], %start: index) {
  %end = scf.while (%i = %start) : (index) -> index {
    %go = arith.cmpi slt, %i, %N : index
    scf.condition(%go) %i : index
  } do {
  ^bb0(%i: index):
    %next = arith.addi %i, %i : index
    scf.yield %next : index
  }
  tile.print "end", %end : index
}

// CHECK-LABEL: @pointer_becomes_an_offset
// CHECK: scf.for {{.*}} iter_args(%{{.*}} = %flag, %[[AT:.*]] = %N) -> (i1, index)
// CHECK: tile.load %a[%[[AT]]]
tile.kernel @pointer_becomes_an_offset(%a: f32[N], %flag: i1) {
  %start = tile.block_ptr %a[%N] : !V
  %end = scf.while (%p = %start) : (!tile.ptr<!V>) -> !tile.ptr<!V> {
    scf.condition(%flag) %p : !tile.ptr<!V>
  } do {
  ^bb0(%p: !tile.ptr<!V>):
    %t = tile.load %p : !V
    tile.print "t", %t : !V
    %q = tile.advance %p by [%N] : !V
    scf.yield %q : !tile.ptr<!V>
  }
}

// One thread runs an atomic, so its result reaches the others by a reduction.
// CHECK-LABEL: @effect_in_the_condition_is_repeated
// CHECK: %[[OLD:.*]] = tile.atomic exchange {{.*}} : tensor<1xi32> at tensor<1xindex>
// CHECK-NEXT: tile.reduce max %[[OLD]]
// CHECK: scf.for
// CHECK-NEXT: scf.if
// CHECK: tile.atomic exchange
tile.kernel @effect_in_the_condition_is_repeated(%a: i32[N], %v: i32) {
  scf.while : () -> () {
    %old = tile.atomic exchange %a[%N], %v : i32 at index
    %go = arith.cmpi ne, %old, %v : i32
    scf.condition(%go)
  } do {
    scf.yield
  }
}
