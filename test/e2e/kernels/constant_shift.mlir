// shift.mlir, with distances that the compiler knows.

#ROW = 0 : index
#COLUMN = 3 : index
!X = tensor<32x64xf16>

tile.kernel @constant_shift(%x: f16[M, N], out %pulled: f16[M, N], %pushed: f16[M, N]) {
  %row = arith.constant #ROW
  %column = arith.constant #COLUMN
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
