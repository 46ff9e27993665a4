// y[m, n] = T(x[m, n] * rsqrt(mean(x[m, :]^2) + eps) * weight[n]), in f32.
// The first BN columns of a row stay in registers. Any others are read twice.

!T  = bf16  // or f16, f32
#BN = 4096 : index

!X = !tile.of<!T, #BN>
!F = !tile.of<f32, #BN>

func.func @sum_squares(%t: !X, %scale: f32) -> f32 {
  %wide = tile.convert %t : !X to !F
  %scaled = tile.scale %wide by %scale : !F, f32
  %squares = arith.mulf %scaled, %scaled : !F
  %sum = tile.reduce sum %squares : !F to f32
  return %sum : f32
}

// (mean(x[m, :]^2) + eps) * scale^2, given the row's first tile.
func.func @variance(%x: !tile.ref, %m: index, %head: !X, %eps: f32, %scale: f32) -> f32 {
  %bn = arith.constant #BN
  %N = tile.dim %x along 1
  %first = func.call @sum_squares(%head, %scale) : (!X, f32) -> f32
  %total = scf.for %n = %bn to %N step %bn iter_args(%sofar = %first) -> f32 {
    %t = tile.load %x[%m, %n] : !X
    %own = func.call @sum_squares(%t, %scale) : (!X, f32) -> f32
    %next = arith.addf %sofar, %own : f32
    scf.yield %next : f32
  }
  %columns = arith.index_cast %N : index to i64
  %count = arith.sitofp %columns : i64 to f32
  %mean = arith.divf %total, %count : f32
  %scaled_eps = arith.mulf %eps, %scale : f32
  %floor = arith.mulf %scaled_eps, %scale : f32
  %variance = arith.addf %mean, %floor : f32
  return %variance : f32
}

// The row's factor is scale * rstd, which may be past f32. The larger of the two
// goes first, so that nothing underflows on the way.
func.func @normalise(%t: !X, %w: !X, %scale: f32, %rstd: f32) -> !X {
  %wide = tile.convert %t : !X to !F
  %weights = tile.convert %w : !X to !F
  %larger = arith.maximumf %scale, %rstd : f32
  %smaller = arith.minimumf %scale, %rstd : f32
  %partly = tile.scale %wide by %larger : !F, f32
  %unit = tile.scale %partly by %smaller : !F, f32
  %weighted = arith.mulf %unit, %weights : !F
  %out = tile.convert %weighted : !F to !X
  return %out : !X
}

tile.kernel @rms_norm(%x: !T[M, N], %weight: !T[N], %eps: f32, out %y: !T[M, N]) {
  %c0 = arith.constant 0 : index
  %bn = arith.constant #BN
  %one = arith.constant 1.0 : f32
  %infinity = arith.constant 0x7F800000 : f32
  %least = arith.constant 0x0D800000 : f32  // 2^-100
  %up = arith.constant 0x6F800000 : f32     // 2^96
  %down = arith.constant 0x17800000 : f32   // 2^-80
  tile.grid (%m) to (%M) step (1) {
    %head = tile.load %x[%m, %c0] : !X
    %plain = func.call @variance(%x, %m, %head, %eps, %one)
        : (!tile.ref, index, !X, f32, f32) -> f32

    // Where the squares overflow or underflow, the row is summed again, scaled.
    %huge = arith.cmpf oeq, %plain, %infinity : f32
    %tiny = arith.cmpf olt, %plain, %least : f32
    %extreme = arith.ori %huge, %tiny : i1
    %scale, %variance = scf.if %extreme -> (f32, f32) {
      %by = arith.select %huge, %down, %up : f32
      %scaled = func.call @variance(%x, %m, %head, %eps, %by)
          : (!tile.ref, index, !X, f32, f32) -> f32
      scf.yield %by, %scaled : f32, f32
    } else {
      scf.yield %one, %plain : f32, f32
    }
    %rstd = math.rsqrt %variance : f32

    %w = tile.load %weight[%c0] : !X
    %out = func.call @normalise(%head, %w, %scale, %rstd) : (!X, !X, f32, f32) -> !X
    tile.store %y[%m, %c0], %out : !X
    scf.for %n = %bn to %N step %bn {
      %t = tile.load %x[%m, %n] : !X
      %w_n = tile.load %weight[%n] : !X
      %out_n = func.call @normalise(%t, %w_n, %scale, %rstd) : (!X, !X, f32, f32) -> !X
      tile.store %y[%m, %n], %out_n : !X
    }
  }
}
