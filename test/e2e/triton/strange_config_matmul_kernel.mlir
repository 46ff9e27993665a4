// c = a @ b, in the first rows[0] rows. Zero stands for 4096 if BM is over 32; otherwise the
// kernel returns early.
//
// The dot computes the transposed tile, so BM counts its columns.

#BM = 128 : index
#BN = 64 : index
#BK = #tile.any_of<32, 16>
!A   = !tile.of<f16, #BM, #BK>
!B   = !tile.of<f16, #BK, #BN>
!C   = !tile.of<f16, #BM, #BN>
!At  = !tile.of<f16, #BK, #BM>
!Bt  = !tile.of<f16, #BN, #BK>
!Ct  = !tile.of<f16, #BN, #BM>
!Acc = !tile.of<f32, #BN, #BM>

tile.kernel @strange_config_matmul_kernel(%a: f16[M, K], %b: f16[K, N], out %c: f16[M, N],
                                          %rows: index[1]) {
  %c0 = arith.constant 0 : index
  %c32 = arith.constant 32 : index
  %c4096 = arith.constant 4096 : index
  %bm = arith.constant #BM
  %bk = arith.constant #BK
  %zero = arith.constant dense<0.0> : !Acc
  %tall = arith.cmpi sgt, %bm, %c32 : index
  tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
    %loaded = tile.load_scalar %rows[%c0] : index
    %given = arith.cmpi ne, %loaded, %c0 : index
    %goes_on = arith.ori %given, %tall : i1
    scf.if %goes_on {
      %acc = scf.for %k = %c0 to %K step %bk iter_args(%sum = %zero) -> !Acc {
        %p = tile.load %a[%m, %k] : !A
        %q = tile.load %b[%k, %n] : !B
        %pt = tile.transpose %p : !A to !At
        %qt = tile.transpose %q : !B to !Bt
        %next = tile.dot %qt, %pt, %sum : !Bt, !At, !Acc
        scf.yield %next : !Acc
      }
      %narrow = arith.truncf %acc : !Acc to !Ct
      %result = tile.transpose %narrow : !Ct to !C
      %height = arith.select %given, %loaded, %c4096 : index
      %top = tile.view %c along 0 from %c0 size %height
      tile.store %top[%m, %n], %result : !C
    }
  }
}
