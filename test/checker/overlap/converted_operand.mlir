// A rotation would need a second buffer for the converted keys.
!Q = tensor<128x384xf16>
!K = tensor<384x64xf16>
!S = tensor<128x64xf32>
!P = tensor<128x64xf16>
!V = tensor<64x64xf16>
tile.kernel @k(%a: f16[M, 384], %k: f8E4M3FN[384, N], %v: f16[N, 64], out %c: f32[M, 64]) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %z = arith.constant dense<0.0> : !S
  tile.grid (%m) to (%M) step (128) {
    %q0 = tile.load %a[%m, %c0] : !Q
    %all = scf.for %n = %c0 to %N step %c64 iter_args(%sum = %z) -> !S {
      %k8 = tile.load %k[%c0, %n] : tensor<384x64xf8E4M3FN>
      %keys = tile.convert %k8 : tensor<384x64xf8E4M3FN> to !K
      %s = tile.dot %q0, %keys, %z : !Q, !K, !S
      %p = tile.convert %s : !S to !P
      %w = tile.load %v[%n, %c0] : !V
      %next = tile.dot %p, %w, %sum : !P, !V, !S
      scf.yield %next : !S
    }
    tile.store %c[%m, %c0], %all : !S
  }
}
