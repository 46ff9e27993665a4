// out = x + y if ARGS_PASSED is "two", and otherwise x.

#ARGS_PASSED = "two"
#TWO = #tile.is<#ARGS_PASSED, "two">
#BLOCK = 128 : index
!X = !tile.of<f32, #BLOCK>

tile.kernel @add_kernel_with_optional_param(%x: f32[N], %y: f32[N], out %out: f32[N]) {
  %two = arith.constant #TWO
  tile.grid (%i) to (%N) step (#BLOCK) {
    %p = tile.load %x[%i] : !X
    %result = scf.if %two -> !X {
      %q = tile.load %y[%i] : !X
      %sum = arith.addf %p, %q : !X
      scf.yield %sum : !X
    } else {
      scf.yield %p : !X
    }
    tile.store %out[%i], %result : !X
  }
}
