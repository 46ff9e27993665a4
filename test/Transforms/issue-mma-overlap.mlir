// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-assign-layouts --cta-rotate-loops \
// RUN:   --cta-route-loads --cta-buffer-loads --cta-issue-mma | FileCheck %s

!X = tensor<128x64xf16>
!W = tensor<64x64xf16>
!Acc = tensor<128x64xf32>
!Big = tensor<256x128xf32>

// The source doubles the sum first, but the exponentials need not wait for that. The
// next operand does, since it takes the registers that the second MMA reads.
// CHECK-LABEL: @work_runs_beside_the_second_mma
// CHECK: cta.ring {held = 2 :
// CHECK: scf.for
// CHECK: cta.take_cores
// CHECK-NEXT: %[[S:.*]] = cta.mma %
// CHECK-NOT: cta.mma_wait
// CHECK: %[[O:.*]] = cta.mma %
// CHECK-NEXT: cta.pass_cores
// CHECK-NEXT: cta.mma_wait pending 1, %[[S]]
// CHECK-NEXT: cta.release
// CHECK-NEXT: math.exp2
// CHECK-NEXT: cta.mma_wait pending 0, %[[O]]
// CHECK-NEXT: cta.release
// CHECK-NEXT: arith.addf
// CHECK-NEXT: arith.truncf
tile.kernel @work_runs_beside_the_second_mma(%a: f16[M, 64], %k: f16[64, N], %v: f16[N, 64], out %c: f32[M, 64]) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  tile.grid (%m) to (%M) step (128) {
    %x = tile.load %a[%m, %c0] : !X
    %all = scf.for %n = %c0 to %N step %c64 iter_args(%sum = %zero) -> !Acc {
      %keys = tile.load %k[%c0, %n] : !W
      %s = tile.dot %x, %keys, %zero : !X, !W, !Acc
      %twice = arith.addf %sum, %sum : !Acc
      %e = math.exp2 %s : !Acc
      %p = tile.convert %e : !Acc to !X
      %w = tile.load %v[%n, %c0] : !W
      %next = tile.dot %p, %w, %twice : !X, !W, !Acc
      scf.yield %next : !Acc
    }
    tile.store %c[%m, %c0], %all : !Acc
  }
}

// CHECK-LABEL: @scaled_sum_runs_in_parts
// CHECK-COUNT-1: cta.ring
// CHECK-NOT: cta.ring
// CHECK: cta.mma {{.*}} to !cta.pending<tensor<128x128xf32
// CHECK: cta.read
// CHECK: cta.mma_wait pending 0
// CHECK: %[[UPPER:.*]] = math.fma
// CHECK: cta.mma {{.*}} {lhs_corner = array<i64: 128, 0>}
// CHECK: cta.mma_wait pending 0
// CHECK: %[[LOWER:.*]] = math.fma
// CHECK: tile.concat %[[UPPER]], %[[LOWER]]
tile.kernel @scaled_sum_runs_in_parts(%a: f16[M, K], %b: f16[K, N], %rows: f32[K, M], %blocks: f32[K], out %c: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Big
  tile.grid (%m, %n) to (%M, %N) step (256, 128) {
    %all = scf.for %k = %c0 to %K step %c64 iter_args(%sum = %zero) -> !Big {
      %x = tile.load %a[%m, %k] : tensor<256x64xf16>
      %y = tile.load %b[%k, %n] : tensor<64x128xf16>
      %row = tile.load %rows[%k, %m] : tensor<256xf32>
      %block = tile.load_scalar %blocks[%k] : f32
      %both = tile.scale %row by %block : tensor<256xf32>, f32
      %part = tile.dot %x, %y, %zero : tensor<256x64xf16>, tensor<64x128xf16>, !Big
      %factor = tile.broadcast %both by rows : tensor<256xf32> to !Big
      %next = math.fma %part, %factor, %sum : !Big
      scf.yield %next : !Big
    }
    tile.store %c[%m, %n], %all : !Big
  }
}

// CHECK-LABEL: @wait_crosses_the_back_edge
// CHECK: scf.for {{.*}} iter_args(%{{.*}} = %{{.*}}, %[[LAST:.*]] = %{{.*}}) ->
// CHECK: %[[SUM:.*]] = cta.mma %
// CHECK: %[[OLD:.*]] = cta.mma_wait pending 1, %[[LAST]]
// CHECK: tile.store %d[{{.*}}], %[[OLD]]
// CHECK: %[[NEW:.*]] = cta.mma %
// CHECK-NOT: cta.mma_wait
// CHECK: scf.yield %[[SUM]], %[[NEW]]
tile.kernel @wait_crosses_the_back_edge(%a: f16[M, K], %b: f16[K, 64], out %c: f32[M, 64], out %d: f32[M, K]) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  tile.grid (%m) to (%M) step (128) {
    %all:2 = scf.for %k = %c0 to %K step %c64 iter_args(%sum = %zero, %last = %zero) -> (!Acc, !Acc) {
      %x = tile.load %a[%m, %k] : !X
      %w = tile.load %b[%k, %c0] : !W
      %next = tile.dot %x, %w, %sum : !X, !W, !Acc
      tile.store %d[%m, %k], %last : !Acc
      %own = tile.dot %x, %w, %zero : !X, !W, !Acc
      scf.yield %next, %own : !Acc, !Acc
    }
    tile.store %c[%m, %c0], %all#0 : !Acc
  }
}
