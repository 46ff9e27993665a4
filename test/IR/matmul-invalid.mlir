// RUN: tilewright-opt %s --split-input-file --verify-diagnostics

tile.kernel @no_star(%a: f16[M, K]) {
  // expected-error @+1 {{mark the one axis to sum over with '*'}}
  %x = tile.matmul %a[%M, %K], %a[%M, *] step 16 : tensor<8x8xf32>
}

// -----

tile.kernel @two_stars(%a: f16[M, K]) {
  // expected-error @+1 {{mark the one axis to sum over with '*'}}
  %x = tile.matmul %a[*, *], %a[%M, *] step 16 : tensor<8x8xf32>
}

// -----

tile.kernel @vector_result(%a: f16[M, K]) {
  // expected-error @+1 {{a matmul gives a tile with two axes}}
  %x = tile.matmul %a[%M, *], %a[%M, *] step 16 : tensor<8xf32>
}

// -----

tile.kernel @offset_count(%a: f16[L, M, K]) {
  // expected-error @+1 {{'a' needs an offset for each of its 3 axes, but has 2}}
  %x = tile.matmul %a[%M, *], %a[%M, *] step 16 : tensor<8x8xf32>
}

// -----

tile.kernel @summed_batch(%a: f16[L, M, K]) {
  // expected-error @+1 {{the summed axis must be one of a tensor's last two}}
  %x = tile.matmul %a[*, %M, %K], %a[%L, %M, *] step 16 : tensor<8x8xf32>
}

// -----

tile.kernel @zero_step(%a: f16[M, K]) {
  // expected-error @+1 {{the step must be positive, and give tiles of at most 1048576 elements, but is 0}}
  %x = tile.matmul %a[%M, *], %a[%M, *] step 0 : tensor<8x8xf32>
}

// -----

tile.kernel @huge_step(%a: f16[M, K]) {
  // expected-error @+1 {{but is 131073}}
  %x = tile.matmul %a[%M, *], %a[%M, *] step 131073 : tensor<8x8xf32>
}

// -----

tile.kernel @descriptor_tile(%a: f16[M, K]) {
  %d = tile.descriptor %a : tensor<8x32xf16>
  // expected-error @+1 {{the tile is 'tensor<8x16xf16>', but the descriptor is for 'tensor<8x32xf16>'}}
  %x = tile.matmul %d[%M, *], %a[%M, *] step 16 : tensor<8x8xf32>
}

// -----

tile.kernel @fp8_mixes_only_with_fp8(%a: f8E5M2[M, K], %b: f16[M, K]) {
  // expected-error @+1 {{a dot's operands must hold one type, not 'f8E5M2' and 'f16'}}
  %x = tile.matmul %a[%M, *], %b[%M, *] step 32 : tensor<8x8xf32>
}
