// RUN: tilewright-opt %s --split-input-file --verify-diagnostics

!V = tensor<128xf32, #cta.layout<[lane 32*1, warp 4*1]>>

tile.kernel @ring_of_one_block() {
  %ring = cta.ring {depth = 1, slot_bytes = 512}
  cta.role 4 warps from 0 {
    %x = arith.constant dense<1.0> : !V
    // expected-error @+1 {{a combination needs a multicast ring of its own, with one slot that holds the tile}}
    %y = cta.combine sum %x via %ring : !V
  }
}

// -----

!V = tensor<128xf32, #cta.layout<[lane 32*1, warp 4*1]>>

tile.kernel @small_slot() {
  %ring = cta.ring {depth = 1, multicast, slot_bytes = 256}
  cta.role 4 warps from 0 {
    %x = arith.constant dense<1.0> : !V
    // expected-error @+1 {{with one slot that holds the tile}}
    %y = cta.combine sum %x via %ring : !V
  }
}

// -----

!X = tensor<64x64xf32, #cta.layout<[lane 8*4, reg 2, warp 4*1], [reg 2, lane 4*1, reg 8]>>
!S = !cta.smem<tensor<64x64xf32>, contiguous = 0, swizzle = 128>

tile.kernel @wide_operand_in_registers() {
  %x = arith.constant dense<1.0> : !X
  %y = cta.alloc : !S
  // expected-error @+1 {{an operand in registers must have 16 bits and the accumulator layout}}
  %r = cta.mma %x, %y from !X, !S to !cta.pending<!X>
}

// -----

!V = tensor<128xf32, #cta.layout<[lane 32*1, warp 4*1]>>

tile.kernel @owner_outside_the_cluster() {
  %ring = cta.ring {depth = 1, multicast, slot_bytes = 16384}
  cta.role 4 warps from 0 {
    %x = arith.constant dense<1.0> : !V
    // expected-error @+1 {{an owner must be a rank below 1}}
    %y:2 = cta.combine sum %x, %x via %ring for [0, 1] : !V, !V
  }
}

// -----

!V = tensor<128xf32, #cta.layout<[lane 32*1, warp 4*1]>>

tile.kernel @tile_with_no_owner() {
  %ring = cta.ring {depth = 1, multicast, slot_bytes = 16384}
  cta.role 4 warps from 0 {
    %x = arith.constant dense<1.0> : !V
    // expected-error @+1 {{a combination takes one tile, or one for each of its owners}}
    %y:2 = cta.combine sum %x, %x via %ring for [0] : !V, !V
  }
}

// -----

!V = tensor<128xf32, #cta.layout<[lane 32*1, warp 4*1]>>

tile.kernel @no_such_axis() {
  cta.role 4 warps from 0 {
    %x = arith.constant dense<1.0> : !V
    // expected-error @+1 {{has no axis 1}}
    %y = cta.warp_reduce sum %x along 1 : !V to tensor<4xf32, #cta.layout<[warp 4*1]>>
  }
}
