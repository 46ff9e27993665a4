// The sum and the largest element of each block of BN.

#BN = 256 : index
!X = !tile.of<i32, #BN>

tile.kernel @reduce_vector(%x: i32[N], out %sums: i32[N ceildiv #BN],
                           out %tops: i32[N ceildiv #BN]) {
  %bn = arith.constant #BN
  tile.grid (%n) to (%N) step (#BN) {
    %i = arith.divui %n, %bn : index
    %block = tile.load %x[%n] : !X
    %sum = tile.reduce sum %block : !X to i32
    %top = tile.reduce max %block : !X to i32
    %one_sum = tile.broadcast %sum : i32 to tensor<1xi32>
    %one_top = tile.broadcast %top : i32 to tensor<1xi32>
    tile.store %sums[%i], %one_sum : tensor<1xi32>
    tile.store %tops[%i], %one_top : tensor<1xi32>
  }
}
