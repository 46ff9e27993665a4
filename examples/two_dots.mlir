// The first half of a gated MLP: h = T(silu(x @ gate) * (x @ up)), with
// silu(g) = g / (1 + exp(-g)). Each tile of x is loaded once and feeds both dots.

!T  = bf16  // or f16
#BM = 128 : index
#BN = 128 : index
#BK = 64 : index

!X   = !tile.of<!T, #BM, #BK>
!W   = !tile.of<!T, #BK, #BN>
!H   = !tile.of<!T, #BM, #BN>
!Acc = !tile.of<f32, #BM, #BN>

tile.kernel @two_dots(%x: !T[M, K], %gate: !T[K, N] column_major,
                      %up: !T[K, N] column_major, out %h: !T[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant #BK
  %zero = arith.constant dense<0.0> : !Acc
  %one = arith.constant dense<1.0> : !Acc
  tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
    %g, %u = scf.for %k = %c0 to %K step %bk
        iter_args(%gsum = %zero, %usum = %zero) -> (!Acc, !Acc) {
      %xs = tile.load %x[%m, %k] : !X
      %gs = tile.load %gate[%k, %n] : !W
      %us = tile.load %up[%k, %n] : !W
      %gnext = tile.dot %xs, %gs, %gsum : !X, !W, !Acc
      %unext = tile.dot %xs, %us, %usum : !X, !W, !Acc
      scf.yield %gnext, %unext : !Acc, !Acc
    }
    %minus = arith.negf %g : !Acc
    %exp = math.exp %minus : !Acc
    %below = arith.addf %one, %exp : !Acc
    %silu = arith.divf %g, %below : !Acc
    %gated = arith.mulf %silu, %u : !Acc
    %out = arith.truncf %gated : !Acc to !H
    tile.store %h[%m, %n], %out : !H
  }
}
