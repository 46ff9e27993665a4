// out = x where x >= 0, and 0 elsewhere, by a function that returns a tile.

#BLOCK = 128 : index
!X = !tile.of<f32, #BLOCK>
!Mask = !tile.of<i1, #BLOCK>

func.func @zero_negs(%p: !X) -> !X {
  %zero = arith.constant dense<0.0> : !X
  %keep = arith.cmpf oge, %p, %zero : !X
  %result = arith.select %keep, %p, %zero : !Mask, !X
  return %result : !X
}

tile.kernel @call_zero_negs(%x: f32[N], out %out: f32[N]) {
  tile.grid (%i) to (%N) step (#BLOCK) {
    %p = tile.load %x[%i] : !X
    %result = func.call @zero_negs(%p) : (!X) -> !X
    tile.store %out[%i], %result : !X
  }
}
