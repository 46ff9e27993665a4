// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// Four lanes share each of an accumulator's rows, and a thread has two rows. So they are reduced in
// registers and then by two shuffles each, with no shared memory.
// CHECK-LABEL: @tw_rows
// CHECK: wgmma.wait_group.sync.aligned 0
// CHECK-COUNT-30: llvm.intr.maximum
// CHECK-COUNT-4: nvvm.shfl.sync bfly
// CHECK-NOT: {{shfl.sync bfly|bar.sync}}
// CHECK: st.global
tile.kernel @rows(%a: f16[M, K], %b: f16[64, K], %top: f32[M]) {
  %c0 = arith.constant 0 : index
  tile.grid (%m) to (%M) step (64) schedule {pingpong = false} {
    %r = tile.matmul %a[%m, *], %b[%c0, *] step 64 : tensor<64x64xf32>
    %t = tile.reduce max %r by rows : tensor<64x64xf32> to tensor<64xf32>
    tile.store %top[%m], %t : tensor<64xf32>
  }
}

// Threads past a tile's end add -0, which changes no sum's sign.
// CHECK-LABEL: @tw_spare_threads
// CHECK: %[[ZERO:.+]] = llvm.mlir.constant(-0.000000e+00 : f32)
// CHECK: llvm.select %{{[^ ]+}}, %{{[^ ]+}}, %[[ZERO]]
// CHECK: nvvm.shfl.sync bfly
tile.kernel @spare_threads(%x: f32[N], %y: f32[N]) {
  tile.grid (%n) to (%N) step (21) {
    %t = tile.load %x[%n] : tensor<21xf32>
    %sum = tile.reduce sum %t : tensor<21xf32> to f32
    tile.scatter %y[%n], %sum : f32 at index
  }
}

// A whole warp combines 32-bit integers in one instruction.
// CHECK-LABEL: @tw_integers
// CHECK-NOT: shfl.sync bfly
// CHECK: nvvm.redux.sync min
// CHECK-NOT: shfl.sync bfly
tile.kernel @integers(%x: i32[4, 128], %y: i32[4]) {
  %t = tile.load %x[0, 0] : tensor<4x128xi32>
  %least = tile.reduce min %t by rows : tensor<4x128xi32> to tensor<4xi32>
  tile.store %y[0], %least : tensor<4xi32>
}
