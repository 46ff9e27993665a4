// RUN: tilewright-opt %s --tile-to-cta --split-input-file --verify-diagnostics

tile.kernel @no_ring(%x: f32[N], %y: f32[N], %pad: f32) {
  %d = tile.descriptor %x : tensor<256xf32>
  // expected-error @below {{'stages' needs a load that goes through shared memory}}
  tile.grid (%n) to (%N) step (256) schedule {stages = 3} {
    %t = tile.load %d[%n] pad %pad : tensor<256xf32>
    tile.store %y[%n], %t : tensor<256xf32>
  }
}

// -----

// Facts that say only what is expected change nothing.
tile.kernel @stages_with_facts(%x: f32[N], out %y: f32[N])
    attributes {facts = {x = #tile.facts<contiguous = 0, aligned = true, wholeRows = true>}} {
  %d = tile.descriptor %x : tensor<256xf32>
  %one = arith.constant 1.0 : f32
  // expected-error @below {{'stages' needs a load that goes through shared memory}}
  tile.grid (%n) to (%N) step (256) schedule {stages = 3} {
    %t = tile.load %d[%n] pad %one : tensor<256xf32>
    tile.store %y[%n], %t : tensor<256xf32>
  }
}
