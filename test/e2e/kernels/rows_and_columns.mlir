// c[i, j] = (a @ b)[i, j] * v[i mod 128] + v[j mod 128], from one load of v.

!A = tensor<128x64xbf16>
!B = tensor<64x128xbf16>
!Acc = tensor<128x128xf32>

tile.kernel @rows_and_columns(%a: bf16[M, K], %b: bf16[K, N] column_major,
                              %v: f32[128], out %c: f32[M, N]) {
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
    %both = tile.load %v[%c0] : tensor<128xf32>
    %scaled = tile.scale %acc by rows %both : !Acc, tensor<128xf32>
    %r = tile.rowvec add %scaled, %both : !Acc, tensor<128xf32>
    tile.store %c[%m, %n], %r : !Acc
  }
}
