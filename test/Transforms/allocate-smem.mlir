// RUN: tilewright-opt %s --cta-allocate-smem \
// RUN:   | FileCheck %s

!X = tensor<64x64xf32, #cta.layout<[lane 8*4, reg 2, warp 4*1], [reg 2, lane 4*1, reg 8]>>
!Whole = !cta.smem<tensor<64x64xf32>, contiguous = 1, swizzle = 128>
!Piece = !cta.smem<tensor<16x32xf32>, contiguous = 1, swizzle = 128>

// CHECK-LABEL: @small_slots_stop_at_eight
// CHECK-SAME: {cta.schedule = #cta.schedule<{stages = 8 : i64}>, cta.shared_bytes = 8352 :
// CHECK: cta.ring {barriers = 8192 : i64, depth = 8 : i64, offset = 0 :
tile.kernel @small_slots_stop_at_eight() {
  %ring = cta.ring {operands, slot_bytes = 1024}
  cta.role 4 warps from 0 {
    cta.release %ring
  }
}

// CHECK-LABEL: @large_slots_stop_at_the_limit
// CHECK: cta.ring {{.*}} depth = 3 :
tile.kernel @large_slots_stop_at_the_limit() {
  %ring = cta.ring {operands, slot_bytes = 65536}
  cta.role 4 warps from 0 {
    cta.release %ring
  }
}

// CHECK-LABEL: @stages_fix_only_the_operands
// CHECK: cta.ring {{.*}} depth = 2 :
// CHECK: cta.ring {{.*}} depth = 4 :
tile.kernel @stages_fix_only_the_operands() attributes {cta.schedule = #cta.schedule<{stages = 2}>} {
  %ring = cta.ring {operands, slot_bytes = 1024}
  %other = cta.ring {slot_bytes = 1024}
  cta.role 4 warps from 0 {
    cta.release %ring
    cta.release %other
  }
}

// CHECK-LABEL: @strictest_alignment_goes_first
// CHECK: cta.ring {{.*}} offset = 1024 : i64, slot_bytes = 128 :
// CHECK: cta.ring {{.*}} offset = 0 : i64, slot_bytes = 1024 :
tile.kernel @strictest_alignment_goes_first() {
  %other = cta.ring {depth = 1, slot_bytes = 128}
  %ring = cta.ring {depth = 1, slot_bytes = 1024}
  cta.role 4 warps from 0 {
    cta.release %ring
    cta.release %other
  }
}

// Five stages would fit beside one staging slot for each warp, but not beside two.
// CHECK-LABEL: @second_staging_slot_before_fifth_stage
// CHECK: cta.ring {{.*}} depth = 4 :
// CHECK: cta.staging {depth = 4 :
tile.kernel @second_staging_slot_before_fifth_stage(%c: f32[M, N]) {
  %ring = cta.ring {operands, slot_bytes = 44032}
  %staging = cta.staging {slot_bytes = 2048}
  cta.role 4 warps from 0 {
    cta.release %ring
    %x = arith.constant dense<0.0> : !X
    cta.tma_store %c[%M, %N], %x via %staging : !X in !Piece
  }
}

// CHECK-LABEL: @each_team_has_a_buffer
// CHECK-SAME: cta.shared_bytes = 32768 :
// CHECK: cta.alloc {offset = {{[0-9]+}} : i64, stride = 16384 :
tile.kernel @each_team_has_a_buffer() {
  %buffer = cta.alloc : !Whole
  cta.role 8 warps from 0 attributes {teams = 2} {
    %x = cta.read %buffer : !Whole to !X
  }
}

// The first two only hand a tile between threads. The third is still in use meanwhile.
// CHECK-LABEL: @conversions_share_space
// CHECK-SAME: cta.shared_bytes = 32768 :
// CHECK-NEXT: cta.alloc {offset = [[AT:[0-9]+]] :
// CHECK-NEXT: cta.alloc {offset = [[AT]] :
// CHECK-NOT: offset = [[AT]] :
tile.kernel @conversions_share_space() {
  %first = cta.alloc : !Whole
  %second = cta.alloc : !Whole
  %kept = cta.alloc : !Whole
  cta.role 4 warps from 0 {
    %x = arith.constant dense<0.0> : !X
    cta.write %x, %kept : !X to !Whole
    %y = cta.convert %x via %first : !X via !Whole to !X
    %z = cta.convert %y via %second : !X via !Whole to !X
    %w = cta.read %kept : !Whole to !X
  }
}
