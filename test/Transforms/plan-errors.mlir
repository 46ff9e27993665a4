// RUN: tilewright-opt %s --tile-expand --tile-plan \
// RUN:   --split-input-file --verify-diagnostics

tile.kernel @cluster(%a: f32[M, N], %c: f32[M, N]) {
  // expected-error @below {{the cluster has 32 blocks; sm_90a allows 16}}
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {cluster = [8, 4]} {
    %x = tile.load %a[%m, %n] : tensor<64x64xf32>
    tile.store %c[%m, %n], %x : tensor<64x64xf32>
  }
}

// -----

tile.kernel @large_teams(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  // expected-error @below {{'pingpong' takes teams of 1 or 2 warpgroups, not 3}}
  tile.grid (%m, %n) to (%M, %N) step (192, 64) schedule {pingpong = true, warpgroups = 3} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<192x64xf32>
    tile.store %c[%m, %n], %r : tensor<192x64xf32>
  }
}

// -----

tile.kernel @turns_at_one_tile(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  // expected-error @below {{'pingpong' needs a persistent grid}}
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {pingpong = true, persistent = false} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// -----

tile.kernel @queue_of_one_tile(%a: f32[M, N], %c: f32[M, N]) {
  // expected-error @below {{'dynamic' needs a persistent grid}}
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {dynamic = true, persistent = false} {
    %x = tile.load %a[%m, %n] : tensor<64x64xf32>
    tile.store %c[%m, %n], %x : tensor<64x64xf32>
  }
}

// -----

tile.kernel @bands_in_a_line(%c: f32[N], %count: index) {
  %x = arith.constant dense<1.0> : tensor<128xf32>
  // expected-error @below {{'swizzle' needs a grid with two or more axes}}
  tile.grid (%n) to (%count) step (128) schedule {swizzle = 2} {
    tile.store %c[%n], %x : tensor<128xf32>
  }
}

// -----

tile.kernel @no_epilogue(%a: f32[M, N], %c: f32[M, N]) {
  // expected-error @below {{'chunk' needs a kernel with a dot}}
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {chunk = 32} {
    %x = tile.load %a[%m, %n] : tensor<64x64xf32>
    tile.store %c[%m, %n], %x : tensor<64x64xf32>
  }
}

// -----

tile.kernel @nothing_to_hide(%a: f32[M, N], %c: f32[M, N]) {
  // expected-error @below {{'pingpong' needs a kernel with a dot}}
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {pingpong = true} {
    %x = tile.load %a[%m, %n] : tensor<64x64xf32>
    tile.store %c[%m, %n], %x : tensor<64x64xf32>
  }
}

// -----

tile.kernel @no_ring(%a: f32[M, N], %c: f32[M, N]) {
  // expected-error @below {{'stages' needs a kernel with a dot, or a load that a descriptor or a loop has fetched ahead}}
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {stages = 2} {
    %x = tile.load %a[%m, %n] : tensor<64x64xf32>
    tile.store %c[%m, %n], %x : tensor<64x64xf32>
  }
}

// -----

tile.kernel @accumulators(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (256, 256) {
    // expected-note @below {{accumulators of up to 53248 elements in all would fit}}
    // expected-error @below {{its accumulators need 256 registers in each thread of 2 warpgroups, and sm_90a has room for 208}}
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<256x256xf32>
    tile.store %c[%m, %n], %r : tensor<256x256xf32>
  }
}

// -----

tile.kernel @wide_wgmma(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (192, 224) {
    // expected-note @below {{up to 200 columns would fit; for more, lower 'warpgroups'}}
    // expected-error @below {{one wgmma for its 224 columns needs 138 registers in each thread at launch, and with 4 warpgroups on an SM, sm_90a has room for 128}}
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<192x224xf32>
    tile.store %c[%m, %n], %r : tensor<192x224xf32>
  }
}

// -----

tile.kernel @shared_sm(%a: i8[M, K], %b: i8[K, N] column_major, %c: i32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (120, 128) schedule {warpgroups = 2, occupancy = 2} {
    // expected-note @below {{up to 104 rows would fit; for more, lower 'warpgroups' or 'occupancy'}}
    // expected-error @below {{one wgmma for its 120 rows needs 82 registers in each thread at launch, and with 6 warpgroups on an SM, sm_90a has room for 80}}
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<120x128xi32>
    tile.store %c[%m, %n], %r : tensor<120x128xi32>
  }
}

// -----

tile.kernel @huge_tile(%a: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (1024, 1024) {
    // expected-error @below {{puts 2048 elements in each of 512 threads, and the limit is 1024}}
    %x = tile.load %a[%m, %n] : tensor<1024x1024xf32>
    tile.store %c[%m, %n], %x : tensor<1024x1024xf32>
  }
}

// -----

tile.kernel @table(%c: f32[N], %count: index) {
  // expected-error @below {{on the GPU, a constant tile must repeat one value}}
  %x = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  tile.grid (%n) to (%count) step (2) {
    tile.store %c[%n], %x : tensor<2xf32>
  }
}

// -----

tile.kernel @reduced_bound(%c: index[N]) {
  // expected-error @below {{on the GPU, a grid's bounds cannot depend on tiles}}
  %x = tile.iota : tensor<8xindex>
  %count = tile.reduce max %x : tensor<8xindex> to index
  tile.grid (%n) to (%count) step (8) {
    tile.store %c[%n], %x : tensor<8xindex>
  }
}
