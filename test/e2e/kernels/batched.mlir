// c[l] = a[l] @ b[l].

!A = tensor<128x64xbf16>
!B = tensor<64x128xbf16>
!Acc = tensor<128x128xf32>

tile.kernel @batched(%a: bf16[L, M, K], %b: bf16[L, K, N] column_major,
                     out %c: f32[L, M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  tile.grid (%l, %m, %n) to (%L, %M, %N) step (1, 128, 128) {
    %acc = scf.for %k = %c0 to %K step %bk iter_args(%sum = %zero) -> !Acc {
      %x = tile.load %a[%l, %m, %k] : !A
      %y = tile.load %b[%l, %k, %n] : !B
      %next = tile.dot %x, %y, %sum : !A, !B, !Acc
      scf.yield %next : !Acc
    }
    tile.store %c[%l, %m, %n], %acc : !Acc
  }
}
