// The tile at row m leaves out each block of k where (m + k) / 64 is a multiple of `period`.

!A = tensor<128x64xbf16>
!B = tensor<64x128xbf16>
!Acc = tensor<128x128xf32>

tile.kernel @conditional_dot(%a: bf16[M, K], %b: bf16[K, N] column_major,
                             %period: index, out %c: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  tile.grid (%m, %n) to (%M, %N) step (128, 128) {
    %acc = scf.for %k = %c0 to %K step %bk iter_args(%sum = %zero) -> !Acc {
      %diagonal = arith.addi %m, %k : index
      %block = arith.divsi %diagonal, %bk : index
      %phase = arith.remsi %block, %period : index
      %wanted = arith.cmpi ne, %phase, %c0 : index
      %next = scf.if %wanted -> !Acc {
        %x = tile.load %a[%m, %k] : !A
        %y = tile.load %b[%k, %n] : !B
        %more = tile.dot %x, %y, %sum : !A, !B, !Acc
        scf.yield %more : !Acc
      } else {
        scf.yield %sum : !Acc
      }
      scf.yield %next : !Acc
    }
    tile.store %c[%m, %n], %acc : !Acc
  }
}
