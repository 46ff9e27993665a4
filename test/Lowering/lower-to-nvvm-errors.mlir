// RUN: tilewright-opt %s --cta-lower-to-nvvm \
// RUN:   --split-input-file --verify-diagnostics

// expected-error @below {{'tile.kernel' is not ready for lowering; run the passes of tile-to-cta first}}
tile.kernel @no_roles() {}

// -----

tile.kernel @unplaced_ring() attributes {cta.shared_bytes = 0} {
  // expected-error @below {{'cta.ring' is not ready}}
  %ring = cta.ring {operands, slot_bytes = 1024}
  cta.role 4 warps from 0 {
    cta.release %ring
  }
}

// -----

tile.kernel @outside_a_role() attributes {cta.shared_bytes = 0} {
  // expected-error @below {{'cta.fence' is not ready}}
  cta.fence
  cta.role 4 warps from 0 {
    cta.barrier
  }
}

// -----

tile.kernel @no_layout() attributes {cta.shared_bytes = 0} {
  cta.role 4 warps from 0 {
    // expected-error @below {{'tile.iota' is not ready}}
    %x = tile.iota : tensor<8xi32>
  }
}
