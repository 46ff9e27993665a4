// y = OUT(state_w[n] * (state_x[m] * (f32(a @ b) / 127^2))) + OUT(bias[n]), where
// the states are the absmaxes that a and b were quantised with. The division is
// a product with the f32 nearest 1 / 127^2, and the bias is added in OUT.

!STATE    = f16    // or bf16, f32
!STATE_W  = !STATE
!BIAS     = f16    // or bf16, f32
!OUT      = f16    // or bf16, f32
#MIXED    = false  // true takes one state_w for all of b
#HAS_BIAS = true
#BM       = #tile.any_of<128, 16, 32, 64, 112, 160, 192, 256>
#BN       = #tile.any_of<128, 32, 48, 64, 96, 112, 160, 192, 208, 224, 256>
#BK       = #tile.any_of<128, 256>

!Acc     = !tile.of<i32, #BM, #BN>
!R       = !tile.of<f32, #BM, #BN>
!Y       = !tile.of<!OUT, #BM, #BN>
!Rows    = !tile.of<!STATE, #BM>
!Columns = !tile.of<!STATE_W, #BN>
!Bias    = !tile.of<!BIAS, #BN>
!Offsets = !tile.of<!OUT, #BN>

tile.kernel @int8_matmul_dequantize(%a: i8[M, K], %b: i8[K, N] column_major,
                                    %state_x: !STATE[M],
                                    %state_w: !STATE_W[N * (1 - #MIXED) + #MIXED],
                                    %bias: !BIAS[N] if #HAS_BIAS, out %y: !OUT[M, N]) {
  %mixed = arith.constant #MIXED
  %has_bias = arith.constant #HAS_BIAS
  %c0 = arith.constant 0 : index
  %unit = arith.constant 6.200012400024800e-05 : f32
  tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
    %acc = tile.matmul %a[%m, *], %b[*, %n] step #BK : !Acc
    %r = arith.sitofp %acc : !Acc to !R
    %fraction = tile.scale %r by %unit : !R, f32
    %sx = tile.load %state_x[%m] : !Rows
    %by_row = tile.scale %fraction by rows %sx : !R, !Rows
    %scaled = scf.if %mixed -> !R {
      %sw = tile.load_scalar %state_w[%c0] : !STATE_W
      %product = tile.scale %by_row by %sw : !R, !STATE_W
      scf.yield %product : !R
    } else {
      %sw = tile.load %state_w[%n] : !Columns
      %product = tile.scale %by_row by columns %sw : !R, !Columns
      scf.yield %product : !R
    }
    %rounded = tile.convert %scaled : !R to !Y
    %out = scf.if %has_bias -> !Y {
      %given = tile.load %bias[%n] : !Bias
      %offsets = tile.convert %given : !Bias to !Offsets
      %sum = tile.rowvec add %rounded, %offsets : !Y, !Offsets
      scf.yield %sum : !Y
    } else {
      scf.yield %rounded : !Y
    }
    tile.store %y[%m, %n], %out : !Y
  }
}
