// Calls the function that ACTIVATION names, if there is one, and then copies x to out.
// A kernel cannot be called, so each callee is a kernel's body and takes the grid's position.

#ACTIVATION = "mul2_inplace_kernel"
#MUL2 = #tile.is<#ACTIVATION, "mul2_inplace_kernel">
#ADD = #tile.is<#ACTIVATION, "add_kernel">
#BLOCK = 128 : index
!X = !tile.of<f32, #BLOCK>

func.func @mul2_inplace_kernel(%x: !tile.ref, %i: index) {
  %two = arith.constant dense<2.0> : !X
  %p = tile.load %x[%i] : !X
  %doubled = arith.mulf %p, %two : !X
  tile.store %x[%i], %doubled : !X
  return
}

func.func @add_kernel(%x: !tile.ref, %y: !tile.ref, %out: !tile.ref, %i: index) {
  %p = tile.load %x[%i] : !X
  %q = tile.load %y[%i] : !X
  %sum = arith.addf %p, %q : !X
  tile.store %out[%i], %sum : !X
  return
}

tile.kernel @indirection_kernel(%x: f32[N], out %out: f32[N]) {
  %mul2 = arith.constant #MUL2
  %add = arith.constant #ADD
  tile.grid (%i) to (%N) step (#BLOCK) {
    scf.if %mul2 {
      func.call @mul2_inplace_kernel(%x, %i) : (!tile.ref, index) -> ()
    }
    scf.if %add {
      func.call @add_kernel(%x, %x, %out, %i) : (!tile.ref, !tile.ref, !tile.ref, index) -> ()
    }
    %p = tile.load %x[%i] : !X
    tile.store %out[%i], %p : !X
  }
}
