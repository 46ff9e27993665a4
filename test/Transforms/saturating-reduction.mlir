// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-assign-layouts | FileCheck %s

!V = tensor<32xf8E5M2>

// After a loop of no trips, rounding minus infinity would give a finite value.
// CHECK: scf.for
// CHECK: arith.truncf
// CHECK: scf.yield
tile.kernel @fp8_is_rounded_in_the_loop(%x: f32[M, 32], %y: f8E5M2[32]) {
  %c0 = arith.constant 0 : index
  %step = arith.constant 128 : index
  %first = tile.load %y[%c0] : !V
  %top = scf.for %m = %c0 to %M step %step iter_args(%sofar = %first) -> !V {
    %t = tile.load %x[%m, %c0] : tensor<128x32xf32>
    %own = tile.reduce max %t by columns : tensor<128x32xf32> to tensor<32xf32>
    %narrow = arith.truncf %own : tensor<32xf32> to !V
    %next = arith.maximumf %sofar, %narrow : !V
    scf.yield %next : !V
  }
  tile.store %y[%c0], %top : !V
}
