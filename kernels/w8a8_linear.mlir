// y = T(f32(x @ transpose(w)) * x_scale[m] * w_scale[n] + bias[n]): a linear layer
// with int8 activations, scaled by token, and int8 weights, scaled by channel.

!T        = bf16  // or f16, f32
!SCALE    = f32   // or f16, bf16
!BIAS     = !T
#HAS_BIAS = true
#BM       = #tile.any_of<128, 16, 32, 64, 112, 160, 192, 256>
#BN       = #tile.any_of<128, 32, 48, 64, 96, 112, 160, 192, 208, 224, 256>
#BK       = #tile.any_of<128, 256>

!Acc     = !tile.of<i32, #BM, #BN>
!R       = !tile.of<f32, #BM, #BN>
!Y       = !tile.of<!T, #BM, #BN>
!Rows    = !tile.of<!SCALE, #BM>
!Columns = !tile.of<!SCALE, #BN>
!Bias    = !tile.of<!BIAS, #BN>

tile.kernel @w8a8_linear(%x: i8[M, K], %w: i8[N, K], %x_scale: !SCALE[M],
                         %w_scale: !SCALE[N], %bias: !BIAS[N] if #HAS_BIAS,
                         out %y: !T[M, N]) {
  %has_bias = arith.constant #HAS_BIAS
  tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
    %acc = tile.matmul %x[%m, *], %w[%n, *] step #BK : !Acc
    %r = arith.sitofp %acc : !Acc to !R
    %sx = tile.load %x_scale[%m] : !Rows
    %sw = tile.load %w_scale[%n] : !Columns
    %by_token = tile.scale %r by rows %sx : !R, !Rows
    %scaled = tile.scale %by_token by columns %sw : !R, !Columns
    %biased = scf.if %has_bias -> !R {
      %offsets = tile.load %bias[%n] : !Bias
      %sum = tile.rowvec add %scaled, %offsets : !R, !Bias
      scf.yield %sum : !R
    } else {
      scf.yield %scaled : !R
    }
    %out = tile.convert %biased : !R to !Y
    tile.store %y[%m, %n], %out : !Y
  }
}
