// Two kernels that share a function.

#BM = #tile.any_of<16, 1>
#BN = 128 : index

!Ids   = !tile.of<i32, #BM>
!Bytes = !tile.of<i8, #BM, #BN floordiv 2>
!X     = !tile.of<f32, #BM, #BN>

func.func @less_eight(%x: !X) -> !X {
  %eight = arith.constant dense<8.0> : !X
  %centred = arith.subf %x, %eight : !X
  return %centred : !X
}

// y = the nibbles of w, less 8.
tile.kernel @widen(%w: ui8[M, N ceildiv 2], %y: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %bn = arith.constant #BN
  tile.grid (%m) to (%M) step (#BM) {
    scf.for %n = %c0 to %N step %bn {
      %bytes = tile.load %w[%m, %n floordiv 2] : !Bytes
      %nibbles = tile.unpack uint4 %bytes : !Bytes to !X
      %centred = func.call @less_eight(%nibbles) : (!X) -> !X
      tile.store %y[%m, %n], %centred : !X
    }
  }
}

// sums[to[m]] += table[from[m]] - 8
tile.kernel @move(%table: f32[R, N], %from: i32[M], %to: i32[M], %sums: f32[S, N]) {
  %nowhere = arith.constant dense<-1> : !Ids
  tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
    %sources = tile.load %from[%m] : !Ids
    %listed = tile.load %to[%m] : !Ids
    %inside = tile.in_bounds %to[%m] : !tile.of<i1, #BM>
    %targets = arith.select %inside, %listed, %nowhere : !tile.of<i1, #BM>, !Ids
    %rows = tile.gather %table[%sources, %n:] : !X at !Ids, index
    %centred = func.call @less_eight(%rows) : (!X) -> !X
    tile.atomic add %sums[%targets, %n:], %centred : !X at !Ids, index
  }
}
