// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-assign-layouts --cta-chunk-epilogue \
// RUN:   --cta-route-loads --cta-route-stores --cta-buffer-loads \
// RUN:   --cta-issue-mma \
// RUN:   | FileCheck %s --implicit-check-not=cta.release --implicit-check-not=cta.ring

// CHECK-LABEL: @overlap_releases_an_iteration_late
// CHECK: %[[RING:.*]] = cta.ring {held = 2 :
// CHECK: scf.for %[[K:.*]] = %[[START:.*]] to %K
// CHECK: cta.mma_wait pending 1
// CHECK-NEXT: %[[NOT_FIRST:.*]] = arith.cmpi slt, %[[START]], %[[K]]
// CHECK-NEXT: scf.if %[[NOT_FIRST]]
// CHECK-NEXT: cta.release %[[RING]]
// CHECK: cta.mma_wait pending 0
// CHECK-NEXT: %[[RAN:.*]] = arith.cmpi slt, %[[START]], %K
// CHECK-NEXT: scf.if %[[RAN]]
// CHECK-NEXT: cta.release %[[RING]]
tile.kernel @overlap_releases_an_iteration_late(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @reads_are_fenced
// CHECK: cta.ring
// CHECK: cta.read
// CHECK-NEXT: cta.fence
// CHECK-NEXT: cta.release
tile.kernel @reads_are_fenced(%a: f32[M, N], %c: f32[M, N]) {
  %d = tile.descriptor %a : tensor<64x64xf32>
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %x = tile.load %d[%m, %n] : tensor<64x64xf32>
    tile.store %c[%m, %n], %x : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @epilogue_borrows_the_operand_ring
// CHECK: %[[RING:.*]] = cta.ring
// CHECK: cta.mma_wait pending 0
// CHECK-NEXT: cta.release %[[RING]]
// CHECK: cta.acquire %[[RING]]
// CHECK: cta.fill tma %d
// CHECK: cta.release %[[RING]]
tile.kernel @epilogue_borrows_the_operand_ring(%a: f16[M, K], %b: f16[K, N] column_major,
    %d: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {pingpong = false, stages = 1} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    %x = tile.load %d[%m, %n] : tensor<64x64xf32>
    %sum = arith.addf %r, %x : tensor<64x64xf32>
    tile.store %c[%m, %n], %sum : tensor<64x64xf32>
  }
}

// One team's epilogue runs while the other holds the operands.
// CHECK-LABEL: @teams_keep_rings_apart
// CHECK-DAG: %[[OPERANDS:.*]] = cta.ring {{.*}}operands
// CHECK-DAG: %[[OWN:.*]] = cta.ring {slot_bytes
// CHECK: cta.release %[[OPERANDS]]
// CHECK: cta.release %[[OWN]]
tile.kernel @teams_keep_rings_apart(%a: f16[M, K], %b: f16[K, N] column_major,
    %d: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {pingpong = true, stages = 1} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    %x = tile.load %d[%m, %n] : tensor<64x64xf32>
    %sum = arith.addf %r, %x : tensor<64x64xf32>
    tile.store %c[%m, %n], %sum : tensor<64x64xf32>
  }
}
