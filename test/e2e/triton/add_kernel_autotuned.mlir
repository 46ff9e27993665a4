// out = x + y. The descriptors fetch tiles ahead, which gives `schedule.stages` a ring to size.

#BLOCK = #tile.any_of<128, 64, 1024, 4096>
!X = !tile.of<f32, #BLOCK>

tile.kernel @add_kernel_autotuned(%x: f32[N], %y: f32[N], out %out: f32[N]) {
  %x_tma = tile.descriptor %x : !X
  %y_tma = tile.descriptor %y : !X
  tile.grid (%i) to (%N) step (#BLOCK) {
    %p = tile.load %x_tma[%i] : !X
    %q = tile.load %y_tma[%i] : !X
    %sum = arith.addf %p, %q : !X
    tile.store %out[%i], %sum : !X
  }
}
