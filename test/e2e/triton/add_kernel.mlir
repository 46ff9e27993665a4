// out = x + y, for the first n elements. Offsets and the mask are spelled out, as in Triton.

#BLOCK = 128 : index
!X = !tile.of<f32, #BLOCK>
!I = !tile.of<index, #BLOCK>

tile.kernel @add_kernel(%x: f32[N], %y: f32[N], out %out: f32[N], %n: index) {
  %range = tile.iota : !I
  %limit = tile.broadcast %n : index to !I
  tile.grid (%i) to (%n) step (#BLOCK) {
    %start = tile.broadcast %i : index to !I
    %offsets = arith.addi %start, %range : !I
    %mask = arith.cmpi slt, %offsets, %limit : !I
    %p = tile.gather %x[%offsets] if %mask : !X at !I
    %q = tile.gather %y[%offsets] if %mask : !X at !I
    %sum = arith.addf %p, %q : !X
    tile.scatter %out[%offsets], %sum if %mask : !X at !I
  }
}
