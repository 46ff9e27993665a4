// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-assign-layouts --cta-chunk-epilogue \
// RUN:   --cta-route-loads --cta-route-stores --cta-buffer-loads \
// RUN:   --cta-issue-mma \
// RUN:   | tilewright-opt | FileCheck %s --implicit-check-not=cta.write

!X = tensor<64x64xf16>
!S = tensor<64x64xf32>

// CHECK-LABEL: @left_operand_stays_in_registers
// CHECK: %[[P:.*]] = arith.truncf
// CHECK: cta.mma %[[P]], %{{.*}} from tensor<64x64xf16
tile.kernel @left_operand_stays_in_registers(%a: f16[M, N], %c: f32[M, N]) {
  %zero = arith.constant dense<0.0> : !S
  %x = tile.load %a[%M, %N] : !X
  %s = tile.dot %x, %x, %zero : !X, !X, !S
  %p = arith.truncf %s : !S to !X
  %r = tile.dot %p, %x, %zero : !X, !X, !S
  tile.store %c[%M, %N], %r : !S
}

// CHECK-LABEL: @right_operand_is_written
// CHECK: %[[P:.*]] = arith.truncf
// CHECK: cta.write %[[P]], %[[BUFFER:[0-9]+]]
// CHECK: cta.mma %{{[0-9]+}}, %[[BUFFER]] from !cta.smem
tile.kernel @right_operand_is_written(%a: f16[M, N], %c: f32[M, N]) {
  %zero = arith.constant dense<0.0> : !S
  %x = tile.load %a[%M, %N] : !X
  %s = tile.dot %x, %x, %zero : !X, !X, !S
  %p = arith.truncf %s : !S to !X
  %r = tile.dot %x, %p, %zero : !X, !X, !S
  tile.store %c[%M, %N], %r : !S
}

// CHECK-LABEL: @f32_operand_is_written
// CHECK: %[[S:.*]] = cta.mma_wait
// CHECK: cta.write %[[S]], %[[BUFFER:[0-9]+]]
// CHECK: cta.mma split %[[BUFFER]],
tile.kernel @f32_operand_is_written(%a: f16[M, N], %b: f32[M, N] column_major, %c: f32[M, N]) {
  %zero = arith.constant dense<0.0> : !S
  %x = tile.load %a[%M, %N] : !X
  %y = tile.load %b[%M, %N] : !S
  %s = tile.dot %x, %x, %zero : !X, !X, !S
  %r = tile.dot %s, %y, %zero : !S, !S, !S
  tile.store %c[%M, %N], %r : !S
}

// The next trip would overwrite the registers that the MMA is reading.
// CHECK-LABEL: @loop_does_not_overlap
// CHECK: scf.for
// CHECK: %[[NEXT:.*]] = cta.mma {{.*}} from tensor<64x64xf16
// CHECK-NEXT: cta.mma_wait pending 0, %[[NEXT]]
tile.kernel @loop_does_not_overlap(%a: f16[M, N], %c: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !S
  %x = tile.load %a[%M, %N] : !X
  %s = tile.dot %x, %x, %zero : !X, !X, !S
  %r = scf.for %k = %c0 to %M step %c64 iter_args(%sum = %zero) -> !S {
    %p = arith.truncf %s : !S to !X
    %y = tile.load %a[%k, %c0] : !X
    %next = tile.dot %p, %y, %sum : !X, !X, !S
    scf.yield %next : !S
  }
  tile.store %c[%M, %N], %r : !S
}
