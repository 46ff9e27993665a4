// y = OUT(x @ transpose(w) + bias[n]), where x has a scale for each 1 x 128 of its elements,
// and w one for each 128 x 128. Each dot covers one block of K, and its product is
// scaled as it joins the sum, in f32.

!T   = f8E4M3FN  // or f8E5M2
!W   = !T
!OUT = bf16      // or f16, f32
#BM  = #tile.any_of<128, 16, 64, 192, 256>

!BIAS     = !OUT
#HAS_BIAS = false

!Xs   = !tile.of<!T, #BM, 128>
!Ws   = !tile.of<!W, 128, 128>
!Rows = !tile.of<f32, #BM>
!Acc  = !tile.of<f32, #BM, 128>
!Bias = !tile.of<!BIAS, 128>
!Y    = !tile.of<!OUT, #BM, 128>

tile.kernel @fp8_block_scaled_matmul(%x: !T[M, K], %w: !W[N, K], %x_scale: f32[K ceildiv 128, M],
                                     %w_scale: f32[N ceildiv 128, K ceildiv 128],
                                     %bias: !BIAS[N] if #HAS_BIAS, out %y: !OUT[M, N]) {
  %has_bias = arith.constant #HAS_BIAS
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  %zero = arith.constant dense<0.0> : !Acc
  tile.grid (%m, %n) to (%M, %N) step (#BM, 128) {
    %nb = arith.divui %n, %c128 : index
    %acc = scf.for %k = %c0 to %K step %c128 iter_args(%sum = %zero) -> !Acc {
      %kb = arith.divui %k, %c128 : index
      %xs = tile.load %x[%m, %k] : !Xs
      %ws = tile.load %w[%n, %k] : !Ws
      %wt = tile.transpose %ws : !Ws to !Ws
      %sx = tile.load %x_scale[%kb, %m] : !Rows
      %sw = tile.load_scalar %w_scale[%nb, %kb] : f32
      %both = tile.scale %sx by %sw : !Rows, f32
      %part = tile.dot %xs, %wt, %zero : !Xs, !Ws, !Acc
      %factor = tile.broadcast %both by rows : !Rows to !Acc
      %next = math.fma %part, %factor, %sum : !Acc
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
