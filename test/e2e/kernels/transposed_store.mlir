// c = a @ b, and t = bf16(transpose(c)).

!A = tensor<128x64xbf16>
!B = tensor<64x128xbf16>
!Acc = tensor<128x128xf32>
!T = tensor<128x128xbf16>

tile.kernel @transposed_store(%a: bf16[M, K], %b: bf16[K, N] column_major,
                              out %c: f32[M, N], out %t: bf16[N, M]) {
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
    tile.store %c[%m, %n], %acc : !Acc
    %narrow = arith.truncf %acc : !Acc to !T
    %turned = tile.transpose %narrow : !T to !T
    tile.store %t[%n, %m], %turned : !T
  }
}
