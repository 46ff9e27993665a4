// out = 2 * x. Each tensor brings its own strides, so the kernel names none.

!X = tensor<16x32xf32>

tile.kernel @double_strided_kernel(%x: f32[M, N], out %out: f32[M, N]) {
  %two = arith.constant dense<2.0> : !X
  tile.grid (%i, %j) to (%M, %N) step (16, 32) {
    %p = tile.load %x[%i, %j] : !X
    %doubled = arith.mulf %p, %two : !X
    tile.store %out[%i, %j], %doubled : !X
  }
}
