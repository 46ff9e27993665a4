// out = 2 ^ cos(x), by several lines of PTX.

#BLOCK = 128 : index
!X = !tile.of<f32, #BLOCK>

tile.kernel @kernel_inline_asm_double_quotes(%x: f32[N], out %out: f32[N]) {
  tile.grid (%i) to (%N) step (#BLOCK) {
    %p = tile.load %x[%i] : !X
    %result = tile.ptx pure [
      ".reg .f32 cosine;",
      "cos.approx.f32 cosine, $1;",
      "ex2.approx.f32 $0, cosine;"
    ] (%p) : (!X) -> !X
    tile.store %out[%i], %result : !X
  }
}
