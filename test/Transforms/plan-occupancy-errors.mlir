// RUN: tilewright-opt %s --tile-expand --tile-plan --split-input-file --verify-diagnostics

tile.kernel @dot(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  // expected-error @below {{an SM has registers for 6 warpgroups, counting a producer in each block, so 'occupancy' cannot be 4}}
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {occupancy = 4} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// -----

tile.kernel @threads(%a: f32[N]) {
  // expected-error @below {{'occupancy' asks for 5 blocks of 512 threads; an SM of sm_90a holds 2048 threads}}
  tile.grid (%n) to (%N) step (512) schedule {occupancy = 5, warpgroups = 4} {
    %x = tile.load %a[%n] : tensor<512xf32>
    tile.store %a[%n], %x : tensor<512xf32>
  }
}

// -----

tile.kernel @producers_count(%a: f32[N]) {
  %d = tile.descriptor %a : tensor<128xf32>
  // expected-error @below {{'occupancy' asks for 13 blocks of 160 threads}}
  tile.grid (%n) to (%N) step (128) schedule {occupancy = 13} {
    %x = tile.load %d[%n] : tensor<128xf32>
    tile.store %a[%n], %x : tensor<128xf32>
  }
}
