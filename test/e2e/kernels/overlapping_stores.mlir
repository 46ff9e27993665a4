// Each tile of c is a @ b, and then the 32x32 patch at (48, 16) within it is set to 0.5.

!A = tensor<128x64xbf16>
!B = tensor<64x128xbf16>
!Acc = tensor<128x128xf32>

tile.kernel @overlapping_stores(%a: bf16[M, K], %b: bf16[K, N] column_major,
                                out %c: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  %c16 = arith.constant 16 : index
  %c48 = arith.constant 48 : index
  %patch = arith.constant dense<0.5> : tensor<32x32xf32>
  %c_tma = tile.descriptor %c : !Acc
  tile.grid (%m, %n) to (%M, %N) step (128, 128) {
    %acc = scf.for %k = %c0 to %K step %bk iter_args(%sum = %zero) -> !Acc {
      %x = tile.load %a[%m, %k] : !A
      %y = tile.load %b[%k, %n] : !B
      %next = tile.dot %x, %y, %sum : !A, !B, !Acc
      scf.yield %next : !Acc
    }
    tile.store %c_tma[%m, %n], %acc : !Acc
    %i = arith.addi %m, %c48 : index
    %j = arith.addi %n, %c16 : index
    tile.store %c[%i, %j], %patch : tensor<32x32xf32>
  }
}
