// c = bf16(a) @ b, with a in int8.

!A = tensor<128x64xbf16>
!B = tensor<64x128xbf16>
!Acc = tensor<128x128xf32>
!Narrow = tensor<128x64xi8>

tile.kernel @widened(%a: i8[M, K], %b: bf16[K, N] column_major,
                     out %c: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  tile.grid (%m, %n) to (%M, %N) step (128, 128) {
    %acc = scf.for %k = %c0 to %K step %bk iter_args(%sum = %zero) -> !Acc {
      %narrow = tile.load %a[%m, %k] : !Narrow
      %x = arith.sitofp %narrow : !Narrow to !A
      %y = tile.load %b[%k, %n] : !B
      %next = tile.dot %x, %y, %sum : !A, !B, !Acc
      scf.yield %next : !Acc
    }
    tile.store %c[%m, %n], %acc : !Acc
  }
}
