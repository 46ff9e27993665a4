// out = x + y, for the first n elements. The scalar comes before the output, and a view masks.

#BLOCK = 128 : index
!X = !tile.of<f32, #BLOCK>

tile.kernel @add_kernel_out_of_order_fn2(%x: f32[N], %y: f32[N], %n: index, out %out: f32[N]) {
  %c0 = arith.constant 0 : index
  %head = tile.view %out along 0 from %c0 size %n
  tile.grid (%i) to (%n) step (#BLOCK) {
    %p = tile.load %x[%i] : !X
    %q = tile.load %y[%i] : !X
    %sum = arith.addf %p, %q : !X
    tile.store %head[%i], %sum : !X
  }
}
