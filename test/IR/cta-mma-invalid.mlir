// RUN: tilewright-opt %s --split-input-file --verify-diagnostics

!S = !cta.smem<tensor<64x64xf16>, contiguous = 1, swizzle = 128>
!Acc = tensor<64x64xf32, #cta.layout<[lane 8*4, reg 2, warp 4*1], [reg 2, lane 4*1, reg 8]>>
tile.kernel @no_wait() {
  %x = cta.alloc : !S
  %r = cta.mma %x, %x from !S, !S to !cta.pending<!Acc>
  // expected-error @+1 {{must be floating-point-like}}
  %y = "arith.negf"(%r) : (!cta.pending<!Acc>) -> !Acc
}

// -----

!S = !cta.smem<tensor<64x64xf16>, contiguous = 1, swizzle = 128>
!Acc = tensor<64x64xf32, #cta.layout<[lane 8*4, reg 2, warp 4*1], [reg 2, lane 4*1, reg 8]>>
tile.kernel @waited_for_twice() {
  %x = cta.alloc : !S
  // expected-error @+1 {{a pending value, which can have only one use}}
  %r = cta.mma %x, %x from !S, !S to !cta.pending<!Acc>
  %a = cta.mma_wait pending 0, %r : !Acc
  %b = cta.mma_wait pending 0, %r : !Acc
}

// -----

!S = !cta.smem<tensor<64x64xf16>, contiguous = 1, swizzle = 128>
!Acc = tensor<64x64xf32, #cta.layout<[lane 8*4, reg 2, warp 4*1], [reg 2, lane 4*1, reg 8]>>
!Wide = !cta.smem<tensor<64x128xf16>, contiguous = 0, swizzle = 128>
tile.kernel @part_off_the_grid() {
  %w = cta.alloc : !Wide
  %x = cta.alloc : !S
  // expected-error @+1 {{a corner must lie at the start of a panel, and on a multiple of 8 lines}}
  %r = cta.mma %x, %w {rhs_corner = array<i64: 0, 4>} from !S, !Wide to !cta.pending<!Acc>
}

// -----

!S = !cta.smem<tensor<64x64xf16>, contiguous = 1, swizzle = 128>
!Acc = tensor<64x64xf32, #cta.layout<[lane 8*4, reg 2, warp 4*1], [reg 2, lane 4*1, reg 8]>>
tile.kernel @only_f32_is_split() {
  %x = cta.alloc : !S
  // expected-error @+1 {{only f32 operands are rounded or split}}
  %r = cta.mma split %x, %x from !S, !S to !cta.pending<!Acc>
}

// -----

!S = !cta.smem<tensor<64x64xf16>, contiguous = 1, swizzle = 128>
!Acc = tensor<64x64xf32, #cta.layout<[lane 8*4, reg 2, warp 4*1], [reg 2, lane 4*1, reg 8]>>
tile.kernel @layouts_disagree() {
  %z = arith.constant dense<0.0> : !Acc
  // expected-error @+1 {{would have to move elements between threads}}
  %y = tile.transpose %z : !Acc to !Acc
}

// -----

tile.kernel @barrier_in_a_turn() {
  // expected-error @+1 {{a cta.pass_cores must follow}}
  cta.take_cores
  cta.barrier
  cta.pass_cores
}

// -----

tile.kernel @turn_never_taken() {
  // expected-error @+1 {{no cta.take_cores has begun this turn}}
  cta.pass_cores
}

// -----

tile.kernel @turns_of_one() {
  cta.role 4 warps from 0 {
    // expected-error @+1 {{turns need one team of two or more warpgroups}}
    cta.take_cores
    cta.pass_cores
  }
}
