// out = x + y, through block pointers, which always check bounds.

#BLOCK = 128 : index
!X = !tile.of<f32, #BLOCK>

tile.kernel @add_kernel_with_block_ptr(%x: f32[N], %y: f32[N], out %out: f32[N]) {
  tile.grid (%i) to (%N) step (#BLOCK) {
    %x_ptr = tile.block_ptr %x[%i] : !X
    %y_ptr = tile.block_ptr %y[%i] : !X
    %out_ptr = tile.block_ptr %out[%i] : !X
    %p = tile.load %x_ptr : !X
    %q = tile.load %y_ptr : !X
    %sum = arith.addf %p, %q : !X
    tile.store %out_ptr, %sum : !X
  }
}
