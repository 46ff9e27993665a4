// out = x + y, through descriptors that the host encodes.

!T = f32
#BLOCK = 256 : index
!X = !tile.of<!T, #BLOCK>

tile.kernel @add_kernel_with_tma_1d(%x: !T[N], %y: !T[N], out %out: !T[N]) {
  %x_tma = tile.descriptor %x : !X
  %y_tma = tile.descriptor %y : !X
  %out_tma = tile.descriptor %out : !X
  tile.grid (%i) to (%N) step (#BLOCK) {
    %p = tile.load %x_tma[%i] : !X
    %q = tile.load %y_tma[%i] : !X
    %sum = arith.addf %p, %q : !X
    tile.store %out_tma[%i], %sum : !X
  }
}
