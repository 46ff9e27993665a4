// c = a @ b, exact in i32.

#BM = #tile.any_of<128, 16, 32, 64, 112, 160, 192, 256>
#BN = #tile.any_of<128, 32, 48, 64, 96, 112, 160, 192, 208, 224, 256>
#BK = #tile.any_of<128, 256>

!A = !tile.of<i8, #BM, #BK>
!B = !tile.of<i8, #BK, #BN>
!C = !tile.of<i32, #BM, #BN>

tile.kernel @int_matmul(%a: i8[M, K], %b: i8[K, N] column_major, out %c: i32[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant #BK
  %zero = arith.constant dense<0> : !C
  tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
    %a0 = tile.block_ptr %a[%m, %c0] : !A
    %b0 = tile.block_ptr %b[%c0, %n] : !B
    %acc, %a_end, %b_end = scf.for %k = %c0 to %K step %bk
        iter_args(%sum = %zero, %pa = %a0, %pb = %b0)
        -> (!C, !tile.ptr<!A>, !tile.ptr<!B>) {
      %x = tile.load %pa : !A
      %y = tile.load %pb : !B
      %next = tile.dot %x, %y, %sum : !A, !B, !C
      %qa = tile.advance %pa by [%c0, %bk] : !A
      %qb = tile.advance %pb by [%bk, %c0] : !B
      scf.yield %next, %qa, %qb : !C, !tile.ptr<!A>, !tile.ptr<!B>
    }
    %pc = tile.block_ptr %c[%m, %n] : !C
    tile.store %pc, %acc : !C
  }
}
