// z = x + y.

!T  = f32  // or f16, bf16
#BN = #tile.index<4096 floordiv bytes(!T)>

!X = !tile.of<!T, #BN>

tile.kernel @add(%x: !T[N], %y: !T[N], out %z: !T[N]) {
  tile.grid (%n) to (%N) step (#BN) {
    %a = tile.load %x[%n] : !X
    %b = tile.load %y[%n] : !X
    %sum = arith.addf %a, %b : !X
    tile.store %z[%n], %sum : !X
  }
}
