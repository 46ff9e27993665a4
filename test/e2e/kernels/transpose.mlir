// y = transpose(x).

!X = tensor<32x64xf16>
!Y = tensor<64x32xf16>

tile.kernel @transpose(%x: f16[M, N], out %y: f16[N, M]) {
  %x_tma = tile.descriptor %x : !X
  %y_tma = tile.descriptor %y : !Y
  tile.grid (%m, %n) to (%M, %N) step (32, 64) {
    %p = tile.load %x_tma[%m, %n] : !X
    %q = tile.transpose %p : !X to !Y
    tile.store %y_tma[%n, %m], %q : !Y
  }
}
