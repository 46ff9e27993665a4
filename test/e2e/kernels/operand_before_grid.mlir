// c = a @ b for K up to 64 and N up to 128. One tile of b serves the whole grid.

!A = tensor<128x64xbf16>
!B = tensor<64x128xbf16>
!Acc = tensor<128x128xf32>

tile.kernel @operand_before_grid(%a: bf16[M, K], %b: bf16[K, N] column_major,
                                 out %c: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant dense<0.0> : !Acc
  %y = tile.load %b[%c0, %c0] : !B
  tile.grid (%m) to (%M) step (128) {
    %x = tile.load %a[%m, %c0] : !A
    %acc = tile.dot %x, %y, %zero : !A, !B, !Acc
    tile.store %c[%m, %c0], %acc : !Acc
  }
}
