// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// With no alignment, threads load aligned words and shift them into place. They fence what they have
// written before the tensor cores read it.
// CHECK-LABEL: @tw_unaligned
// CHECK: ld.global.v2.b32
// CHECK: shf.r.wrap.b32
// CHECK: st.shared.v4.b32
// CHECK: nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>
// CHECK: mbarrier.arrive
// CHECK: nvvm.wgmma.mma_async
tile.kernel @unaligned(%a: f16[M, K], %b: f16[N, K], %c: f32[M, N])
    attributes {facts = {a = #tile.facts<contiguous = 1, aligned = false, wholeRows = false>}} {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[%n, *] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}
