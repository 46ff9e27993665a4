// Quantises x to int8 with one scale, which the kernel absmax finds:
//   q = round_half_even(127 * T(x * T(1 / absmax[0])))
// An absmax so small that its reciprocal overflows divides x instead, in f32.
// With TRANSPOSE, it writes the transpose, qt, instead.

!T         = f16  // or bf16, f32
#TRANSPOSE = false
#BM        = #tile.any_of<128, 16, 32, 64>
#BN        = #tile.any_of<128, 64, 256>

#Plain = #tile.is<#TRANSPOSE, false>
!X     = !tile.of<!T, #BM, #BN>
!F     = !tile.of<f32, #BM, #BN>
!Q     = !tile.of<i8, #BM, #BN>
!Qt    = !tile.of<i8, #BN, #BM>

tile.kernel @quantize_global(%x: !T[M, N], %absmax: !T[1], out %q: i8[M, N] if #Plain,
                             out %qt: i8[N, M] if #TRANSPOSE) {
  %transpose = arith.constant #TRANSPOSE
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : !T
  %range = arith.constant 127.0 : f32
  %top = tile.load_scalar %absmax[%c0] : !T
  %inverse = arith.divf %one, %top : !T
  %wide_top = tile.convert %top : !T to f32
  %wide_inverse = tile.convert %inverse : !T to f32
  %infinity = arith.constant 0x7F800000 : f32
  %overflows = arith.cmpf oeq, %wide_inverse, %infinity : f32
  tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
    %t = tile.load %x[%m, %n] : !X
    %unit = scf.if %overflows -> !F {
      %wide = tile.convert %t : !X to !F
      %divisor = tile.broadcast %wide_top : f32 to !F
      %quotient = arith.divf %wide, %divisor : !F
      scf.yield %quotient : !F
    } else {
      %product = tile.scale %t by %inverse : !X, !T
      %wide = tile.convert %product : !X to !F
      scf.yield %wide : !F
    }
    %scaled = tile.scale %unit by %range : !F, f32
    %whole = math.roundeven %scaled : !F
    %bytes = arith.fptosi %whole : !F to !Q
    scf.if %transpose {
      %turned = tile.transpose %bytes : !Q to !Qt
      tile.store %qt[%n, %m], %turned : !Qt
    } else {
      tile.store %q[%m, %n], %bytes : !Q
    }
  }
}
