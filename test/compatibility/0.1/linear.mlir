// y = relu(x @ transpose(w) + bias)

!T        = f16
#BN       = #tile.any_of<8, 16>
#HAS_BIAS = true

!Out = !tile.of<!T, 64, #BN>
!Row = !tile.of<!T, #BN>
!Acc = !tile.of<f32, 64, #BN>

tile.kernel @linear(%x: !T[M, K], %w: !T[N, K], %bias: !T[N] if #HAS_BIAS, out %y: !T[M, N]) {
  %has_bias = arith.constant #HAS_BIAS
  %zero = arith.constant dense<0.0> : !Acc
  tile.grid (%m, %n) to (%M, %N) step (64, #BN) schedule {stages = 2, pingpong = false} {
    %acc = tile.matmul %x[%m, *], %w[%n, *] step 16 : !Acc
    %biased = scf.if %has_bias -> !Acc {
      %b = tile.load %bias[%n] : !Row
      %sum = tile.rowvec add %acc, %b : !Acc, !Row
      scf.yield %sum : !Acc
    } else {
      scf.yield %acc : !Acc
    }
    %positive = arith.maximumf %biased, %zero : !Acc
    %out = tile.convert %positive : !Acc to !Out
    tile.store %y[%m, %n], %out : !Out
  }
}
