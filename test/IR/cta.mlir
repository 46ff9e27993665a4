// RUN: tilewright-opt %s | tilewright-opt | FileCheck %s
// RUN: tilewright-opt %s --mlir-print-op-generic | tilewright-opt | FileCheck %s

// CHECK: #[[$ACC:.*]] = #cta.layout<[lane 8*4, reg 2, warp 4*1], [reg 2, lane 4*1, reg 8]>
// Digits of size 1 vanish and neighbours merge, so this has one spelling in print.
#acc = #cta.layout<[lane 8*4, reg 2, warp 4*1, reg 1], [reg 2, lane 4*1, reg 2, reg 4]>
!Acc = tensor<64x64xf32, #acc>
!Running = !cta.pending<!Acc>
!X = tensor<64x64xf16, #acc>
!S = !cta.smem<tensor<64x64xf16>, contiguous = 1, swizzle = 128>
!St = !cta.smem<tensor<64x64xf16>, contiguous = 0, swizzle = 128>

// CHECK-LABEL: @roles
tile.kernel @roles(%n: index) {
  // CHECK: %[[QUEUE:.*]] = cta.ring {depth = 2 : i64, slot_bytes = 16 : i64}
  %queue = cta.ring {slot_bytes = 16, depth = 2}
  // CHECK: cta.role 4 warps from 0 attributes {registers = 40 : i64}
  cta.role 4 warps from 0 attributes {registers = 40} {
    // CHECK: cta.role 1 warps from 3 attributes {elected}
    cta.role 1 warps from 3 attributes {elected} {
      // CHECK: cta.dispatch %n to %[[QUEUE]]
      cta.dispatch %n to %queue
    }
  }
  // CHECK: cta.role 8 warps from 4 attributes {teams = 2 : i64}
  cta.role 8 warps from 4 attributes {teams = 2} {
    // CHECK: cta.tile_loop %n from %[[QUEUE]]
    cta.tile_loop %n from %queue {
    ^bb0(%item: index):
      // CHECK: cta.rank
      %rank = cta.rank
    }
  }
}

// CHECK-LABEL: @rings
tile.kernel @rings(%a: f16[M, N]) {
  // CHECK: %[[RING:.*]] = cta.ring {held = 2 : i64, multicast, operands, slot_bytes = 16384 : i64}
  %ring = cta.ring {slot_bytes = 16384, operands, multicast, held = 2}
  // CHECK: %[[SLOT:.*]] = cta.acquire %[[RING]]
  %slot = cta.acquire %ring
  // CHECK: %[[X:.*]] = cta.buffer %[[SLOT]][0] : !cta.smem<tensor<64x64xf16>, contiguous = 1, swizzle = 128>
  %x = cta.buffer %slot[0] : !S
  // CHECK: %[[Y:.*]] = cta.buffer %[[SLOT]][8192]
  %y = cta.buffer %slot[8192] : !St
  // CHECK: cta.fill tma %a[%M, %N], %[[X]] {multicast = array<i64: 1>}
  cta.fill tma %a[%M, %N], %x {multicast = array<i64: 1>} : !S
  // CHECK: cta.fill threads %a[%N, %M], %[[Y]]
  cta.fill threads %a[%N, %M], %y : !St
  // CHECK: cta.commit %[[SLOT]] bytes 8192
  cta.commit %slot bytes 8192
  // CHECK: cta.take_turn %[[RING]]
  cta.take_turn %ring
  // CHECK: cta.wait %[[RING]]
  %full = cta.wait %ring
  // CHECK: cta.pass_turn %[[RING]]
  cta.pass_turn %ring
  // CHECK: cta.release %[[RING]]
  cta.release %ring
}

// CHECK-LABEL: @buffers
tile.kernel @buffers(%a: f16[M, N]) {
  // CHECK: %[[BUFFER:.*]] = cta.alloc {offset = 1024 : i64}
  %buffer = cta.alloc {offset = 1024} : !S
  // CHECK: %[[STAGING:.*]] = cta.staging {slot_bytes = 8192 : i64}
  %staging = cta.staging {slot_bytes = 8192}
  // CHECK: %[[X:.*]] = cta.read %[[BUFFER]] : {{.*}} to tensor<64x64xf16, #[[$ACC]]>
  %x = cta.read %buffer : !S to !X
  // CHECK: cta.barrier
  cta.barrier
  // CHECK: cta.write %[[X]], %[[BUFFER]]
  cta.write %x, %buffer : !X to !S
  // CHECK: cta.fence
  cta.fence
  // CHECK: cta.tma_store %a[%M, %N], %[[X]] via %[[STAGING]] : {{.*}} in !cta.smem<tensor<64x64xf16>
  cta.tma_store %a[%M, %N], %x via %staging : !X in !S
}

// CHECK-LABEL: @mma
tile.kernel @mma() {
  // CHECK: %[[X:.*]] = cta.alloc
  %x = cta.alloc : !S
  // CHECK: %[[Y:.*]] = cta.transpose %[[X]]
  %y = cta.transpose %x : !S
  // CHECK: %[[FIRST:.*]] = cta.mma %[[X]], %[[Y]] from {{.*}}contiguous = 1{{.*}}contiguous = 0
  %first = cta.mma %x, %y from !S, !St to !Running
  // CHECK: %[[SECOND:.*]] = cta.mma %[[X]], %[[Y]], %[[FIRST]] :
  %second = cta.mma %x, %y, %first : !Running from !S, !St to !Running
  // CHECK: cta.mma_wait pending 1{{$}}
  cta.mma_wait pending 1
  // CHECK: %[[SUM:.*]] = cta.mma_wait pending 0, %[[SECOND]]
  %sum = cta.mma_wait pending 0, %second : !Acc
  // CHECK: cta.pin %[[SUM]]
  %pinned = cta.pin %sum : !Acc to !Running
  // CHECK: cta.warp_reduce max %[[SUM]] along 0 : {{.*}} to tensor<4x64xf32
  %parts = cta.warp_reduce max %sum along 0
      : !Acc to tensor<4x64xf32, #cta.layout<[warp 4*1], [reg 2, lane 4*1, reg 8]>>
}
