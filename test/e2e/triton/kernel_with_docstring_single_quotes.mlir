// '''
// out = 1. This comment stands for a docstring that holds """, a lone ' and a backslash: \
// '''

#BLOCK = 128 : index
!X = !tile.of<f32, #BLOCK>

tile.kernel @kernel_with_docstring_single_quotes(%out: f32[N]) {
  // '''The same, inside the body: """ ends nothing.'''
  %ones = arith.constant dense<1.0> : !X
  tile.grid (%i) to (%N) step (#BLOCK) {
    tile.store %out[%i], %ones : !X
  }
}
