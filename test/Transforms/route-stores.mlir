// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-assign-layouts --cta-chunk-epilogue \
// RUN:   --cta-route-loads --cta-route-stores \
// RUN:   | FileCheck %s --implicit-check-not=cta.barrier

!V = tensor<128xf32>

// CHECK-LABEL: @accumulator_goes_by_tma
// CHECK: %[[STAGING:.*]] = cta.staging {slot_bytes = 2048 :
// CHECK: cta.tma_store %c{{.*}} via %[[STAGING]] {{.*}} in !cta.smem<tensor<16x32xf32>
tile.kernel @accumulator_goes_by_tma(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @ragged_rows
// CHECK-NOT: cta.staging
// CHECK: tile.store {{.*}} {cta.reason = "rows may not end on a multiple of 16 bytes
tile.kernel @ragged_rows(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N])
    attributes {facts = {c = #tile.facts<contiguous = 1, aligned = true, wholeRows = false>}} {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @coalesced_tile
// CHECK: tile.store {{.*}} {cta.reason = "staging the tile would gain nothing in its layout"}
tile.kernel @coalesced_tile(%c: f32[M, N]) {
  %x = arith.constant dense<1.0> : tensor<64x64xf32>
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    tile.store %c[%m, %n], %x : tensor<64x64xf32>
  }
}

// A launch may pass one view for both arguments.
// CHECK-LABEL: @arguments_may_coincide
// CHECK: tile.store {{.*}} {cta.reason = "it has to stay in order with another access"}
tile.kernel @arguments_may_coincide(%a: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %x = tile.load %a[%m, %n] : tensor<64x64xf32>
    tile.store %c[%m, %n], %x : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @store_then_load
// CHECK: tile.store %c{{.*}} {cta.reason = "it has to stay in order with another access"}
// CHECK-NEXT: cta.barrier
// CHECK-NEXT: tile.load %c
tile.kernel @store_then_load(%a: f32[N], %c: f32[N], %d: f16[N]) {
  tile.grid (%n) to (%N) step (128) {
    %x = tile.load %a[%n] : !V
    tile.store %c[%n], %x : !V
    %y = tile.load %c[%n] : tensor<64xf32>
    %half = arith.truncf %y : tensor<64xf32> to tensor<64xf16>
    tile.store %d[%n], %half : tensor<64xf16>
  }
}

// CHECK-LABEL: @shift_in_place
// CHECK: tile.load
// CHECK-NEXT: cta.barrier
// CHECK-NEXT: tile.store
tile.kernel @shift_in_place(%a: f32[N]) {
  tile.grid (%n) to (%N) step (128) {
    %c1 = arith.constant 1 : index
    %next = arith.addi %n, %c1 : index
    %x = tile.load %a[%next] : tensor<64xf32>
    tile.store %a[%n], %x : tensor<64xf32>
  }
}

// Each thread stores only what it loaded, so it needs no barrier.
// CHECK-LABEL: @update_in_place
// CHECK: arith.negf
// CHECK-NEXT: tile.store
tile.kernel @update_in_place(%a: f32[N]) {
  tile.grid (%n) to (%N) step (512) {
    %x = tile.load %a[%n] : tensor<512xf32>
    %y = arith.negf %x : tensor<512xf32>
    tile.store %a[%n], %y : tensor<512xf32>
  }
}

// Each thread stores what it loaded, but the next trip's store reaches other threads' elements.
// CHECK-LABEL: @overlap_round_a_loop
// CHECK: tile.load
// CHECK: cta.barrier
// CHECK-NEXT: tile.store
// CHECK-NEXT: cta.barrier
tile.kernel @overlap_round_a_loop(%x: f32[N], %now: i1) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  scf.for %i = %c0 to %N step %c64 {
    %t = tile.load %x[%i] : !V
    scf.if %now {
      tile.store %x[%i], %t : !V
    }
  }
}

// CHECK-LABEL: @transposed_bytes_fill_sectors
// CHECK-NOT: cta.staging
// CHECK: tile.store
tile.kernel @transposed_bytes_fill_sectors(%x: f16[M, N], %q: i8[N, M]) {
  tile.grid (%m, %n) to (%M, %N) step (256, 32) schedule {warpgroups = 1} {
    %t = tile.load %x[%m, %n] : tensor<256x32xf16>
    %bytes = arith.fptosi %t : tensor<256x32xf16> to tensor<256x32xi8>
    %turned = tile.transpose %bytes : tensor<256x32xi8> to tensor<32x256xi8>
    tile.store %q[%n, %m], %turned : tensor<32x256xi8>
  }
}

// A launch may give one view for both, since their elements have one size.
// CHECK-LABEL: @in_place_as_another_type
// CHECK: tile.load
// CHECK: cta.barrier
// CHECK-NEXT: tile.store
tile.kernel @in_place_as_another_type(%x: f32[M, 128], out %y: i32[M, 128]) {
  %c0 = arith.constant 0 : index
  tile.grid (%m) to (%M) step (1) {
    %first = tile.load_scalar %x[%m, %c0] : f32
    %t = tile.load %x[%m, %c0] : !V
    %scaled = tile.scale %t by %first : !V, f32
    %bits = arith.bitcast %scaled : !V to tensor<128xi32>
    tile.store %y[%m, %c0], %bits : tensor<128xi32>
  }
}

// The scales may be one view with c, but the team has read them once it has met.
// CHECK-LABEL: @scales_of_the_output_type
// CHECK: tile.load_scalar %s
// CHECK: cta.barrier
// CHECK-NEXT: cta.tma_store %c
tile.kernel @scales_of_the_output_type(%a: f16[M, K], %b: f16[N, K], %s: f32[P, Q], out %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[%n, *] step 64 : tensor<64x64xf32>
    %scale = tile.load_scalar %s[%m, %n] : f32
    %y = tile.scale %r by %scale : tensor<64x64xf32>, f32
    tile.store %c[%m, %n], %y : tensor<64x64xf32>
  }
}

