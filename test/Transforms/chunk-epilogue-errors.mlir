// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-assign-layouts --cta-chunk-epilogue \
// RUN:   --split-input-file --verify-diagnostics

tile.kernel @odd_width(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  // expected-error @below {{'chunk' must be a multiple of 8 columns, not 12}}
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {chunk = 12} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// -----

tile.kernel @no_epilogue(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M]) {
  // expected-error @below {{'chunk' needs an epilogue to cut}}
  tile.grid (%m) to (%M) step (64) schedule {chunk = 16} {
    %r = tile.matmul %a[%m, *], %b[*, %m] step 64 : tensor<64x64xf32>
    %s = tile.reduce sum %r by rows : tensor<64x64xf32> to tensor<64xf32>
    tile.store %c[%m], %s : tensor<64xf32>
  }
}
