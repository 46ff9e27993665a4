// rstd[m] = rsqrt(scale * (the sum of row m of x) + eps), in f32.

!T     = f32   // or bf16, f16
#RSQRT = true  // false stops at scale * sum + eps
#BM    = 16 : index
#BP    = 32 : index

!X    = !tile.of<!T, #BM, #BP>
!Wide = !tile.of<f32, #BM, #BP>
!Rows = !tile.of<f32, #BM>

tile.kernel @rms_final_reduce(%x: !T[M, P], %scale: f32, %eps: f32, out %rstd: f32[M]) {
  %c0 = arith.constant 0 : index
  %bp = arith.constant #BP
  %rsqrt = arith.constant #RSQRT
  %zero = arith.constant dense<0.0> : !Wide
  tile.grid (%m) to (%M) step (#BM) {
    %parts = scf.for %p = %c0 to %P step %bp iter_args(%sum = %zero) -> !Wide {
      %part = tile.load %x[%m, %p] : !X
      %wide = tile.convert %part : !X to !Wide
      %next = arith.addf %sum, %wide : !Wide
      scf.yield %next : !Wide
    }
    %sums = tile.reduce sum %parts by rows : !Wide to !Rows
    %mean = tile.scale %sums by %scale : !Rows, f32
    %floor = tile.broadcast %eps : f32 to !Rows
    %variance = arith.addf %mean, %floor : !Rows
    %root = math.rsqrt %variance : !Rows
    %out = arith.select %rsqrt, %root, %variance : !Rows
    tile.store %rstd[%m], %out : !Rows
  }
}
