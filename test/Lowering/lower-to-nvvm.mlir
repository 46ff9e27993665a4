// RUN: tilewright-opt %s --tile-to-nvvm \
// RUN:   | FileCheck %s --implicit-check-not='{{ (tile|cta|arith|math)\.}}'

// Barriers are ready across the cluster before any copy, and the producer waits for its last slots.
// CHECK-LABEL: gpu.module @gemm
// CHECK-SAME: tilewright.launch = {cluster = 2 :
// CHECK-SAME: entry = "tw_gemm"
// CHECK-SAME: kind = "tensor_map"
// CHECK-SAME: persistent = true
// CHECK-SAME: threads = 384 :
// CHECK: llvm.func @tw_gemm
// CHECK-SAME: nvvm.cluster_dim = array<i32: 2, 1, 1>, nvvm.kernel, nvvm.maxntid = array<i32: 384>
// CHECK: nvvm.mbarrier.init
// CHECK: nvvm.cluster.wait
// CHECK: nvvm.griddepcontrol wait
// CHECK: nvvm.setmaxregister decrease
// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global
// CHECK: nvvm.mbarrier.try_wait.parity
// CHECK: nvvm.setmaxregister increase
// CHECK: nvvm.wgmma.fence.aligned
// CHECK-COUNT-4: nvvm.wgmma.mma_async
// CHECK: nvvm.wgmma.commit.group
// CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta
// CHECK: llvm.return
tile.kernel @gemm(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {cluster = [2, 1]} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// CHECK-LABEL: gpu.module @direct_copy
// CHECK-SAME: cluster = 1 :
// CHECK-SAME: persistent = false, shared_bytes = 0 : i64, threads = 128 :
// CHECK-NOT: {{nvvm.(mbarrier|cluster)}}
// CHECK: llvm.return
tile.kernel @direct_copy(%a: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {persistent = false} {
    %x = tile.load %a[%m, %n] : tensor<64x64xf32>
    tile.store %c[%m, %n], %x : tensor<64x64xf32>
  }
}
