// Quantises each row of x to int8. With s = max|x[m, :]|:
//   absmax[m] = STATE(s),  q[m, n] = round_half_even(127 * (x[m, n] / s))
// A row of zeros, or one that holds NaN or infinity, gives q = 0.

!T        = f16    // or bf16, f32
#AS_SCALE = false  // true writes s / 127 in place of s
!STATE    = !tile.if<#AS_SCALE, f32, f16>
#BM       = #tile.any_of<4, 1, 2, 8, 16>
#BN       = #tile.any_of<1024, 128, 256, 512, 2048, 4096, 8192, 16384>

!X      = !tile.of<!T, #BM, #BN>
!Q      = !tile.of<i8, #BM, #BN>
!Top    = !tile.of<!T, #BM>
!States = !tile.of<!STATE, #BM>

tile.kernel @quantize_rowwise(%x: !T[M, N], out %q: i8[M, N], out %absmax: !STATE[M]) {
  %as_scale = arith.constant #AS_SCALE
  %range = arith.constant dense<127.0> : !States
  %c0 = arith.constant 0 : index
  %bn = arith.constant #BN
  %zero = arith.constant dense<0.0> : !Top
  tile.grid (%m) to (%M) step (#BM) {
    %top = scf.for %n = %c0 to %N step %bn iter_args(%sofar = %zero) -> !Top {
      %t = tile.load %x[%m, %n] : !X
      %own = tile.reduce absmax %t by rows : !X to !Top
      %next = arith.maximumf %sofar, %own : !Top
      scf.yield %next : !Top
    }
    scf.for %n = %c0 to %N step %bn {
      %t = tile.load %x[%m, %n] : !X
      %bytes = tile.quantize %t by rows %top : !X, !Top to !Q
      tile.store %q[%m, %n], %bytes : !Q
    }
    %s = tile.convert %top : !Top to !States
    %scale = arith.divf %s, %range : !States
    %state = arith.select %as_scale, %scale, %s : !States
    tile.store %absmax[%m], %state : !States
  }
}
