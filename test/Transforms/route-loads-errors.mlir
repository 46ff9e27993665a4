// RUN: tilewright-opt %s --tile-to-cta --verify-diagnostics

tile.kernel @no_ring(%x: f32[N], %y: f32[N], %pad: f32) {
  %d = tile.descriptor %x : tensor<256xf32>
  // expected-error @below {{'stages' needs a load that goes through shared memory}}
  tile.grid (%n) to (%N) step (256) schedule {stages = 3} {
    %t = tile.load %d[%n] pad %pad : tensor<256xf32>
    tile.store %y[%n], %t : tensor<256xf32>
  }
}
