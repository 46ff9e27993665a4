// y[m, n] = T(x[m, n] * rsqrt(mean(x[m, :]^2) + eps) * weight[n]), in f32.
// The first BN columns of a row stay in registers. Any others are read twice.

!T  = bf16  // or f16, f32
#BN = 4096 : index

!X = !tile.of<!T, #BN>
!F = !tile.of<f32, #BN>

func.func @sum_squares(%t: !X) -> f32 {
  %wide = tile.convert %t : !X to !F
  %squares = arith.mulf %wide, %wide : !F
  %sum = tile.reduce sum %squares : !F to f32
  return %sum : f32
}

func.func @normalise(%t: !X, %w: !X, %rstd: f32) -> !X {
  %wide = tile.convert %t : !X to !F
  %weights = tile.convert %w : !X to !F
  %unit = tile.scale %wide by %rstd : !F, f32
  %weighted = arith.mulf %unit, %weights : !F
  %out = tile.convert %weighted : !F to !X
  return %out : !X
}

tile.kernel @rms_norm(%x: !T[M, N], %weight: !T[N], %eps: f32, out %y: !T[M, N]) {
  %c0 = arith.constant 0 : index
  %bn = arith.constant #BN
  %columns = arith.index_cast %N : index to i64
  %count = arith.sitofp %columns : i64 to f32
  tile.grid (%m) to (%M) step (1) {
    %head = tile.load %x[%m, %c0] : !X
    %first = func.call @sum_squares(%head) : (!X) -> f32
    %total = scf.for %n = %bn to %N step %bn iter_args(%sofar = %first) -> f32 {
      %t = tile.load %x[%m, %n] : !X
      %own = func.call @sum_squares(%t) : (!X) -> f32
      %next = arith.addf %sofar, %own : f32
      scf.yield %next : f32
    }
    %mean = arith.divf %total, %count : f32
    %shifted = arith.addf %mean, %eps : f32
    %rstd = math.rsqrt %shifted : f32

    %w = tile.load %weight[%c0] : !X
    %out = func.call @normalise(%head, %w, %rstd) : (!X, !X, f32) -> !X
    tile.store %y[%m, %c0], %out : !X
    scf.for %n = %bn to %N step %bn {
      %t = tile.load %x[%m, %n] : !X
      %w_n = tile.load %weight[%n] : !X
      %out_n = func.call @normalise(%t, %w_n, %rstd) : (!X, !X, f32) -> !X
      tile.store %y[%m, %n], %out_n : !X
    }
  }
}
