// c = a @ b for M and N up to 128, in a kernel with no grid.

!A = tensor<128x64xbf16>
!B = tensor<64x128xbf16>
!Acc = tensor<128x128xf32>

tile.kernel @no_grid_dot(%a: bf16[M, K], %b: bf16[K, N] column_major,
                         out %c: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  %acc = scf.for %k = %c0 to %K step %bk iter_args(%sum = %zero) -> !Acc {
    %x = tile.load %a[%c0, %k] : !A
    %y = tile.load %b[%k, %c0] : !B
    %next = tile.dot %x, %y, %sum : !A, !B, !Acc
    scf.yield %next : !Acc
  }
  tile.store %c[%c0, %c0], %acc : !Acc
}
