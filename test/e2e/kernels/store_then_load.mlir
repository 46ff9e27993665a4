// p = bf16(a @ b). Each tile of p is read back, and c = p + p @ w tile by tile.

!A = tensor<128x64xbf16>
!B = tensor<64x128xbf16>
!Acc = tensor<128x128xf32>
!P = tensor<128x128xbf16>

tile.kernel @store_then_load(%a: bf16[M, K], %b: bf16[K, N] column_major,
                             %w: bf16[128, 128], out %p: bf16[M, N], out %c: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  %p_tma = tile.descriptor %p : !P
  tile.grid (%m, %n) to (%M, %N) step (128, 128) {
    %acc = scf.for %k = %c0 to %K step %bk iter_args(%sum = %zero) -> !Acc {
      %x = tile.load %a[%m, %k] : !A
      %y = tile.load %b[%k, %n] : !B
      %next = tile.dot %x, %y, %sum : !A, !B, !Acc
      scf.yield %next : !Acc
    }
    %narrow = arith.truncf %acc : !Acc to !P
    tile.store %p_tma[%m, %n], %narrow : !P
    %back = tile.load %p_tma[%m, %n] : !P
    %wide = arith.extf %back : !P to !Acc
    %mix = tile.load %w[%c0, %c0] : !P
    %r = tile.dot %back, %mix, %wide : !P, !P, !Acc
    tile.store %c[%m, %n], %r : !Acc
  }
}
