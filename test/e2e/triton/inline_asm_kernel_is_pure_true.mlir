// out = the high word of (y:x) << (s mod 32), for one block. The PTX is pure.

!X = tensor<128xi32>

tile.kernel @inline_asm_kernel_is_pure_true(%x: i32[128], %y: i32[128], out %out: i32[128],
                                            %s: i32) {
  %c0 = arith.constant 0 : index
  %low = tile.load %x[%c0] : !X
  %high = tile.load %y[%c0] : !X
  %shifts = tile.broadcast %s : i32 to !X
  %shifted = tile.ptx pure ["shf.l.wrap.b32 $0, $1, $2, $3;"] (%low, %high, %shifts)
      : (!X, !X, !X) -> !X
  tile.store %out[%c0], %shifted : !X
}
