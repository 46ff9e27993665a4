// Raises absmax[0] to the largest magnitude in x; NaN wins. Start it at zero to
// get what quantize_global takes.

!T  = f16  // or bf16, f32
#BM = #tile.any_of<8, 1, 2, 4, 16>
#BN = #tile.any_of<512, 128, 1024, 2048, 4096, 8192>

!X    = !tile.of<!T, #BM, #BN>
!Rows = !tile.of<!T, #BM>

tile.kernel @absmax(%x: !T[M, N], %absmax: !T[1]) {
  %c0 = arith.constant 0 : index
  %bn = arith.constant #BN
  %zero = arith.constant dense<0.0> : !Rows
  tile.grid (%m) to (%M) step (#BM) {
    %rows = scf.for %n = %c0 to %N step %bn iter_args(%sofar = %zero) -> !Rows {
      %t = tile.load %x[%m, %n] : !X
      %own = tile.reduce absmax %t by rows : !X to !Rows
      %next = arith.maximumf %sofar, %own : !Rows
      scf.yield %next : !Rows
    }
    %top = tile.reduce max %rows : !Rows to !T
    tile.atomic max %absmax[%c0], %top : !T at index
  }
}
