// RUN: tilewright-opt %s --tile-to-cta | FileCheck %s --check-prefix=CTA
// RUN: tilewright-opt %s --tile-to-nvvm | FileCheck %s --implicit-check-not=wgmma

// Four warps copy, and a slot is released as soon as it has been read.
// CTA: cta.role 4 warps from 0
// CTA-NOT: elected
// CTA-COUNT-2: cta.fill async
// CTA: cta.mma
// CTA-NEXT: cta.mma_wait pending 0
// CTA-NEXT: cta.release
// CTA: tile.store

// Each of the four steps along K reads one block of a, and four of b, transposed.
// CHECK: early_launch = false
// CHECK: cp.async.cg.shared.global
// CHECK: cp.async.mbarrier.arrive.noinc
// CHECK: nvvm.ldmatrix {{.*}}<row>
// CHECK: nvvm.ldmatrix {{.*}}<col>
// CHECK-COUNT-32: mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
// CHECK-NOT: mma.sync
module attributes {cta.target = "sm_80"} {
  tile.kernel @gemm(%a: f16[M, K], %b: f16[K, N], %c: f32[M, N]) {
    tile.grid (%m, %n) to (%M, %N) step (64, 64) {
      %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
      tile.store %c[%m, %n], %r : tensor<64x64xf32>
    }
  }
}
