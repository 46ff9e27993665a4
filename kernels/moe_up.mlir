// The first GEMM of a mixture of experts, with SwiGLU. Row p of h is made from row ids[p]
// of x, by the expert e = experts[p floordiv BM], whose w[e] holds gate and then up:
//   h[p] = T(silu(x[ids[p]] @ transpose(gate)) * (x[ids[p]] @ transpose(up)))
// An id outside x marks padding, and reads as zeros. A block whose expert is outside w
// is zeros, and takes no dots.

!T  = bf16  // or f16
#BM = 128 : index
#BN = #tile.any_of<128, 64>
#BK = 64 : index

!Ids = !tile.of<i32, #BM>
!X   = !tile.of<!T, #BM, #BK>
!W   = !tile.of<!T, #BN, #BK>
!Wt  = !tile.of<!T, #BK, #BN>
!Acc = !tile.of<f32, #BM, #BN>
!H   = !tile.of<!T, #BM, #BN>

tile.kernel @moe_up(%x: !T[M, K], %w: !T[G, 2 * N, K], %ids: i32[P],
                    %experts: i32[P ceildiv #BM], out %h: !T[P, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant #BK
  %zero = arith.constant dense<0.0> : !Acc
  %one = arith.constant dense<1.0> : !Acc
  tile.grid (%p, %n) to (%P, %N) step (#BM, #BN) {
    %stored = tile.load_scalar %experts[%p floordiv #BM] : i32
    %e = arith.index_cast %stored : i32 to index
    %known = arith.cmpi ult, %e, %G : index
    %depth = arith.select %known, %K, %c0 : index
    %rows = tile.load %ids[%p] : !Ids
    %gate, %up = scf.for %k = %c0 to %depth step %bk
        iter_args(%gate_sum = %zero, %up_sum = %zero) -> (!Acc, !Acc) {
      %tokens = tile.gather %x[%rows, %k:] : !X at !Ids, index
      %gate_rows = tile.load %w[%e, %n, %k] : !W
      %up_rows = tile.load %w[%e, %N + %n, %k] : !W
      %gate_columns = tile.transpose %gate_rows : !W to !Wt
      %up_columns = tile.transpose %up_rows : !W to !Wt
      %gate_next = tile.dot %tokens, %gate_columns, %gate_sum : !X, !Wt, !Acc
      %up_next = tile.dot %tokens, %up_columns, %up_sum : !X, !Wt, !Acc
      scf.yield %gate_next, %up_next : !Acc, !Acc
    }
    %minus = arith.negf %gate : !Acc
    %power = math.exp %minus : !Acc
    %bottom = arith.addf %power, %one : !Acc
    %silu = arith.divf %gate, %bottom fastmath<afn> : !Acc
    %gated = arith.mulf %silu, %up : !Acc
    %out = tile.convert %gated : !Acc to !H
    tile.store %h[%p, %n], %out : !H
  }
}
