// y is x inside a border of `fill`, eight elements wide.

!X = tensor<32x64xf16>

tile.kernel @pad(%x: f16[M, N], %fill: f16, out %y: f16[M + 16, N + 16]) {
  %c8 = arith.constant 8 : index
  %c16 = arith.constant 16 : index
  %rows = arith.addi %M, %c16 : index
  %columns = arith.addi %N, %c16 : index
  %x_tma = tile.descriptor %x : !X
  tile.grid (%m, %n) to (%rows, %columns) step (32, 64) {
    %i = arith.subi %m, %c8 : index
    %j = arith.subi %n, %c8 : index
    %p = tile.load %x_tma[%i, %j] pad %fill : !X
    tile.store %y[%m, %n], %p : !X
  }
}
