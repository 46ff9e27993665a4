// out[i + nx * j] = x[i + nx * j] + x[j + ny * i], for i < nx and j < ny.

#BLOCK_X = #tile.any_of<32, 16>
#BLOCK_Y = #tile.any_of<64, 16>
!Is   = !tile.of<index, #BLOCK_X>
!Js   = !tile.of<index, #BLOCK_Y>
!IsOk = !tile.of<i1, #BLOCK_X>
!JsOk = !tile.of<i1, #BLOCK_Y>
!I    = !tile.of<index, #BLOCK_X, #BLOCK_Y>
!Mask = !tile.of<i1, #BLOCK_X, #BLOCK_Y>
!X    = !tile.of<f32, #BLOCK_X, #BLOCK_Y>

tile.kernel @add_kernel_2d_autotuned(%x: f32[N], out %out: f32[N], %nx: index, %ny: index) {
  %i_range = tile.iota : !Is
  %j_range = tile.iota : !Js
  %i_limit = tile.broadcast %nx : index to !Is
  %j_limit = tile.broadcast %ny : index to !Js
  %nxs = tile.broadcast %nx : index to !I
  %nys = tile.broadcast %ny : index to !I
  tile.grid (%i0, %j0) to (%nx, %ny) step (#BLOCK_X, #BLOCK_Y) {
    %i_start = tile.broadcast %i0 : index to !Is
    %j_start = tile.broadcast %j0 : index to !Js
    %is = arith.addi %i_start, %i_range : !Is
    %js = arith.addi %j_start, %j_range : !Js

    %is_ok = arith.cmpi slt, %is, %i_limit : !Is
    %js_ok = arith.cmpi slt, %js, %j_limit : !Js
    %i_mask = tile.broadcast %is_ok by rows : !IsOk to !Mask
    %j_mask = tile.broadcast %js_ok by columns : !JsOk to !Mask
    %mask = arith.andi %i_mask, %j_mask : !Mask

    %i = tile.broadcast %is by rows : !Is to !I
    %j = tile.broadcast %js by columns : !Js to !I
    %nx_j = arith.muli %nxs, %j : !I
    %ny_i = arith.muli %nys, %i : !I
    %straight = arith.addi %i, %nx_j : !I
    %crossed = arith.addi %j, %ny_i : !I

    %p = tile.gather %x[%straight] if %mask : !X at !I
    %q = tile.gather %x[%crossed] if %mask : !X at !I
    %sum = arith.addf %p, %q : !X
    tile.scatter %out[%straight], %sum if %mask : !X at !I
  }
}
