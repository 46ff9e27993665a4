// c = a @ b for K up to 64. One tile of a serves a whole row of tiles, each stored in the loop.

!A = tensor<128x64xbf16>
!B = tensor<64x128xbf16>
!Acc = tensor<128x128xf32>

tile.kernel @operand_before_loop(%a: bf16[M, K], %b: bf16[K, N] column_major,
                                 out %c: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant dense<0.0> : !Acc
  %bn = arith.constant 128 : index
  tile.grid (%m) to (%M) step (128) {
    %x = tile.load %a[%m, %c0] : !A
    scf.for %n = %c0 to %N step %bn {
      %y = tile.load %b[%c0, %n] : !B
      %acc = tile.dot %x, %y, %zero : !A, !B, !Acc
      tile.store %c[%m, %n], %acc : !Acc
    }
  }
}
