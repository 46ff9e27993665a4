// out = (x + y) * s.

#BLOCK = 128 : index
!X = !tile.of<f32, #BLOCK>

tile.kernel @add_kernel_with_scaling(%x: f32[N], %y: f32[N], out %out: f32[N], %s: f32) {
  tile.grid (%i) to (%N) step (#BLOCK) {
    %p = tile.load %x[%i] : !X
    %q = tile.load %y[%i] : !X
    %sum = arith.addf %p, %q : !X
    %scaled = tile.scale %sum by %s : !X, f32
    tile.store %out[%i], %scaled : !X
  }
}
