// The gradients of rms_norm, from the rows r that it normalised and their rstd. In f32:
//   unit = r[m] * rstd[m],  g = grad_y[m] * weight
//   grad_x[m]   = T((g - unit * mean(g * unit)) * rstd[m] + grad_sum[m])
//   partials[p] = the sum of grad_y[m] * unit, for m = p, p + G, p + 2 * G and so on
// The weight's gradient is the sum of the rows of partials, so no atomic decides its last bits.
// The first BN columns of a row stay in registers. Any others are read twice.

!T            = bf16  // or f16, f32
!WEIGHT       = !T
#HAS_RESIDUAL = false
#BN           = 4096 : index

!X = !tile.of<!T, #BN>
!W = !tile.of<!WEIGHT, #BN>
!F = !tile.of<f32, #BN>

// Gives unit, g and grad_y * unit for BN columns.
func.func @read(%r: !tile.ref, %weight: !tile.ref, %grad_y: !tile.ref, %m: index, %n: index,
                %rstd: f32) -> (!F, !F, !F) {
  %row = tile.load %r[%m, %n] : !X
  %w = tile.load %weight[%n] : !W
  %grad = tile.load %grad_y[%m, %n] : !X
  %wide_row = tile.convert %row : !X to !F
  %wide_w = tile.convert %w : !W to !F
  %wide_grad = tile.convert %grad : !X to !F
  %unit = tile.scale %wide_row by %rstd : !F, f32
  %g = arith.mulf %wide_grad, %wide_w : !F
  %of_weight = arith.mulf %wide_grad, %unit : !F
  return %unit, %g, %of_weight : !F, !F, !F
}

func.func @inner(%a: !F, %b: !F) -> f32 {
  %products = arith.mulf %a, %b : !F
  %sum = tile.reduce sum %products : !F to f32
  return %sum : f32
}

func.func @write(%grad_x: !tile.ref, %grad_sum: !tile.ref, %m: index, %n: index,
                 %unit: !F, %g: !F, %mean: f32, %rstd: f32) {
  %has_residual = arith.constant #HAS_RESIDUAL
  %along = tile.scale %unit by %mean : !F, f32
  %across = arith.subf %g, %along : !F
  %own = tile.scale %across by %rstd : !F, f32
  %total = scf.if %has_residual -> !F {
    %other = tile.load %grad_sum[%m, %n] : !X
    %wide = tile.convert %other : !X to !F
    %sum = arith.addf %own, %wide : !F
    scf.yield %sum : !F
  } else {
    scf.yield %own : !F
  }
  %out = tile.convert %total : !F to !X
  tile.store %grad_x[%m, %n], %out : !X
  return
}

tile.kernel @rms_norm_backward(%r: !T[M, N], %weight: !WEIGHT[N], %rstd: f32[M],
                               %grad_y: !T[M, N], %grad_sum: !T[M, N] if #HAS_RESIDUAL,
                               out %grad_x: !T[M, N], out %partials: f32[G, N]) {
  %c0 = arith.constant 0 : index
  %bn = arith.constant #BN
  %zero = arith.constant dense<0.0> : !F
  %columns = arith.index_cast %N : index to i64
  %count = arith.sitofp %columns : i64 to f32
  // Three values stay live for each column, so more threads share a row than by default.
  tile.grid (%p) to (%G) step (1) schedule {warpgroups = 2, occupancy = 2} {
    scf.for %n = %bn to %N step %bn {
      tile.store %partials[%p, %n], %zero : !F
    }
    %head = scf.for %m = %p to %M step %G iter_args(%sofar = %zero) -> !F {
      %factor = tile.load_scalar %rstd[%m] : f32
      %unit, %g, %of_weight = func.call @read(%r, %weight, %grad_y, %m, %c0, %factor)
          : (!tile.ref, !tile.ref, !tile.ref, index, index, f32) -> (!F, !F, !F)
      %head_next = arith.addf %sofar, %of_weight : !F
      %first = func.call @inner(%g, %unit) : (!F, !F) -> f32
      %total = scf.for %n = %bn to %N step %bn iter_args(%sum = %first) -> f32 {
        %tail:3 = func.call @read(%r, %weight, %grad_y, %m, %n, %factor)
            : (!tile.ref, !tile.ref, !tile.ref, index, index, f32) -> (!F, !F, !F)
        %own = func.call @inner(%tail#1, %tail#0) : (!F, !F) -> f32
        %next = arith.addf %sum, %own : f32
        scf.yield %next : f32
      }
      %mean = arith.divf %total, %count : f32

      func.call @write(%grad_x, %grad_sum, %m, %c0, %unit, %g, %mean, %factor)
          : (!tile.ref, !tile.ref, index, index, !F, !F, f32, f32) -> ()
      scf.for %n = %bn to %N step %bn {
        %tail:3 = func.call @read(%r, %weight, %grad_y, %m, %n, %factor)
            : (!tile.ref, !tile.ref, !tile.ref, index, index, f32) -> (!F, !F, !F)
        func.call @write(%grad_x, %grad_sum, %m, %n, %tail#0, %tail#1, %mean, %factor)
            : (!tile.ref, !tile.ref, index, index, !F, !F, f32, f32) -> ()
        %old = tile.load %partials[%p, %n] : !F
        %new = arith.addf %old, %tail#2 : !F
        tile.store %partials[%p, %n], %new : !F
      }
      scf.yield %head_next : !F
    }
    tile.store %partials[%p, 0], %head : !F
  }
}
