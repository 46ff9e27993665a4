// c = w @ bf16(a @ b) for each block of 128 rows: a computed right operand.

!A = tensor<128x64xbf16>
!B = tensor<64x128xbf16>
!Acc = tensor<128x128xf32>
!P = tensor<128x128xbf16>

tile.kernel @dot_feeds_rhs(%a: bf16[M, K], %b: bf16[K, N] column_major,
                           %w: bf16[128, 128], out %c: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  tile.grid (%m, %n) to (%M, %N) step (128, 128) {
    %acc = scf.for %k = %c0 to %K step %bk iter_args(%sum = %zero) -> !Acc {
      %x = tile.load %a[%m, %k] : !A
      %y = tile.load %b[%k, %n] : !B
      %next = tile.dot %x, %y, %sum : !A, !B, !Acc
      scf.yield %next : !Acc
    }
    %p = arith.truncf %acc : !Acc to !P
    %mix = tile.load %w[%c0, %c0] : !P
    %r = tile.dot %mix, %p, %zero : !P, !P, !Acc
    tile.store %c[%m, %n], %r : !Acc
  }
}
