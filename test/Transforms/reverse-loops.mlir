// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-split-loops --cta-reverse-loops \
// RUN:   | FileCheck %s --implicit-check-not=cta.backwards

!V = tensor<128xf32>

// CHECK-LABEL: @a_second_pass_runs_backwards
// CHECK: tile.store
// CHECK-NEXT: } {cta.backwards}
tile.kernel @a_second_pass_runs_backwards(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %width = arith.constant 128 : index
  %zero = arith.constant dense<0.0> : !V
  tile.grid (%m) to (%M) step (1) schedule {split = 2} {
    %top = scf.for %n = %c0 to %N step %width iter_args(%sofar = %zero) -> !V {
      %t = tile.load %x[%m, %n] : !V
      %next = arith.maximumf %sofar, %t : !V
      scf.yield %next : !V
    }
    scf.for %n = %c0 to %N step %width {
      %t = tile.load %x[%m, %n] : !V
      %gap = arith.subf %t, %top : !V
      tile.store %x[%m, %n], %gap : !V
    }
  }
}

// CHECK-LABEL: @trips_that_overlap_keep_their_order
tile.kernel @trips_that_overlap_keep_their_order(%x: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %width = arith.constant 128 : index
  %zero = arith.constant dense<0.0> : !V
  tile.grid (%m) to (%M) step (1) {
    %top = scf.for %n = %c0 to %N step %width iter_args(%sofar = %zero) -> !V {
      %t = tile.load %x[%m, %n] : !V
      %next = arith.maximumf %sofar, %t : !V
      scf.yield %next : !V
    }
    scf.for %n = %c0 to %N step %width {
      %t = tile.load %x[%m, %n] : !V
      %gap = arith.subf %t, %top : !V
      tile.store %x[%m, %n + 1], %gap : !V
    }
  }
}
