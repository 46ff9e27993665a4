// A running sum down the rows of x, in place. Each trip reads what the one before stored.

!X = tensor<100xi32>

tile.kernel @no_grid(%x: i32[M, 100]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %m = %c1 to %M step %c1 {
    %above = arith.subi %m, %c1 : index
    %total = tile.load %x[%above, %c0] : !X
    %row = tile.load %x[%m, %c0] : !X
    %sum = arith.addi %total, %row : !X
    tile.store %x[%m, %c0], %sum : !X
  }
}
