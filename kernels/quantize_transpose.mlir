// Quantises each column of x to int8, and transposes. With s = max|x[:, n]|:
//   absmax[n] = STATE(s),  q[n, m] = round_half_even(127 * (x[m, n] / s))
// A column of zeros, or one that holds NaN or infinity, gives q = 0.

!T     = f16  // or bf16, f32
!STATE = f16  // or bf16, f32
#BN    = #tile.any_of<32, 64>
#BM    = #tile.index<32768 floordiv (#BN * bytes(!T))>
#SPLIT = #tile.any_of<4, 1, 2, 8>

!X      = !tile.of<!T, #BM, #BN>
!Q      = !tile.of<i8, #BM, #BN>
!Qt     = !tile.of<i8, #BN, #BM>
!Top    = !tile.of<!T, #BN>
!States = !tile.of<!STATE, #BN>

tile.kernel @quantize_transpose(%x: !T[M, N], out %q: i8[N, M], out %absmax: !STATE[N]) {
  %c0 = arith.constant 0 : index
  %bm = arith.constant #BM
  %zero = arith.constant dense<0.0> : !Top
  %x_tma = tile.descriptor %x : !X
  // The blocks of a cluster share a strip's rows, so the second loop finds them
  // in shared memory, or else in L2. The descriptor keeps loads going while the
  // blocks combine their maxima.
  tile.grid (%n) to (%N) step (#BN) schedule {split = #SPLIT, warpgroups = 2, occupancy = 1} {
    %top = scf.for %m = %c0 to %M step %bm iter_args(%sofar = %zero) -> !Top {
      %t = tile.load %x_tma[%m, %n] : !X
      %own = tile.reduce absmax %t by columns : !X to !Top
      %next = arith.maximumf %sofar, %own : !Top
      scf.yield %next : !Top
    }
    scf.for %m = %c0 to %M step %bm {
      %t = tile.load %x_tma[%m, %n] : !X
      %bytes = tile.quantize %t by columns %top : !X, !Top to !Q
      %turned = tile.transpose %bytes : !Q to !Qt
      tile.store %q[%n, %m], %turned : !Qt
    }
    %state = tile.convert %top : !Top to !States
    tile.store %absmax[%n], %state : !States
  }
}
