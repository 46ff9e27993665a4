// out = x + y, through descriptors that the host encodes.

!T = f32
#BM = 32 : index
#BN = 64 : index
!X = !tile.of<!T, #BM, #BN>

tile.kernel @add_kernel_with_tma_2d(%x: !T[M, N], %y: !T[M, N], out %out: !T[M, N]) {
  %x_tma = tile.descriptor %x : !X
  %y_tma = tile.descriptor %y : !X
  %out_tma = tile.descriptor %out : !X
  tile.grid (%i, %j) to (%M, %N) step (#BM, #BN) {
    %p = tile.load %x_tma[%i, %j] : !X
    %q = tile.load %y_tma[%i, %j] : !X
    %sum = arith.addf %p, %q : !X
    tile.store %out_tma[%i, %j], %sum : !X
  }
}
