// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-assign-layouts --cta-chunk-epilogue \
// RUN:   --cta-route-loads --cta-route-stores --cta-buffer-loads \
// RUN:   --cta-issue-mma \
// RUN:   | FileCheck %s --implicit-check-not=tile.dot

// CHECK-LABEL: @loop_waits_for_the_previous_mma
// CHECK: %[[START:.*]] = cta.pin
// CHECK: %[[LAST:.*]] = scf.for {{.*}} iter_args(%[[SUM:.*]] = %[[START]])
// CHECK-NOT: cta.read
// CHECK: %[[NEXT:.*]] = cta.mma %{{.*}}, %{{.*}}, %[[SUM]]
// CHECK-NEXT: cta.mma_wait pending 1
// CHECK: scf.yield %[[NEXT]]
// CHECK: %[[DONE:.*]] = cta.mma_wait pending 0, %[[LAST]]
// CHECK: cta.tma_store %c[{{.*}}], %[[DONE]]
tile.kernel @loop_waits_for_the_previous_mma(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @one_stage_cannot_overlap
// CHECK: %[[NEXT:.*]] = cta.mma %
// CHECK-NEXT: %[[DONE:.*]] = cta.mma_wait pending 0, %[[NEXT]]
// CHECK: scf.yield %[[DONE]]
tile.kernel @one_stage_cannot_overlap(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {stages = 1} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @product_is_awaited_before_its_use
// CHECK: %[[PRODUCT:.*]] = cta.mma %{{[0-9]+}}, %{{[0-9]+}} from
// CHECK-NEXT: %[[DONE:.*]] = cta.mma_wait pending 0, %[[PRODUCT]]
// CHECK: arith.addf %{{.*}}, %[[DONE]]
tile.kernel @product_is_awaited_before_its_use(%a: f8E5M2[M, K], %b: f8E5M2[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// Only one operand can stay in registers.
// CHECK-LABEL: @computed_operand_is_written_first
// CHECK: %[[Y:.*]] = arith.negf
// CHECK: cta.write %[[Y]], %[[BUFFER:[0-9]+]]
// CHECK-NEXT: cta.fence
// CHECK-NEXT: cta.barrier
// CHECK: cta.mma %[[Y]], %[[BUFFER]]
tile.kernel @computed_operand_is_written_first(%a: f16[M, N], %c: f32[M, N]) {
  %zero = arith.constant dense<0.0> : tensor<64x64xf32>
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %x = tile.load %a[%m, %n] : tensor<64x64xf16>
    %y = arith.negf %x : tensor<64x64xf16>
    %r = tile.dot %y, %y, %zero : tensor<64x64xf16>, tensor<64x64xf16>, tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}
