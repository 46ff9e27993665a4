// The reduction has to come before the second dot, or the sum is held twice.
!X = tensor<128x64xf16>
!W = tensor<64x256xf16>
!A = tensor<128x256xf32>
!V = tensor<128xf32>
tile.kernel @k(%a: f16[M, K], %b: f16[K, 256], out %s: f32[M], out %c: f32[M, 256]) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %z = arith.constant dense<0.0> : !A
  %zv = arith.constant dense<0.0> : !V
  tile.grid (%m) to (%M) step (128) {
    %all:2 = scf.for %k = %c0 to %K step %c64 iter_args(%sum = %z, %t = %zv) -> (!A, !V) {
      %x = tile.load %a[%m, %k] : !X
      %w = tile.load %b[%k, %c0] : !W
      %p = tile.dot %x, %w, %sum : !X, !W, !A
      %r = tile.reduce sum %p by rows : !A to !V
      %n = tile.dot %x, %w, %p : !X, !W, !A
      %u = arith.addf %t, %r : !V
      scf.yield %n, %u : !A, !V
    }
    tile.store %c[%m, %c0], %all#0 : !A
    tile.store %s[%m], %all#1 : !V
  }
}
