// out = x - y. The tensors' own edges are the mask.

#BLOCK = 128 : index
!X = !tile.of<f32, #BLOCK>

tile.kernel @sub_kernel(%x: f32[N], %y: f32[N], out %out: f32[N]) {
  tile.grid (%i) to (%N) step (#BLOCK) {
    %p = tile.load %x[%i] : !X
    %q = tile.load %y[%i] : !X
    %difference = arith.subf %p, %q : !X
    tile.store %out[%i], %difference : !X
  }
}
