// c = a @ b, except that from `split` on, the blocks of k come from `other` and not from a.

!A = tensor<128x64xbf16>
!B = tensor<64x128xbf16>
!Acc = tensor<128x128xf32>

tile.kernel @conditional_load(%a: bf16[M, K], %b: bf16[K, N] column_major,
                              %other: bf16[M, K], %split: index, out %c: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  tile.grid (%m, %n) to (%M, %N) step (128, 128) {
    %acc = scf.for %k = %c0 to %K step %bk iter_args(%sum = %zero) -> !Acc {
      %early = arith.cmpi slt, %k, %split : index
      %x = scf.if %early -> !A {
        %first = tile.load %a[%m, %k] : !A
        scf.yield %first : !A
      } else {
        %second = tile.load %other[%m, %k] : !A
        scf.yield %second : !A
      }
      %y = tile.load %b[%k, %n] : !B
      %next = tile.dot %x, %y, %sum : !A, !B, !Acc
      scf.yield %next : !Acc
    }
    tile.store %c[%m, %n], %acc : !Acc
  }
}
