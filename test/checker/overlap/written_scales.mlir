// A scale that was fetched a trip ahead would belong to another grid point.
!X = tensor<128x64xf16>
!W = tensor<64x64xf16>
!A = tensor<128x64xf32>
tile.kernel @k(%a: f16[M, 64], %b: f16[64, 64], out %s: f32[M], out %c: f32[M, 64]) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %one = arith.constant dense<1.0> : tensor<128xf32>
  %z = arith.constant dense<0.0> : !A
  tile.grid (%m) to (%M) step (128) {
    tile.store %s[%m], %one : tensor<128xf32>
    %end = arith.addi %m, %c128 : index
    %all = scf.for %k = %m to %end step %c64 iter_args(%sum = %z) -> !A {
      %x = tile.load %a[%m, %c0] : !X
      %w = tile.load %b[%c0, %c0] : !W
      %f = tile.load_scalar %s[%k] : f32
      %p = tile.dot %x, %w, %z : !X, !W, !A
      %q = tile.scale %p by %f : !A, f32
      %n = arith.addf %q, %sum : !A
      scf.yield %n : !A
    }
    tile.store %c[%m, %c0], %all : !A
  }
}
