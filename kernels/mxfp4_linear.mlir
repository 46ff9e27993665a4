// y = OUT(x @ transpose(weight) + bias[n]): a linear layer with MXFP4 weights, where
//   weight[n, k] = T(q[n, k] * T(2^(scale[k floordiv 32, n] - 127)))
// Byte j of a row of w holds the e2m1 floats q[2j] in its low half, and q[2j + 1] in its high half.

!T        = bf16  // or f16
!BIAS     = !T
!OUT      = !T
#HAS_BIAS = false
#BM       = #tile.any_of<128, 16, 32, 64, 192, 256>
#BN       = #tile.any_of<128, 64, 192>
#BK       = #tile.any_of<64, 128, 256>

#Groups = #tile.index<#BK floordiv 32>

!X         = !tile.of<!T, #BM, #BK>
!Bytes     = !tile.of<i8, #BN, #BK floordiv 2>
!W         = !tile.of<!T, #BN, #BK>
!Wt        = !tile.of<!T, #BK, #BN>
!Exponents = !tile.of<i8, #Groups, #BN>
!Powers    = !tile.of<bf16, #Groups, #BN>
!Scales    = !tile.of<!T, #Groups, #BN>
!ByRow     = !tile.of<!T, #BN, #Groups>
!Flat      = !tile.of<!T, #BN * #Groups>
!Spread    = !tile.of<!T, #BN * #Groups, 32>
!Acc       = !tile.of<f32, #BM, #BN>
!Bias      = !tile.of<!BIAS, #BN>
!Y         = !tile.of<!OUT, #BM, #BN>

tile.kernel @mxfp4_linear(%x: !T[M, K], %w: ui8[N, K ceildiv 2], %scale: ui8[K ceildiv 32, N],
                          %bias: !BIAS[N] if #HAS_BIAS, out %y: !OUT[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant #BK
  %none = arith.constant dense<0.0> : !Acc
  %has_bias = arith.constant #HAS_BIAS
  tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
    %acc = scf.for %k = %c0 to %K step %bk iter_args(%sum = %none) -> !Acc {
      %xs = tile.load %x[%m, %k] : !X
      %bytes = tile.load %w[%n, %k floordiv 2] : !Bytes
      %exponents = tile.load %scale[%k floordiv 32, %n] : !Exponents
      %q = tile.unpack e2m1 %bytes : !Bytes to !W
      %powers = tile.unpack e8m0 %exponents : !Exponents to !Powers
      %rounded = tile.convert %powers : !Powers to !Scales
      %by_row = tile.transpose %rounded : !Scales to !ByRow
      %flat = tile.reshape %by_row : !ByRow to !Flat
      %spread = tile.broadcast %flat by rows : !Flat to !Spread
      %scales = tile.reshape %spread : !Spread to !W
      %weights = arith.mulf %q, %scales : !W
      %turned = tile.transpose %weights : !W to !Wt
      %next = tile.dot %xs, %turned, %sum : !X, !Wt, !Acc
      scf.yield %next : !Acc
    }
    %biased = scf.if %has_bias -> !Acc {
      %b = tile.load %bias[%n] : !Bias
      %added = tile.rowvec add %acc, %b : !Acc, !Bias
      scf.yield %added : !Acc
    } else {
      scf.yield %acc : !Acc
    }
    %out = tile.convert %biased : !Acc to !Y
    tile.store %y[%m, %n], %out : !Y
  }
}
