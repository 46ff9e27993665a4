// c = T(f32(a @ b) * f32(scale[m])), with a @ b exact in i32.

!T  = bf16  // or f16, f32
#BM = #tile.any_of<128, 16, 32, 64, 112, 160, 192, 256>
#BN = #tile.any_of<128, 32, 48, 64, 96, 112, 160, 192, 208, 224, 256>
#BK = #tile.any_of<128, 256>

!C   = !tile.of<!T, #BM, #BN>
!S   = !tile.of<!T, #BM>
!Acc = !tile.of<i32, #BM, #BN>
!R   = !tile.of<f32, #BM, #BN>

tile.kernel @int_scaled_matmul(%a: i8[M, K], %b: i8[K, N] column_major,
                               %scale: !T[M], out %c: !T[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
    %s = tile.load %scale[%m] : !S
    %acc = tile.matmul %a[%m, *], %b[*, %n] step #BK : !Acc
    %r = arith.sitofp %acc : !Acc to !R
    %scaled = tile.scale %r by rows %s : !R, !S
    %out = tile.convert %scaled : !R to !C
    tile.store %c[%m, %n], %out : !C
  }
}
