// The second GEMM of a mixture of experts. With e = experts[p floordiv BM]:
//   y[ids[p]] = OUT(weights[p] * (h[p] @ transpose(w[e])))
// An id outside y marks padding, and its row is dropped. No other id may come twice, unless
// ADD is set: rows are then added to y atomically, in any order, and each sum is rounded.
// A block whose expert is outside w has a product of zero, and takes no dots.

!T   = bf16  // or f16
!OUT = !T
#ADD = false
#BM  = 128 : index
#BN  = #tile.any_of<128, 256>
#BK  = 64 : index

!Ids     = !tile.of<i32, #BM>
!Mask    = !tile.of<i1, #BM>
!Weights = !tile.of<f32, #BM>
!H       = !tile.of<!T, #BM, #BK>
!W       = !tile.of<!T, #BN, #BK>
!Wt      = !tile.of<!T, #BK, #BN>
!Acc     = !tile.of<f32, #BM, #BN>
!Y       = !tile.of<!OUT, #BM, #BN>

tile.kernel @moe_down(%h: !T[P, K], %w: !T[G, N, K], %ids: i32[P], %weights: f32[P],
                      %experts: i32[P ceildiv #BM], %y: !OUT[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant #BK
  %add = arith.constant #ADD
  %zero = arith.constant dense<0.0> : !Acc
  %padding = arith.constant dense<-1> : !Ids
  tile.grid (%p, %n) to (%P, %N) step (#BM, #BN) {
    %stored = tile.load_scalar %experts[%p floordiv #BM] : i32
    %e = arith.index_cast %stored : i32 to index
    %known = arith.cmpi ult, %e, %G : index
    %depth = arith.select %known, %K, %c0 : index
    %acc = scf.for %k = %c0 to %depth step %bk iter_args(%sum = %zero) -> !Acc {
      %hidden = tile.load %h[%p, %k] : !H
      %down_rows = tile.load %w[%e, %n, %k] : !W
      %down_columns = tile.transpose %down_rows : !W to !Wt
      %next = tile.dot %hidden, %down_columns, %sum : !H, !Wt, !Acc
      scf.yield %next : !Acc
    }
    %factors = tile.load %weights[%p] : !Weights
    %weighted = tile.scale %acc by rows %factors : !Acc, !Weights
    %out = tile.convert %weighted : !Acc to !Y
    // Past its end, ids reads as 0, which is a row of y.
    %listed = tile.load %ids[%p] : !Ids
    %inside = tile.in_bounds %ids[%p] : !Mask
    %rows = arith.select %inside, %listed, %padding : !Mask, !Ids
    scf.if %add {
      tile.atomic add %y[%rows, %n:], %out : !Y at !Ids, index
    } else {
      tile.scatter %y[%rows, %n:], %out : !Y at !Ids, index
    }
  }
}
