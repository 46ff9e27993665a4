// Undoes quantize_rowwise: y[m, n] = OUT(absmax[m] * q[m, n] / 127), in f32.

!T   = f16  // or bf16, f32
!OUT = f16  // or bf16, f32
#BM  = #tile.any_of<4, 1, 2, 8, 16, 32>
#BN  = #tile.any_of<1024, 128, 256, 512, 2048>

!Q   = !tile.of<i8, #BM, #BN>
!F   = !tile.of<f32, #BM, #BN>
!Y   = !tile.of<!OUT, #BM, #BN>
!Top = !tile.of<!T, #BM>

tile.kernel @dequantize_rowwise(%q: i8[M, N], %absmax: !T[M], out %y: !OUT[M, N]) {
  %range = arith.constant dense<127.0> : !F
  tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
    %bytes = tile.load %q[%m, %n] : !Q
    %top = tile.load %absmax[%m] : !Top
    %wide = arith.sitofp %bytes : !Q to !F
    %scaled = tile.scale %wide by rows %top : !F, !Top
    %quotient = arith.divf %scaled, %range : !F
    %rounded = tile.convert %quotient : !F to !Y
    tile.store %y[%m, %n], %rounded : !Y
  }
}
