// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// Four lanes hold 16 bytes of a row. After one trade, they write 32.
// CHECK-LABEL: @tw_halves
// CHECK-NOT: st.global
// CHECK-COUNT-2: nvvm.shfl.sync bfly
// CHECK-NOT: nvvm.shfl.sync
// CHECK: nvvm.bar.warp.sync
// CHECK-COUNT-2: st.global.v2.b32
// CHECK-NOT: st.global
module attributes {cta.target = "sm_80"} {
  tile.kernel @halves(%a: f16[M, K], %b: f16[K, N], %c: f16[M, N]) {
    tile.grid (%m, %n) to (%M, %N) step (64, 16) {
      %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x16xf32>
      %narrow = tile.convert %r : tensor<64x16xf32> to tensor<64x16xf16>
      tile.store %c[%m, %n], %narrow : tensor<64x16xf16>
    }
  }
}

// -----

// These fill their sectors as they are.
// CHECK-LABEL: @tw_singles
// CHECK-NOT: nvvm.shfl.sync bfly
// CHECK-COUNT-4: st.global.v2.b32
module attributes {cta.target = "sm_80"} {
  tile.kernel @singles(%a: f16[M, K], %b: f16[K, N], %c: f32[M, N]) {
    tile.grid (%m, %n) to (%M, %N) step (64, 16) {
      %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x16xf32>
      tile.store %c[%m, %n], %r : tensor<64x16xf32>
    }
  }
}
