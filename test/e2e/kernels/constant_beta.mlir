// kernels/gemm.mlir with alpha = 1 and beta = 0 as constants.

!A = tensor<128x64xbf16>
!B = tensor<64x128xbf16>
!Acc = tensor<128x128xf32>

tile.kernel @constant_beta(%a: bf16[M, K], %b: bf16[K, N] column_major,
                           %c: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  %beta = arith.constant 0.0 : f32
  %f0 = arith.constant 0.0 : f32
  %reads_c = arith.cmpf une, %beta, %f0 : f32
  tile.grid (%m, %n) to (%M, %N) step (128, 128) {
    %acc = scf.for %k = %c0 to %K step %bk iter_args(%sum = %zero) -> !Acc {
      %x = tile.load %a[%m, %k] : !A
      %y = tile.load %b[%k, %n] : !B
      %next = tile.dot %x, %y, %sum : !A, !B, !Acc
      scf.yield %next : !Acc
    }
    %r = scf.if %reads_c -> !Acc {
      %old = tile.load %c[%m, %n] : !Acc
      %kept = tile.scale %old by %beta : !Acc, f32
      %both = arith.addf %acc, %kept : !Acc
      scf.yield %both : !Acc
    } else {
      scf.yield %acc : !Acc
    }
    tile.store %c[%m, %n], %r : !Acc
  }
}
