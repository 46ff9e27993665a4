// out[i * stride] = x[i * stride] + y[i], for i < n. Unless ARGS_PASSED is "two", there is no y.

#ARGS_PASSED = "two"
#TWO = #tile.is<#ARGS_PASSED, "two">
#BLOCK = 128 : index
!X = !tile.of<f32, #BLOCK>
!I = !tile.of<index, #BLOCK>

tile.kernel @add_kernel_with_none_param_and_equal_to_1_arg(
    %x: f32[N], %y: f32[N] if #TWO, out %out: f32[N], %n: index, %stride: index) {
  %two = arith.constant #TWO
  %range = tile.iota : !I
  %limit = tile.broadcast %n : index to !I
  %strides = tile.broadcast %stride : index to !I
  tile.grid (%i) to (%n) step (#BLOCK) {
    %start = tile.broadcast %i : index to !I
    %offsets = arith.addi %start, %range : !I
    %mask = arith.cmpi slt, %offsets, %limit : !I
    %spread = arith.muli %offsets, %strides : !I
    %p = tile.gather %x[%spread] if %mask : !X at !I
    %result = scf.if %two -> !X {
      %q = tile.load %y[%i] : !X
      %sum = arith.addf %p, %q : !X
      scf.yield %sum : !X
    } else {
      scf.yield %p : !X
    }
    tile.scatter %out[%spread], %result if %mask : !X at !I
  }
}
