// out = 2 * x. Nothing is promoted unasked, so the literal is converted to x's type.

!T = f32
#BLOCK = 128 : index
!X = !tile.of<!T, #BLOCK>

tile.kernel @mul2_kernel(%x: !T[N], out %out: !T[N]) {
  %literal = arith.constant 2 : i32
  %two = arith.sitofp %literal : i32 to !T
  tile.grid (%i) to (%N) step (#BLOCK) {
    %p = tile.load %x[%i] : !X
    %doubled = tile.scale %p by %two : !X, !T
    tile.store %out[%i], %doubled : !X
  }
}
