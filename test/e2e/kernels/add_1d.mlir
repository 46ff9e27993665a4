// z = x + y.

#BN = 1024 : index
!X = !tile.of<f32, #BN>

tile.kernel @add_1d(%x: f32[N], %y: f32[N], out %z: f32[N]) {
  %x_tma = tile.descriptor %x : !X
  %y_tma = tile.descriptor %y : !X
  %z_tma = tile.descriptor %z : !X
  tile.grid (%n) to (%N) step (#BN) {
    %p = tile.load %x_tma[%n] : !X
    %q = tile.load %y_tma[%n] : !X
    %sum = arith.addf %p, %q : !X
    tile.store %z_tma[%n], %sum : !X
  }
}
