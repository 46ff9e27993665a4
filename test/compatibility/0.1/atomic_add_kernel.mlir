// out += x + y, for the first n elements.

#BLOCK = 128 : index
!X = !tile.of<f32, #BLOCK>
!I = !tile.of<index, #BLOCK>

tile.kernel @atomic_add_kernel(%x: f32[N], %y: f32[N], %out: f32[N], %n: index) {
  %range = tile.iota : !I
  %limit = tile.broadcast %n : index to !I
  tile.grid (%i) to (%n) step (#BLOCK) {
    %start = tile.broadcast %i : index to !I
    %offsets = arith.addi %start, %range : !I
    %mask = arith.cmpi slt, %offsets, %limit : !I
    %p = tile.load %x[%i] : !X
    %q = tile.load %y[%i] : !X
    %sum = arith.addf %p, %q : !X
    tile.atomic add %out[%offsets], %sum if %mask : !X at !I
  }
}
