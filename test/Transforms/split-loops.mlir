// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-split-loops \
// RUN:   | tilewright-opt | FileCheck %s

!V = tensor<128xf32>

// CHECK-LABEL: @blocks_take_turns_and_combine
// CHECK: %[[RING:.*]] = cta.ring {depth = 1 : i64, multicast, slot_bytes = 16384
// CHECK: %[[RANK:.*]] = cta.rank
// CHECK: %[[LEADER:.*]] = arith.cmpi eq, %[[RANK]], %c0
// CHECK: %[[START:.*]] = arith.muli %[[RANK]], %c64
// CHECK: %[[PART:.*]] = scf.for %{{.*}} = %[[START]] to %K step %c192
// CHECK: %[[WHOLE:.*]] = cta.combine sum %[[PART]] via %[[RING]]
// CHECK-NEXT: scf.if %[[LEADER]]
// CHECK-NEXT: tile.store %c[{{.*}}], %[[WHOLE]]
tile.kernel @blocks_take_turns_and_combine(%a: f16[M, K], %b: f16[K, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {split = 3} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @only_the_leader_starts_a_sum
// CHECK: %[[LEADER:.*]] = arith.cmpi eq
// CHECK: %[[FIRST:.*]] = tile.load
// CHECK: %[[NOTHING:.*]] = arith.negf %cst
// CHECK: %[[OWN:.*]] = arith.select %[[LEADER]], %[[FIRST]], %[[NOTHING]]
// CHECK: %[[R:.*]]:3 = scf.for {{.*}} iter_args(%{{.*}} = %[[OWN]], %{{.*}} = %[[FIRST]], %{{.*}} = %[[FIRST]])
// CHECK-DAG: cta.combine sum %[[R]]#0
// CHECK-DAG: cta.combine max %[[R]]#1
// CHECK-DAG: cta.combine min %[[R]]#2
tile.kernel @only_the_leader_starts_a_sum(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %width = arith.constant 128 : index
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    %first = tile.load %x[%m, %c0] : !V
    %r:3 = scf.for %n = %c0 to %N step %width
        iter_args(%a = %first, %b = %first, %c = %first) -> (!V, !V, !V) {
      %t = tile.load %x[%m, %n] : !V
      %sum = arith.addf %a, %t : !V
      %max = arith.maximumf %t, %b : !V
      %min = arith.minimumf %c, %t : !V
      scf.yield %sum, %max, %min : !V, !V, !V
    }
    tile.print "r", %r#0, %r#1, %r#2 : !V, !V, !V
  }
}

// CHECK-LABEL: @scalar_is_combined_as_a_vector
// CHECK: %[[PART:.*]] = scf.for
// CHECK: %[[VECTOR:.*]] = tile.broadcast %[[PART]] : i32 to tensor<1xi32>
// CHECK-NEXT: %[[ALL:.*]] = cta.combine max %[[VECTOR]]
// CHECK-NEXT: %[[WHOLE:.*]] = tile.reduce max %[[ALL]]
// CHECK: tile.print "top", %[[WHOLE]]
tile.kernel @scalar_is_combined_as_a_vector(%x: i32[M, N], %first: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    %top = scf.for %n = %c0 to %N step %c1 iter_args(%sofar = %first) -> i32 {
      %v = tile.load_scalar %x[%m, %n] : i32
      %next = arith.maxsi %sofar, %v : i32
      scf.yield %next : i32
    }
    tile.print "top", %top : i32
  }
}

// CHECK-LABEL: @pointer_follows_the_counter
// CHECK: scf.for %[[I:[a-z0-9]+]] = %{{[0-9]+}} to %N step %c2 {
// CHECK-NEXT: arith.subi %[[I]],
// CHECK: %[[MOVED:.*]] = arith.muli %{{.*}}, %c128
// CHECK-NEXT: %[[AT:.*]] = arith.addi %M, %[[MOVED]]
// CHECK-NEXT: tile.load %x[%{{.*}}, %[[AT]]]
// CHECK-NOT: cta.combine
tile.kernel @pointer_follows_the_counter(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %width = arith.constant 128 : index
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    %start = tile.block_ptr %x[%m, %M] : !V
    %end = scf.for %i = %c0 to %N step %c1 iter_args(%p = %start) -> !tile.ptr<!V> {
      %t = tile.load %p : !V
      tile.print "t", %t : !V
      %q = tile.advance %p by [%width] : !V
      scf.yield %q : !tile.ptr<!V>
    }
  }
}

// CHECK-LABEL: @only_the_leader_has_effects_outside_loops
// CHECK: %[[LEADER:.*]] = arith.cmpi eq
// CHECK: scf.if %[[LEADER]] {
// CHECK-NEXT: tile.print "before"
// CHECK-NEXT: }
// CHECK: scf.for {{.*}} step %c2 {
// CHECK-NEXT: scf.for %{{.*}} = %c0{{.*}} to %N step %c1 {
// CHECK-NEXT: tile.atomic add
// CHECK: scf.if %[[LEADER]] {
// CHECK-NEXT: tile.print "after"
tile.kernel @only_the_leader_has_effects_outside_loops(%x: f32[M, N], %v: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    tile.print "before"
    scf.for %i = %c0 to %N step %c1 {
      scf.for %j = %c0 to %N step %c1 {
        tile.atomic add %x[%m, %j], %v : f32 at index, index
      }
    }
    tile.print "after"
  }
}

// CHECK-LABEL: @one_block_changes_nothing
// CHECK-NOT: cta.rank
// CHECK: scf.for {{.*}} step %c64
// CHECK-NOT: cta.combine
tile.kernel @one_block_changes_nothing(%a: f16[M, K], %b: f16[K, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {split = 1} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @stores_rely_on_the_combination
// CHECK: cta.combine max %{{.*}} via %{{[0-9]+}} {orders_global}
// CHECK: tile.store
tile.kernel @stores_rely_on_the_combination(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %width = arith.constant 128 : index
  %zero = arith.constant dense<0.0> : !V
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    %top = scf.for %n = %c0 to %N step %width iter_args(%sofar = %zero) -> !V {
      %t = tile.load %x[%m, %n] : !V
      %next = arith.maximumf %sofar, %t : !V
      scf.yield %next : !V
    }
    scf.for %n = %c0 to %N step %width {
      %t = tile.load %x[%m, %n] : !V
      %gap = arith.subf %t, %top : !V
      tile.store %x[%m, %n], %gap : !V
    }
  }
}

// As one view, a trip's store would overtake the next trip's load.
// CHECK-LABEL: @would_race_in_place
// CHECK-SAME: cta.distinct = [{read = 0 : i64, written = 1 : i64}]
tile.kernel @would_race_in_place(%x: f32[M, N], %y: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    scf.for %n = %c0 to %N step %c8 {
      %next = arith.addi %n, %c8 : index
      %t = tile.load %x[%m, %next] : tensor<8xf32>
      tile.store %y[%m, %n], %t : tensor<8xf32>
    }
  }
}
