// The carried product is stored before the next one is made, in the same registers.
!X = tensor<128x64xf16>
!W = tensor<64x128xf16>
!A = tensor<128x128xf32>
tile.kernel @k(%a: f16[M, K], %b: f16[K, N], out %c: f32[M, N], out %d: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %st = arith.constant 64 : index
  %z = arith.constant dense<0.0> : !A
  tile.grid (%m, %n) to (%M, %N) step (128, 128) {
    %all = scf.for %k = %c0 to %K step %st iter_args(%sum = %z) -> !A {
      %x = tile.load %a[%m, %k] : !X
      %y = tile.load %b[%k, %n] : !W
      tile.store %d[%m, %n], %sum : !A
      %next = tile.dot %x, %y, %z : !X, !W, !A
      scf.yield %next : !A
    }
    tile.store %c[%m, %n], %all : !A
  }
}
