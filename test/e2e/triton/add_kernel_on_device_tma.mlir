// out = x + y, in the first m rows and n columns. A descriptor of a view is made on the device;
// the compiler writes it to the launch's workspace and fences it.

#HAS_UNUSED = false
!T = f32
#BM = 32 : index
#BN = 64 : index
!X = !tile.of<!T, #BM, #BN>

func.func @corner(%whole: !tile.ref, %m: index, %n: index) -> !tile.ref {
  %c0 = arith.constant 0 : index
  %rows = tile.view %whole along 0 from %c0 size %m
  %corner = tile.view %rows along 1 from %c0 size %n
  return %corner : !tile.ref
}

tile.kernel @add_kernel_on_device_tma(%x: !T[M, N], %y: !T[M, N], out %out: !T[M, N],
                                      %m: index, %n: index, %unused: i8[M] if #HAS_UNUSED) {
  %x_part = func.call @corner(%x, %m, %n) : (!tile.ref, index, index) -> !tile.ref
  %y_part = func.call @corner(%y, %m, %n) : (!tile.ref, index, index) -> !tile.ref
  %out_part = func.call @corner(%out, %m, %n) : (!tile.ref, index, index) -> !tile.ref
  %x_tma = tile.descriptor %x_part : !X
  %y_tma = tile.descriptor %y_part : !X
  %out_tma = tile.descriptor %out_part : !X
  tile.grid (%i, %j) to (%m, %n) step (#BM, #BN) {
    %p = tile.load %x_tma[%i, %j] : !X
    %q = tile.load %y_tma[%i, %j] : !X
    %sum = arith.addf %p, %q : !X
    tile.store %out_tma[%i, %j], %sum : !X
  }
}
