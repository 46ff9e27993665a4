// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// The barriers are ready before any role starts. The producer waits for an empty slot, fills it, and says
// how many bytes to expect. A consumer waits for those, reads them, and then frees the slot.
// CHECK-LABEL: @tw_copy
// CHECK: nvvm.mbarrier.init
// CHECK: nvvm.barrier
// CHECK: mbarrier.try_wait.parity
// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global
// CHECK: nvvm.mbarrier.arrive.expect_tx
// CHECK: } else {
// CHECK: mbarrier.try_wait.parity
// CHECK-NOT: mbarrier.arrive
// CHECK: llvm.load {{.*}} !llvm.ptr<3>
// CHECK: mbarrier.arrive
// CHECK: st.global
tile.kernel @copy(%x: f32[N], %y: f32[N]) {
  %d = tile.descriptor %x : tensor<256xf32>
  tile.grid (%n) to (%N) step (256) schedule {stages = 3} {
    %t = tile.load %d[%n] : tensor<256xf32>
    tile.store %y[%n], %t : tensor<256xf32>
  }
}

// -----

// Where no barrier can wake a producer, it sleeps between polls.
// CHECK-LABEL: @tw_polls
// CHECK: mbarrier.test_wait.parity
// CHECK: nanosleep
module attributes {cta.target = "sm_80"} {
  tile.kernel @polls(%x: f32[N], %y: f32[N]) {
    %d = tile.descriptor %x : tensor<256xf32>
    tile.grid (%n) to (%N) step (256) {
      %t = tile.load %d[%n] : tensor<256xf32>
      tile.store %y[%n], %t : tensor<256xf32>
    }
  }
}
