// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-reverse-loops --cta-assign-layouts \
// RUN:   --cta-route-loads --cta-route-stores --cta-buffer-loads --cta-issue-mma --cta-keep-slots \
// RUN:   | tilewright-opt | FileCheck %s

!V = tensor<2048xf32>

// No descriptor asks for these loads to be fetched ahead: the first loop's sum does.
// CHECK-LABEL: @a_second_pass_finds_its_tiles
// CHECK: %[[DEPTH:.*]] = cta.depth %[[RING:[0-9]+]]
// CHECK: %[[KEPT:.*]] = arith.select %{{.*}}, %{{.*}}, %[[DEPTH]]
// CHECK: scf.if
// CHECK-NEXT: cta.release %[[RING]]
// CHECK: cta.rewind %[[RING]] by %[[KEPT]]
// CHECK-NEXT: scf.for
// CHECK: scf.if
// CHECK-NEXT: cta.acquire %[[RING]]
// CHECK: } {cta.backwards}
tile.kernel @a_second_pass_finds_its_tiles(%x: f32[M, N], out %y: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %step = arith.constant 2048 : index
  %zero = arith.constant dense<0.0> : !V
  tile.grid (%m) to (%M) step (1) {
    %sum = scf.for %n = %c0 to %N step %step iter_args(%sofar = %zero) -> !V {
      %t = tile.load %x[%m, %n] : !V
      %next = arith.addf %sofar, %t : !V
      scf.yield %next : !V
    }
    scf.for %n = %c0 to %N step %step {
      %t = tile.load %x[%m, %n] : !V
      %share = arith.divf %t, %sum : !V
      tile.store %y[%m, %n], %share : !V
    }
  }
}

// CHECK-LABEL: @another_row_is_fetched
// CHECK: cta.fill tma
// CHECK-NOT: cta.rewind
// CHECK: cta.fill tma
tile.kernel @another_row_is_fetched(%x: f32[M, N], out %y: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %step = arith.constant 2048 : index
  %zero = arith.constant dense<0.0> : !V
  tile.grid (%m) to (%M) step (1) {
    %sum = scf.for %n = %c0 to %N step %step iter_args(%sofar = %zero) -> !V {
      %t = tile.load %x[%m, %n] : !V
      %next = arith.addf %sofar, %t : !V
      scf.yield %next : !V
    }
    scf.for %n = %c0 to %N step %step {
      %t = tile.load %x[%m + 1, %n] : !V
      %share = arith.divf %t, %sum : !V
      tile.store %y[%m, %n], %share : !V
    }
  }
}
