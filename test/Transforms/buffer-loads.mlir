// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-assign-layouts --cta-chunk-epilogue \
// RUN:   --cta-route-loads --cta-route-stores --cta-buffer-loads \
// RUN:   | FileCheck %s --implicit-check-not=tile.load --implicit-check-not=cta.release

// CHECK-LABEL: @operands_share_a_slot
// CHECK: %[[RING:.*]] = cta.ring {{.*}}operands, slot_bytes = 16384 :
// CHECK: scf.for
// CHECK: %[[EMPTY:.*]] = cta.acquire %[[RING]]
// CHECK: %[[A:.*]] = cta.buffer %[[EMPTY]][0]
// CHECK: cta.fill tma %a[{{.*}}], %[[A]]
// CHECK: %[[B:.*]] = cta.buffer %[[EMPTY]][8192]
// CHECK: cta.fill tma %b[{{.*}}], %[[B]]
// CHECK: cta.commit %[[EMPTY]] bytes 16384
// CHECK: %[[FULL:.*]] = cta.wait %[[RING]]
// CHECK: %[[A:.*]] = cta.buffer %[[FULL]][0]
// CHECK-DAG: %[[X:.*]] = cta.read %[[A]]
// CHECK-DAG: %[[B:.*]] = cta.buffer %[[FULL]][8192]
// CHECK-DAG: %[[Y:.*]] = cta.read %[[B]]
// CHECK: tile.dot %[[X]], %[[Y]]
tile.kernel @operands_share_a_slot(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @copied_bytes_are_not_awaited
// CHECK: cta.fill threads %a
// CHECK: cta.fill tma %b
// CHECK: cta.commit %{{.*}} bytes 8192
tile.kernel @copied_bytes_are_not_awaited(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N])
    attributes {facts = {a = #tile.facts<contiguous = 1, aligned = false, wholeRows = false>}} {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @epilogue_has_its_own_ring
// CHECK: %[[OWN:.*]] = cta.ring {slot_bytes = 16384 :
// CHECK: scf.yield
// CHECK: cta.acquire %[[OWN]]
// CHECK: cta.fill tma %d
tile.kernel @epilogue_has_its_own_ring(%a: f16[M, K], %b: f16[K, N] column_major,
    %d: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    %x = tile.load %d[%m, %n] : tensor<64x64xf32>
    %sum = arith.addf %r, %x : tensor<64x64xf32>
    tile.store %c[%m, %n], %sum : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @direct_load_stays
// CHECK-NOT: cta.ring
// CHECK: tile.load %a
tile.kernel @direct_load_stays(%a: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %x = tile.load %a[%m, %n] : tensor<64x64xf32>
    tile.store %c[%m, %n], %x : tensor<64x64xf32>
  }
}
