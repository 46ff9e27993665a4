// """
// out = 1. This comment stands for a docstring, so nothing in it is code: not an open ( or ",
// and not this definition:
// #BLOCK = 3 : index
// """

#BLOCK = 128 : index
!X = !tile.of<f32, #BLOCK>

tile.kernel @kernel_with_docstring_double_quotes(%out: f32[N]) {
  // """The same, inside the body, with a stray }."""
  %ones = arith.constant dense<1.0> : !X
  tile.grid (%i) to (%N) step (#BLOCK) {
    tile.store %out[%i], %ones : !X
  }
}
