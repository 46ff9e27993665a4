// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-assign-layouts \
// RUN:   --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not=cta.convert

!X = tensor<64x64xf32>

// CHECK-LABEL: @epilogue_follows_the_dot
// CHECK: tile.dot {{.*}} tensor<64x64xf32, #cta.layout<[[ACC:.lane 8\*4, reg 2, warp 4\*1., .reg 2, lane 4\*1, reg 8.]]>>
// CHECK: tile.load %d{{.*}} : tensor<64x64xf32, #cta.layout<[[ACC]]>>
// CHECK: tile.store {{.*}} : tensor<64x64xf32, #cta.layout<[[ACC]]>>
tile.kernel @epilogue_follows_the_dot(%a: f16[M, K], %b: f16[K, N] column_major,
    %d: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    %x = tile.load %d[%m, %n] : tensor<64x64xf32>
    %sum = arith.addf %r, %x : tensor<64x64xf32>
    tile.store %c[%m, %n], %sum : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @copies_take_16_bytes_a_thread
// CHECK: tile.load {{.*}} #cta.layout<[{{.*}}], [reg 4, lane 16*1]>
tile.kernel @copies_take_16_bytes_a_thread(%a: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %x = tile.load %a[%m, %n] : tensor<64x64xf32>
    tile.store %c[%m, %n], %x : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @vector_follows_its_broadcast
// CHECK: tile.load %a{{.*}} #cta.layout<[{{.*}}], [[COLUMNS:.*]]>>
// CHECK: tile.load %v{{.*}} #cta.layout<[[COLUMNS]]>>
tile.kernel @vector_follows_its_broadcast(%a: f32[M, N], %v: f32[N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %x = tile.load %a[%m, %n] : !X
    %bias = tile.load %v[%n] : tensor<64xf32>
    %y = tile.rowvec add %x, %bias : !X, tensor<64xf32>
    tile.store %c[%m, %n], %y : !X
  }
}

// CHECK-LABEL: @disagreement_goes_through_memory
// CHECK: cta.convert
tile.kernel @disagreement_goes_through_memory(%a: f32[M, N], %v: f32[N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %x = tile.load %a[%m, %n] : !X
    %t = tile.transpose %x : !X to !X
    %y = arith.addf %x, %t : !X
    tile.store %c[%m, %n], %y : !X
  }
}

// CHECK-LABEL: @warps_combine_their_parts
// CHECK: %[[PARTS:.*]] = cta.warp_reduce sum {{.*}} to tensor<4x64xf32
// CHECK: %[[ALL:.*]] = cta.convert %[[PARTS]]
// CHECK: tile.reduce sum %[[ALL]] by columns
tile.kernel @warps_combine_their_parts(%a: f32[M, N], %v: f32[N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %x = tile.load %a[%m, %n] : !X
    %sums = tile.reduce sum %x by columns : !X to tensor<64xf32>
    tile.store %c[%m, %n], %sums : tensor<64xf32>
  }
}

// CHECK-LABEL: @threads_meet_after_the_loop
// CHECK: scf.for
// CHECK: cta.warp_reduce max {{.*}} to tensor<32x32xf32
// CHECK: scf.yield
// CHECK: cta.convert
// CHECK: tile.reduce max
tile.kernel @threads_meet_after_the_loop(%x: f16[M, 32], %y: f16[32]) {
  %c0 = arith.constant 0 : index
  %step = arith.constant 128 : index
  %zero = arith.constant dense<0.0> : tensor<32xf16>
  %top = scf.for %m = %c0 to %M step %step iter_args(%sofar = %zero) -> tensor<32xf16> {
    %t = tile.load %x[%m, %c0] : tensor<128x32xf16>
    %own = tile.reduce max %t by columns : tensor<128x32xf16> to tensor<32xf16>
    %next = arith.maximumf %sofar, %own : tensor<32xf16>
    scf.yield %next : tensor<32xf16>
  }
  tile.store %y[%c0], %top : tensor<32xf16>
}

// The bitcast's columns come first in the program, but the store decides: 16 bytes for each thread.
// CHECK-LABEL: @a_reshape_leaves_the_choice_to_memory
// CHECK: tile.store {{.*}} #cta.layout<[reg 8, lane 32*1, warp 4*1
tile.kernel @a_reshape_leaves_the_choice_to_memory(%y: i16[2048]) {
  %words = tile.iota : tensor<1024xi32>
  %halves = tile.bitcast %words : tensor<1024xi32> to tensor<2048xi16>
  tile.store %y[0], %halves : tensor<2048xi16>
}

// After a loop of no trips, rounding minus infinity would give a finite value.
// CHECK-LABEL: @fp8_is_rounded_in_the_loop
// CHECK: scf.for
// CHECK: cta.convert
// CHECK: arith.truncf
// CHECK: scf.yield
tile.kernel @fp8_is_rounded_in_the_loop(%x: f32[M, 32], %y: f8E5M2[32]) {
  %c0 = arith.constant 0 : index
  %step = arith.constant 128 : index
  %first = tile.load %y[%c0] : tensor<32xf8E5M2>
  %top = scf.for %m = %c0 to %M step %step iter_args(%sofar = %first) -> tensor<32xf8E5M2> {
    %t = tile.load %x[%m, %c0] : tensor<128x32xf32>
    %own = tile.reduce max %t by columns : tensor<128x32xf32> to tensor<32xf32>
    %narrow = arith.truncf %own : tensor<32xf32> to tensor<32xf8E5M2>
    %next = arith.maximumf %sofar, %narrow : tensor<32xf8E5M2>
    scf.yield %next : tensor<32xf8E5M2>
  }
  tile.store %y[%c0], %top : tensor<32xf8E5M2>
}
