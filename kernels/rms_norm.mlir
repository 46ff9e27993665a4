// RMSNorm of each row of r, which is x, or with a residual, sum = T(x + residual). In f32:
//   rstd[m] = rsqrt(mean(r[m, :]^2) + eps),  y[m, n] = T(r[m, n] * rstd[m] * weight[n])
// The first BN columns of a row stay in registers. Any others are read twice.

!T            = bf16  // or f16, f32
!WEIGHT       = !T
#HAS_RESIDUAL = false
#HAS_RSTD     = false
#BN           = #tile.any_of<4096, 1024, 2048, 8192, 16384>

!X = !tile.of<!T, #BN>
!W = !tile.of<!WEIGHT, #BN>
!F = !tile.of<f32, #BN>

// BN columns of r.
func.func @read(%x: !tile.ref, %residual: !tile.ref, %m: index, %n: index) -> !X {
  %has_residual = arith.constant #HAS_RESIDUAL
  %t = tile.load %x[%m, %n] : !X
  %r = scf.if %has_residual -> !X {
    %other = tile.load %residual[%m, %n] : !X
    %sum = arith.addf %t, %other : !X
    scf.yield %sum : !X
  } else {
    scf.yield %t : !X
  }
  return %r : !X
}

func.func @sum_squares(%t: !X, %scale: f32) -> f32 {
  %wide = tile.convert %t : !X to !F
  %scaled = tile.scale %wide by %scale : !F, f32
  %squares = arith.mulf %scaled, %scaled : !F
  %sum = tile.reduce sum %squares : !F to f32
  return %sum : f32
}

// (mean(r[m, :]^2) + eps) * scale^2, given the row's first tile.
func.func @variance(%x: !tile.ref, %residual: !tile.ref, %m: index, %head: !X, %eps: f32,
                    %scale: f32) -> f32 {
  %bn = arith.constant #BN
  %N = tile.dim %x along 1
  %first = func.call @sum_squares(%head, %scale) : (!X, f32) -> f32
  %total = scf.for %n = %bn to %N step %bn iter_args(%sofar = %first) -> f32 {
    %t = func.call @read(%x, %residual, %m, %n) : (!tile.ref, !tile.ref, index, index) -> !X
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
func.func @normalise(%t: !X, %w: !W, %scale: f32, %rstd: f32) -> !X {
  %wide = tile.convert %t : !X to !F
  %weights = tile.convert %w : !W to !F
  %larger = arith.maximumf %scale, %rstd : f32
  %smaller = arith.minimumf %scale, %rstd : f32
  %partly = tile.scale %wide by %larger : !F, f32
  %unit = tile.scale %partly by %smaller : !F, f32
  %weighted = arith.mulf %unit, %weights : !F
  %out = tile.convert %weighted : !F to !X
  return %out : !X
}

tile.kernel @rms_norm(%x: !T[M, N], %residual: !T[M, N] if #HAS_RESIDUAL,
                      %weight: !WEIGHT[N], %eps: f32, out %y: !T[M, N],
                      out %sum: !T[M, N] if #HAS_RESIDUAL, out %rstd: f32[M] if #HAS_RSTD) {
  %has_residual = arith.constant #HAS_RESIDUAL
  %has_rstd = arith.constant #HAS_RSTD
  %c0 = arith.constant 0 : index
  %bn = arith.constant #BN
  %one = arith.constant 1.0 : f32
  %infinity = arith.constant 0x7F800000 : f32
  %least = arith.constant 0x0D800000 : f32  // 2^-100
  %up = arith.constant 0x6F800000 : f32     // 2^96
  %down = arith.constant 0x17800000 : f32   // 2^-80
  tile.grid (%m) to (%M) step (1) {
    %head = func.call @read(%x, %residual, %m, %c0) : (!tile.ref, !tile.ref, index, index) -> !X
    %plain = func.call @variance(%x, %residual, %m, %head, %eps, %one)
        : (!tile.ref, !tile.ref, index, !X, f32, f32) -> f32

    // Where the squares overflow or underflow, the row is summed again, scaled.
    %huge = arith.cmpf oeq, %plain, %infinity : f32
    %tiny = arith.cmpf olt, %plain, %least : f32
    %extreme = arith.ori %huge, %tiny : i1
    %scale, %variance = scf.if %extreme -> (f32, f32) {
      %by = arith.select %huge, %down, %up : f32
      %scaled = func.call @variance(%x, %residual, %m, %head, %eps, %by)
          : (!tile.ref, !tile.ref, index, !X, f32, f32) -> f32
      scf.yield %by, %scaled : f32, f32
    } else {
      scf.yield %one, %plain : f32, f32
    }
    %root = math.rsqrt %variance : f32
    scf.if %has_rstd {
      %factor = arith.mulf %scale, %root : f32
      tile.scatter %rstd[%m], %factor : f32 at index
    }

    %w = tile.load %weight[%c0] : !W
    %out = func.call @normalise(%head, %w, %scale, %root) : (!X, !W, f32, f32) -> !X
    tile.store %y[%m, %c0], %out : !X
    scf.if %has_residual {
      tile.store %sum[%m, %c0], %head : !X
    }
    scf.for %n = %bn to %N step %bn {
      %t = func.call @read(%x, %residual, %m, %n) : (!tile.ref, !tile.ref, index, index) -> !X
      %w_n = tile.load %weight[%n] : !W
      %out_n = func.call @normalise(%t, %w_n, %scale, %root) : (!X, !W, f32, f32) -> !X
      tile.store %y[%m, %n], %out_n : !X
      scf.if %has_residual {
        tile.store %sum[%m, %n], %t : !X
      }
    }
  }
}
