// pulled[i, j] = x[i + row, j + column], and pushed[i + row, j + column] = x[i, j].

!X = tensor<32x64xf16>

tile.kernel @shift(%x: f16[M, N], %row: index, %column: index,
                   out %pulled: f16[M, N], %pushed: f16[M, N]) {
  %x_tma = tile.descriptor %x : !X
  %pulled_tma = tile.descriptor %pulled : !X
  %pushed_tma = tile.descriptor %pushed : !X
  tile.grid (%m, %n) to (%M, %N) step (32, 64) {
    %i = arith.addi %m, %row : index
    %j = arith.addi %n, %column : index
    %there = tile.load %x_tma[%i, %j] : !X
    tile.store %pulled_tma[%m, %n], %there : !X
    %here = tile.load %x_tma[%m, %n] : !X
    tile.store %pushed_tma[%i, %j], %here : !X
  }
}
