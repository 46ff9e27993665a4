// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-assign-layouts --cta-chunk-epilogue \
// RUN:   --cta-route-loads --cta-route-stores --cta-buffer-loads \
// RUN:   --cta-issue-mma --cta-schedule-grid \
// RUN:   --cta-specialize-warps \
// RUN:   | FileCheck %s --implicit-check-not=cta.role

// CHECK-LABEL: @producers_fill_and_consumers_multiply
// CHECK: cta.role 4 warps from 0 attributes {registers = {{[0-9][0-9]}} :
// CHECK: cta.role 1 warps from 0 attributes {elected}
// CHECK: cta.tile_loop
// CHECK: scf.for %{{[^ ]+}} = %{{[^ ]+}} to %K step %{{[^ ]+}} {
// CHECK: cta.acquire
// CHECK: cta.commit
// CHECK-NOT: {{cta.(wait|mma|release|tma_store)}}
// CHECK: cta.role 8 warps from 4 attributes {registers = {{2[0-9][0-9]}} : i64}
// CHECK: cta.tile_loop
// CHECK-NOT: {{cta.(acquire|fill|commit|take_turn)}}
// CHECK: cta.mma %
// CHECK: cta.tma_store
tile.kernel @producers_fill_and_consumers_multiply(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (128, 256) schedule {warpgroups = 2} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<128x256xf32>
    tile.store %c[%m, %n], %r : tensor<128x256xf32>
  }
}

// CHECK-LABEL: @teams_pass_the_ring
// CHECK: cta.role 4 warps from 0
// CHECK: cta.role 1 warps from 0
// CHECK: cta.role 8 warps from 4 {{.*}}teams = 2
// CHECK: cta.take_turn %[[RING:.*]]
// CHECK-NEXT: scf.for
// CHECK: cta.wait %[[RING]]
// CHECK: scf.yield
// CHECK-NEXT: }
// CHECK-NEXT: cta.pass_turn %[[RING]]
tile.kernel @teams_pass_the_ring(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @each_ring_has_a_thread
// CHECK: cta.role 4 warps from 0
// CHECK: cta.role 1 warps from 0 attributes {elected}
// CHECK: cta.fill tma %a
// CHECK-NOT: cta.fill tma %d
// CHECK: cta.role 1 warps from 1 attributes {elected}
// CHECK-NOT: cta.fill tma %a
// CHECK: cta.fill tma %d
// CHECK: cta.role 8 warps from 4
tile.kernel @each_ring_has_a_thread(%a: f16[M, K], %b: f16[K, N] column_major,
    %d: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    %x = tile.load %d[%m, %n] : tensor<64x64xf32>
    %sum = arith.addf %r, %x : tensor<64x64xf32>
    tile.store %c[%m, %n], %sum : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @copies_take_all_but_the_dispatcher
// CHECK: cta.role 4 warps from 0
// CHECK: cta.role 3 warps from 0 {
// CHECK: cta.fill threads
// CHECK: cta.role 1 warps from 3 attributes {elected}
// CHECK-NOT: cta.tile_loop
// CHECK: cta.dispatch
// CHECK: cta.role 8 warps from 4
tile.kernel @copies_take_all_but_the_dispatcher(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N])
    attributes {facts = {a = #tile.facts<contiguous = 1, aligned = false, wholeRows = false>}} {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {dynamic = true} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @no_ring_no_producer
// CHECK: cta.role 4 warps from 0 {
// CHECK: tile.load
// CHECK: tile.store
tile.kernel @no_ring_no_producer(%a: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %x = tile.load %a[%m, %n] : tensor<64x64xf32>
    tile.store %c[%m, %n], %x : tensor<64x64xf32>
  }
}
