// y = OUT((x @ transpose(w)) * x_scale[m] * w_scale[n] + bias[n]), summed and scaled in f32.

!T    = f8E4M3FN  // or f8E5M2
!W    = !T
!OUT  = bf16      // or f16, f32
#FAST = false     // true leaves the sums in the tensor cores
#BM   = #tile.any_of<128, 16, 32, 64, 112, 160, 192, 256>
#BN   = #tile.any_of<128, 32, 48, 64, 96, 112, 160, 192, 208, 224, 256>
// Each dot is summed with 13 bits, so only FAST lets it be deeper.
#BK   = #tile.any_of<128, 128 + 128 * #FAST>

!BIAS     = !OUT
#HAS_BIAS = false

!Acc     = !tile.of<f32, #BM, #BN>
!Y       = !tile.of<!OUT, #BM, #BN>
!Rows    = !tile.of<f32, #BM>
!Columns = !tile.of<f32, #BN>
!Bias    = !tile.of<!BIAS, #BN>

tile.kernel @fp8_row_scaled_matmul(%x: !T[M, K], %w: !W[N, K], %x_scale: f32[M],
                                   %w_scale: f32[N], %bias: !BIAS[N] if #HAS_BIAS,
                                   out %y: !OUT[M, N]) {
  %has_bias = arith.constant #HAS_BIAS
  tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
    %sx = tile.load %x_scale[%m] : !Rows
    %acc = tile.matmul %x[%m, *], %w[%n, *] step #BK {fast = #FAST} : !Acc
    %sw = tile.load %w_scale[%n] : !Columns
    %by_token = tile.scale %acc by rows %sx : !Acc, !Rows
    %scaled = tile.scale %by_token by columns %sw : !Acc, !Columns
    %biased = scf.if %has_bias -> !Acc {
      %b = tile.load %bias[%n] : !Bias
      %added = tile.rowvec add %scaled, %b : !Acc, !Bias
      scf.yield %added : !Acc
    } else {
      scf.yield %scaled : !Acc
    }
    %out = tile.convert %biased : !Acc to !Y
    tile.store %y[%m, %n], %out : !Y
  }
}