// Three tiles of 72 KiB leave no room for a piece of c.
// CHECK-LABEL: @second_stage_comes_first
// CHECK-NOT: cta.staging
// CHECK: tile.store %c
tile.kernel @second_stage_comes_first(%a: f16[M, 576], %b: f16[N, 576], out %c: f32[M, 64]) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %none = arith.constant dense<0.0> : tensor<64x64xf32>
  tile.grid (%m) to (%M) step (64) {
    %x = tile.load %a[%m, 0] : tensor<64x576xf16>
    %r = scf.for %n = %c0 to %N step %c64 iter_args(%sum = %none) -> tensor<64x64xf32> {
      %y = tile.load %b[%n, 0] : tensor<64x576xf16>
      %t = tile.transpose %y : tensor<64x576xf16> to tensor<576x64xf16>
      %next = tile.dot %x, %t, %sum : tensor<64x576xf16>, tensor<576x64xf16>, tensor<64x64xf32>
      scf.yield %next : tensor<64x64xf32>
    }
    tile.store %c[%m, 0], %r : tensor<64x64xf32>
  }
}

// x may be y, but one meeting puts all of the first loop before all of the second.
// CHECK-LABEL: @a_barrier_stands_outside_the_loop
// CHECK: cta.barrier
// CHECK-NEXT: scf.for
// CHECK-NEXT: tile.store %y
tile.kernel @a_barrier_stands_outside_the_loop(%x: f32[N], out %y: f32[N]) {
  %c0 = arith.constant 0 : index
  %step = arith.constant 128 : index
  %zero = arith.constant dense<0.0> : !V
  %sum = scf.for %n = %c0 to %N step %step iter_args(%sofar = %zero) -> !V {
    %t = tile.load %x[%n] : !V
    %next = arith.addf %sofar, %t : !V
    scf.yield %next : !V
  }
  scf.for %n = %c0 to %N step %step {
    tile.store %y[%n], %sum : !V
  }
}
