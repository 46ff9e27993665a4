// c[i, j + to] = the sum over k of a[i + row, k + column] * b[k, j].

!A = tensor<128x64xbf16>
!B = tensor<64x128xbf16>
!Acc = tensor<128x128xf32>

tile.kernel @shifted_dot(%a: bf16[M, K], %b: bf16[K, N] column_major,
                         %row: index, %column: index, %to: index, %c: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  tile.grid (%m, %n) to (%M, %N) step (128, 128) {
    %i = arith.addi %m, %row : index
    %acc = scf.for %k = %c0 to %K step %bk iter_args(%sum = %zero) -> !Acc {
      %from = arith.addi %k, %column : index
      %x = tile.load %a[%i, %from] : !A
      %y = tile.load %b[%k, %n] : !B
      %next = tile.dot %x, %y, %sum : !A, !B, !Acc
      scf.yield %next : !Acc
    }
    %j = arith.addi %n, %to : index
    tile.store %c[%m, %j], %acc : !Acc
  }
}
