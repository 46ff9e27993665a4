// c = a @ b, wrapped to int8.

!X = tensor<128x64xi8>
!Y = tensor<64x128xi8>
!C = tensor<128x128xi8>
!Sum = tensor<128x128xi32>

tile.kernel @int8_output(%a: i8[M, K], %b: i8[K, N] column_major, out %c: i8[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant 64 : index
  %none = arith.constant dense<0> : !Sum
  %c_tma = tile.descriptor %c : !C
  tile.grid (%m, %n) to (%M, %N) step (128, 128) {
    %acc = scf.for %k = %c0 to %K step %bk iter_args(%sum = %none) -> !Sum {
      %x = tile.load %a[%m, %k] : !X
      %y = tile.load %b[%k, %n] : !Y
      %next = tile.dot %x, %y, %sum : !X, !Y, !Sum
      scf.yield %next : !Sum
    }
    %out = arith.trunci %acc : !Sum to !C
    tile.store %c_tma[%m, %n], %out : !C
  }
}
