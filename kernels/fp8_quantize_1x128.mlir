// Quantises each 1 x 128 block of x to fp8. With LIMIT the largest finite value of OUT:
//   scale[b, m] = (max|x| in block b of row m) / LIMIT,  q = OUT(x / its block's scale)
// A block whose scale is zero, infinite or NaN gives q = 0.

!T   = bf16      // or f16, f32
!OUT = f8E4M3FN  // or f8E5M2
#BM  = 32 : index

!X       = !tile.of<!T, #BM, 128>
!F       = !tile.of<f32, #BM, 128>
!Mask    = !tile.of<i1, #BM, 128>
!Q       = !tile.of<!OUT, #BM, 128>
!Scales  = !tile.of<f32, #BM>
!RowMask = !tile.of<i1, #BM>

// OUT(x / s). The same as in fp8_quantize_rowwise.mlir, which explains it; change both.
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

tile.kernel @fp8_quantize_1x128(%x: !T[M, N], out %q: !OUT[M, N],
                                out %scale: f32[N ceildiv 128, M]) {
  %c128 = arith.constant 128 : index
  %is_e4m3 = arith.constant #tile.is<!OUT, f8E4M3FN>
  %e4m3_limit = arith.constant dense<448.0> : !Scales
  %e5m2_limit = arith.constant dense<57344.0> : !Scales
  %limit = arith.select %is_e4m3, %e4m3_limit, %e5m2_limit : !Scales
  tile.grid (%m, %n) to (%M, %N) step (#BM, 128) {
    %t = tile.load %x[%m, %n] : !X
    %wide = tile.convert %t : !X to !F
    %top = tile.reduce absmax %wide by rows : !F to !Scales
    %s = arith.divf %top, %limit : !Scales
    %bytes = func.call @divide(%wide, %s) : (!F, !Scales) -> !Q
    tile.store %q[%m, %n], %bytes : !Q
    %nb = arith.divui %n, %c128 : index
    tile.store %scale[%nb, %m], %s : !Scales
  }
}
