// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// A view's map is edited in the workspace, only when the view has changed, and TMA waits for that.
// CHECK-LABEL: gpu.module @window
// CHECK-SAME: workspace = {fixed = 128 : i64, per_block = {{[1-9][0-9]*}} : i64}
// CHECK: llvm.icmp "ne"
// CHECK: scf.if
// CHECK: tensormap.replace.tile.global_dim.global.b1024.b32 [$0], 1, $1;
// CHECK: tensormap.replace.tile.global_address
// CHECK: fence.proxy.tensormap::generic.release.gpu;{{.*}}fence.proxy.tensormap::generic.acquire.gpu
// CHECK: nvvm.cp.async.bulk.wait_group 0 {read}
// CHECK-NEXT: }
// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global
tile.kernel @window(%x: f32[M, N], %y: f32[M, N], %first: index, %count: index) {
  %rows = tile.view %x along 0 from %first size %count
  %d = tile.descriptor %rows : tensor<32x32xf32>
  tile.grid (%m, %n) to (%M, %N) step (32, 32) {
    %t = tile.load %d[%m, %n] : tensor<32x32xf32>
    tile.store %y[%m, %n], %t : tensor<32x32xf32>
  }
}

// A whole tensor's comes from the host.
// CHECK-LABEL: gpu.module @whole
// CHECK-NOT: {{workspace|tensormap.replace}}
tile.kernel @whole(%x: f32[M, N], %y: f32[M, N]) {
  %d = tile.descriptor %x : tensor<32x32xf32>
  tile.grid (%m, %n) to (%M, %N) step (32, 32) {
    %t = tile.load %d[%m, %n] : tensor<32x32xf32>
    tile.store %y[%m, %n], %t : tensor<32x32xf32>
  }
}
