// out = x + y in the first block, and x * y in the others.

#BLOCK = 128 : index
!X = !tile.of<f32, #BLOCK>

tile.kernel @cond_op_kernel(%x: f32[N], %y: f32[N], out %out: f32[N]) {
  %c0 = arith.constant 0 : index
  tile.grid (%i) to (%N) step (#BLOCK) {
    %p = tile.load %x[%i] : !X
    %q = tile.load %y[%i] : !X
    %first = arith.cmpi eq, %i, %c0 : index
    %result = scf.if %first -> !X {
      %sum = arith.addf %p, %q : !X
      scf.yield %sum : !X
    } else {
      %product = arith.mulf %p, %q : !X
      scf.yield %product : !X
    }
    tile.store %out[%i], %result : !X
  }
}
