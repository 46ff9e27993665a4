// out = x, for tensors of one column, through block pointers with two axes.

#BLOCK = 128 : index
!X = !tile.of<f32, #BLOCK, 1>

tile.kernel @kernel_with_block_ptr_2d(%x: f32[N, 1], out %out: f32[N, 1]) {
  %c0 = arith.constant 0 : index
  tile.grid (%i) to (%N) step (#BLOCK) {
    %x_ptr = tile.block_ptr %x[%i, %c0] : !X
    %out_ptr = tile.block_ptr %out[%i, %c0] : !X
    %p = tile.load %x_ptr : !X
    tile.store %out_ptr, %p : !X
  }
}
