// RUN: tilewright-opt %s --cta-lower-to-nvvm \
// RUN:   --split-input-file --verify-diagnostics

// expected-error @below {{'tile.kernel' has no role; start from what the passes of tile-to-cta make}}
tile.kernel @no_roles() {}

// -----

tile.kernel @unplaced_ring() attributes {cta.shared_bytes = 0} {
  // expected-error @below {{'cta.ring' has no place in shared memory}}
  %ring = cta.ring {operands, slot_bytes = 1024}
  cta.role 4 warps from 0 {
    cta.release %ring
  }
}

// -----

tile.kernel @outside_a_role() attributes {cta.shared_bytes = 0} {
  // expected-error @below {{'cta.fence' has to be in a role}}
  cta.fence
  cta.role 4 warps from 0 {
    cta.barrier
  }
}

// -----

tile.kernel @no_layout() attributes {cta.shared_bytes = 0} {
  cta.role 4 warps from 0 {
    // expected-error @below {{'tile.iota' makes a tile with no layout}}
    %x = tile.iota : tensor<8xi32>
  }
}

// -----

tile.kernel @not_expanded(%x: f32) attributes {cta.shared_bytes = 0} {
  cta.role 4 warps from 0 {
    // expected-error @below {{'math.sin' cannot stand in cta code}}
    %y = math.sin %x : f32
  }
}
