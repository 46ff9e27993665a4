// out = x + y. A constexpr is an argument that the launch leaves out, which moves those after it.
// Parameters are not arguments here, so a dropped argument stands before `out` instead.

#KEEP = false
#BLOCK = #tile.any_of<128, 64, 1024, 4096>
!X = !tile.of<f32, #BLOCK>

tile.kernel @add_kernel_autotuned_weird_param_order(
    %x: f32[N], %y: f32[N], %dropped: index if #KEEP, out %out: f32[N]) {
  tile.grid (%i) to (%N) step (#BLOCK) {
    %p = tile.load %x[%i] : !X
    %q = tile.load %y[%i] : !X
    %sum = arith.addf %p, %q : !X
    tile.store %out[%i], %sum : !X
  }
}
