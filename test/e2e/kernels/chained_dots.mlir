// c = bf16(a @ b) @ v, shaped like attention: one dot's result is the next one's operand.

!A = tensor<128x64xbf16>
!B = tensor<64x128xbf16>
!Acc = tensor<128x128xf32>
!Square = tensor<64x64xbf16>
!Scores = tensor<128x64xf32>

tile.kernel @chained_dots(%a: bf16[M, 64], %b: bf16[64, N] column_major,
                          %v: bf16[N, 128], out %c: f32[M, 128]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  %none = arith.constant dense<0.0> : !Scores
  tile.grid (%m) to (%M) step (128) {
    %x = tile.load %a[%m, %c0] : !A
    %acc = scf.for %n = %c0 to %N step %bk iter_args(%sum = %zero) -> !Acc {
      %y = tile.load %b[%c0, %n] : !Square
      %scores = tile.dot %x, %y, %none : !A, !Square, !Scores
      %p = arith.truncf %scores : !Scores to !A
      %z = tile.load %v[%n, %c0] : !B
      %next = tile.dot %p, %z, %sum : !A, !B, !Acc
      scf.yield %next : !Acc
    }
    tile.store %c[%m, %c0], %acc : !Acc
  }
}
