// The tile at row m sums over k < m only, so the first row of tiles runs no trips.

!A = tensor<128x64xbf16>
!B = tensor<64x128xbf16>
!Acc = tensor<128x128xf32>

tile.kernel @triangular(%a: bf16[M, K], %b: bf16[K, N] column_major,
                        out %c: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  tile.grid (%m, %n) to (%M, %N) step (128, 128) {
    %end = arith.minsi %m, %K : index
    %acc = scf.for %k = %c0 to %end step %bk iter_args(%sum = %zero) -> !Acc {
      %x = tile.load %a[%m, %k] : !A
      %y = tile.load %b[%k, %n] : !B
      %next = tile.dot %x, %y, %sum : !A, !B, !Acc
      scf.yield %next : !Acc
    }
    tile.store %c[%m, %n], %acc : !Acc
  }
}
