// RUN: tilewright-opt %s --tile-expand \
// RUN:   | FileCheck %s --implicit-check-not=tile.ptr --implicit-check-not=tile.descriptor \
// RUN:     --implicit-check-not=tile.absent

!V = tensor<128xf32>

// CHECK-LABEL: @gains_a_grid
// CHECK: %[[ONE:.*]] = arith.constant 1 : index
// CHECK-NEXT: tile.grid (%{{.*}}) to (%[[ONE]]) step (1)
// CHECK-NEXT: tile.load
// CHECK-NEXT: tile.store
tile.kernel @gains_a_grid(%a: f32[N], %c: f32[N]) {
  %x = tile.load %a[%N] : !V
  tile.store %c[%N], %x : !V
}

// CHECK-LABEL: @only_bounds_stay_outside
// CHECK-NEXT: arith.addi
// CHECK-NEXT: tile.grid
// CHECK-NEXT: tile.load
tile.kernel @only_bounds_stay_outside(%a: f32[N], %c: f32[N]) {
  %x = tile.load %a[%N] : !V
  %twice = arith.addi %N, %N : index
  tile.grid (%n) to (%twice) step (128) {
    tile.store %c[%n], %x : !V
  }
}

// CHECK-LABEL: @pointers_become_offsets
// CHECK: %[[END:.*]] = scf.for {{.*}} iter_args(%[[AT:.*]] = %{{.*}}) -> (index)
// CHECK: arith.addi %[[AT]], %N
// CHECK: tile.load %a[%[[END]]]
tile.kernel @pointers_become_offsets(%a: f32[N], %c: f32[N]) {
  tile.grid (%n) to (%N) step (128) {
    %start = tile.block_ptr %a[%n] : !V
    %end = scf.for %i = %n to %N step %N iter_args(%p = %start) -> !tile.ptr<!V> {
      %next = tile.advance %p by [%N] : !V
      scf.yield %next : !tile.ptr<!V>
    }
    %x = tile.load %end : !V
    tile.store %c[%n], %x : !V
  }
}

// CHECK-LABEL: @descriptor_becomes_a_hint
// CHECK: tile.load %a[{{.*}}] {cta.prefetch}
tile.kernel @descriptor_becomes_a_hint(%a: f32[M, N], %c: f32[M, N]) {
  %d = tile.descriptor %a : tensor<64x64xf32>
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %x = tile.load %d[%m, %n] : tensor<64x64xf32>
    tile.store %c[%m, %n], %x : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @constant_choices_are_made
// CHECK: %[[X:.*]] = tile.load
// CHECK-NEXT: tile.store %c[%{{.*}}], %[[X]]
tile.kernel @constant_choices_are_made(%a: f32[N], %absent: f32[N] if false, %c: f32[N]) {
  tile.grid (%n) to (%N) step (128) {
    %no = arith.constant false
    %x = tile.load %a[%n] : !V
    scf.if %no {
      tile.store %absent[%n], %x : !V
    }
    %negated = arith.negf %x : !V
    %y = arith.select %no, %negated, %x : !V
    tile.store %c[%n], %y : !V
  }
}

// CHECK-LABEL: @matmul_becomes_a_loop
// CHECK: scf.for %[[K:.*]] = %{{.*}} to %K step %c64 iter_args(%[[SUM:.*]] = %
// CHECK-NEXT: %[[X:.*]] = tile.load %a[%{{.*}}, %[[K]]]
// CHECK-NEXT: %[[Y:.*]] = tile.load %b[%[[K]], %{{.*}}]
// CHECK-NEXT: tile.dot %[[X]], %[[Y]], %[[SUM]]
tile.kernel @matmul_becomes_a_loop(%a: f16[M, K], %b: f16[K, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @fp8_sums_in_f32
// CHECK: %[[ZERO:.*]] = arith.constant dense<0.0
// CHECK: iter_args(%[[SUM:.*]] = %
// CHECK: %[[PRODUCT:.*]] = tile.dot %{{.*}}, %{{.*}}, %[[ZERO]]
// CHECK: arith.addf %[[SUM]], %[[PRODUCT]]
tile.kernel @fp8_sums_in_f32(%a: f8E5M2[M, K], %b: f8E5M2[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @narrow_floats_convert_through_f32
// CHECK: %[[WIDE:.*]] = arith.extf {{.*}} to tensor<128xf32>
// CHECK: arith.truncf %[[WIDE]] {{.*}} to tensor<128xbf16>
tile.kernel @narrow_floats_convert_through_f32(%a: f16[N], %c: bf16[N]) {
  tile.grid (%n) to (%N) step (128) {
    %x = tile.load %a[%n] : tensor<128xf16>
    %y = tile.convert %x : tensor<128xf16> to tensor<128xbf16>
    tile.store %c[%n], %y : tensor<128xbf16>
  }
}
