// x = 2 * x.

#BLOCK = 128 : index
!X = !tile.of<f32, #BLOCK>

tile.kernel @mul2_inplace_kernel(%x: f32[N]) {
  %two = arith.constant dense<2.0> : !X
  tile.grid (%i) to (%N) step (#BLOCK) {
    %p = tile.load %x[%i] : !X
    %doubled = arith.mulf %p, %two : !X
    tile.store %x[%i], %doubled : !X
  }
}
