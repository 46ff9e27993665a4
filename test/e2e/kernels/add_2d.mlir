// y += x, so a tile that is visited twice shows.

#BM = 64 : index
#BN = 128 : index
!X = !tile.of<f16, #BM, #BN>

tile.kernel @add_2d(%x: f16[M, N], %y: f16[M, N]) {
  %x_tma = tile.descriptor %x : !X
  %y_tma = tile.descriptor %y : !X
  tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
    %p = tile.load %x_tma[%m, %n] : !X
    %q = tile.load %y_tma[%m, %n] : !X
    %sum = arith.addf %p, %q : !X
    tile.store %y_tma[%m, %n], %sum : !X
  }
}
