// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-assign-layouts --cta-chunk-epilogue \
// RUN:   --split-input-file --verify-diagnostics

tile.kernel @odd_width(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  // expected-error @below {{'chunk' must be a multiple of 8 columns, not 12}}
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {chunk = 12} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}
