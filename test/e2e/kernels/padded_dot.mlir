// c = a @ b, where a reads as 2 and b as 3 past their edges.

!A = tensor<128x64xbf16>
!B = tensor<64x128xbf16>
!Acc = tensor<128x128xf32>

tile.kernel @padded_dot(%a: bf16[M, K], %b: bf16[K, N] column_major,
                        out %c: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  %two = arith.constant 2.0 : bf16
  %three = arith.constant 3.0 : bf16
  tile.grid (%m, %n) to (%M, %N) step (128, 128) {
    %acc = scf.for %k = %c0 to %K step %bk iter_args(%sum = %zero) -> !Acc {
      %x = tile.load %a[%m, %k] pad %two : !A
      %y = tile.load %b[%k, %n] pad %three : !B
      %next = tile.dot %x, %y, %sum : !A, !B, !Acc
      scf.yield %next : !Acc
    }
    tile.store %c[%m, %n], %acc : !Acc
  }
}
