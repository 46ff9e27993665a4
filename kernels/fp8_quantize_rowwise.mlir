// Quantises each row of x to fp8. With LIMIT the largest finite value of OUT:
//   scale[m] = max|x[m, :]| / LIMIT,  q[m, n] = OUT(x[m, n] / scale[m])
// A row whose scale is zero, infinite or NaN gives q = 0.

!T   = bf16      // or f16, f32
!OUT = f8E4M3FN  // or f8E5M2
#BM  = #tile.any_of<4, 1, 2, 8, 16>
#BN  = #tile.any_of<1024, 128, 256, 512, 2048, 4096, 8192, 16384>

!X       = !tile.of<!T, #BM, #BN>
!F       = !tile.of<f32, #BM, #BN>
!Mask    = !tile.of<i1, #BM, #BN>
!Q       = !tile.of<!OUT, #BM, #BN>
!Top     = !tile.of<!T, #BM>
!Scales  = !tile.of<f32, #BM>
!RowMask = !tile.of<i1, #BM>

// OUT(x / s) for a scale s in each row, or zeros if s is zero, infinite or NaN. A product with the
// reciprocal, corrected by its exact excess, rounds as a division does, and has no branch.
// The same as in fp8_quantize_1x128.mlir; change both.
func.func @divide(%x: !F, %s: !Scales) -> !Q {
  %zero = arith.constant dense<0.0> : !F
  %infinity = arith.constant dense<0x7F800000> : !F
  %one = arith.constant dense<1.0> : !Scales
  // 2^96, so that no reciprocal overflows, and no excess underflows.
  %large = arith.constant dense<0x6F800000> : !Scales
  %is_small = arith.cmpf olt, %s, %one : !Scales
  %boost = arith.select %is_small, %large, %one : !RowMask, !Scales
  %boosted = arith.mulf %s, %boost : !Scales
  %reciprocal = arith.divf %one, %boosted : !Scales
  %divisor = tile.broadcast %boosted by rows : !Scales to !F
  %inverse = tile.broadcast %reciprocal by rows : !Scales to !F
  %dividend = tile.scale %x by rows %boost : !F, !Scales
  %guess = arith.mulf %dividend, %inverse : !F
  // With the signs this way round, minus zero keeps its own.
  %minus_dividend = arith.negf %dividend : !F
  %minus_inverse = arith.negf %inverse : !F
  %excess = math.fma %guess, %divisor, %minus_dividend : !F
  %quotient = math.fma %excess, %minus_inverse, %guess : !F
  %positive = arith.cmpf ogt, %divisor, %zero : !F
  %finite = arith.cmpf olt, %divisor, %infinity : !F
  %usable = arith.andi %positive, %finite : !Mask
  %kept = arith.select %usable, %quotient, %zero : !Mask, !F
  %bytes = tile.convert %kept : !F to !Q
  return %bytes : !Q
}

tile.kernel @fp8_quantize_rowwise(%x: !T[M, N], out %q: !OUT[M, N], out %scale: f32[M]) {
  %c0 = arith.constant 0 : index
  %bn = arith.constant #BN
  %none = arith.constant dense<0.0> : !Top
  %is_e4m3 = arith.constant #tile.is<!OUT, f8E4M3FN>
  %e4m3_limit = arith.constant dense<448.0> : !Scales
  %e5m2_limit = arith.constant dense<57344.0> : !Scales
  %limit = arith.select %is_e4m3, %e4m3_limit, %e5m2_limit : !Scales
  tile.grid (%m) to (%M) step (#BM) {
    %top = scf.for %n = %c0 to %N step %bn iter_args(%sofar = %none) -> !Top {
      %t = tile.load %x[%m, %n] : !X
      %own = tile.reduce absmax %t by rows : !X to !Top
      %next = arith.maximumf %sofar, %own : !Top
      scf.yield %next : !Top
    }
    %wide_top = tile.convert %top : !Top to !Scales
    %s = arith.divf %wide_top, %limit : !Scales
    scf.for %n = %c0 to %N step %bn {
      %t = tile.load %x[%m, %n] : !X
      %wide = tile.convert %t : !X to !F
      %bytes = func.call @divide(%wide, %s) : (!F, !Scales) -> !Q
      tile.store %q[%m, %n], %bytes : !Q
    }
    tile.store %scale[%m], %s : !Scales
  }
}
