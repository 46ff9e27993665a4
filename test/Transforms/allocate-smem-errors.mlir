// RUN: tilewright-opt %s --cta-allocate-smem \
// RUN:   --split-input-file --verify-diagnostics

// expected-error @below {{the tiles do not fit: 'too_many_stages' needs 262240 bytes of shared memory; sm_90a allows 232448}}
tile.kernel @too_many_stages() attributes {cta.schedule = #cta.schedule<{stages = 4}>} {
  // expected-note @below {{operand ring: 4 x 65536 bytes}}
  // expected-note @below {{stages = 3 would fit, at 196688 bytes}}
  %ring = cta.ring {operands, slot_bytes = 65536}
  cta.role 4 warps from 0 {
    cta.release %ring
  }
}

// -----

// expected-error @below {{'no_depth_fits' needs 262192 bytes}}
tile.kernel @no_depth_fits() {
  // expected-note @below {{prefetch ring: 1 x 262144 bytes}}
  %ring = cta.ring {slot_bytes = 262144}
  cta.role 4 warps from 0 {
    cta.release %ring
  }
}

// -----

// expected-error @below {{needs 65536 bytes of shared memory; sm_90a allows 57344 for each of 4 blocks}}
tile.kernel @blocks_share_an_sm() attributes {cta.schedule = #cta.schedule<{occupancy = 4}>} {
  // expected-note @below {{buffer: 1 x 65536 bytes}}
  %buffer = cta.alloc : !cta.smem<tensor<128x128xf32>, contiguous = 1, swizzle = 128>
  cta.role 4 warps from 0 {
    %x = cta.read %buffer : !cta.smem<tensor<128x128xf32>, contiguous = 1, swizzle = 128>
        to tensor<128x128xf32, #cta.layout<[warp 4*1, reg 32], [reg 4, lane 32*1]>>
  }
}
