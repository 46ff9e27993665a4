// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// Every thread holds a scalar, but only the first writes it.
// CHECK-LABEL: @tw_once
// CHECK: scf.for
// CHECK: %[[FIRST:.+]] = llvm.icmp "eq"
// CHECK: %[[WRITES:.+]] = llvm.and %{{[0-9]+}}, %[[FIRST]]
// CHECK: st.global{{.*}}, %[[WRITES]],
tile.kernel @once(%y: f32[N], %i: index, %v: f32) {
  tile.scatter %y[%i], %v : f32 at index
}

// A team meets at a barrier of its own, where the producer's warps are not awaited.
// CHECK-LABEL: gpu.module @team
// CHECK-SAME: threads = 160 :
// CHECK: "bar.sync $0, 128;"
tile.kernel @team(%x: f32[N], %y: f32[N]) {
  %d = tile.descriptor %x : tensor<256xf32>
  tile.grid (%n) to (%N) step (256) {
    %t = tile.load %d[%n] : tensor<256xf32>
    %sum = tile.reduce sum %t : tensor<256xf32> to f32
    tile.scatter %y[%n], %sum : f32 at index
  }
}
