// out = 2 ^ cos(x), by PTX whose comments hold quotes.

#BLOCK = 128 : index
!X = !tile.of<f32, #BLOCK>

tile.kernel @kernel_inline_asm_single_quotes(%x: f32[N], out %out: f32[N]) {
  tile.grid (%i) to (%N) step (#BLOCK) {
    %p = tile.load %x[%i] : !X
    %result = tile.ptx pure [
      "// ''' and \"\"\" open nothing, and nor does a lone \".",
      "cos.approx.f32 $0, $1; // 'cos' takes radians.",
      "ex2.approx.f32 $0, $0; // It's the last line, and ends in a comment."
    ] (%p) : (!X) -> !X
    tile.store %out[%i], %result : !X
  }
}
