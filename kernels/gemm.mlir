// c = T(alpha * (a @ b) + beta * c), summed in f32 and rounded once.
// c is not read when beta is zero, so it may hold anything then.

!T  = bf16  // or f16
#BM = 128 : index
#BN = 256 : index
#BK = 64 : index

!A   = !tile.of<!T, #BM, #BK>
!B   = !tile.of<!T, #BK, #BN>
!C   = !tile.of<!T, #BM, #BN>
!Acc = !tile.of<f32, #BM, #BN>

tile.kernel @gemm(%a: !T[M, K], %b: !T[K, N] column_major, %c: !T[M, N],
                  %alpha: f32, %beta: f32) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant #BK
  %f0 = arith.constant 0.0 : f32
  %zero = arith.constant dense<0.0> : !Acc
  %da = tile.descriptor %a : !A
  %db = tile.descriptor %b : !B
  %dc = tile.descriptor %c : !C
  %reads_c = arith.cmpf une, %beta, %f0 : f32
  tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
    %acc = scf.for %k = %c0 to %K step %bk iter_args(%sum = %zero) -> !Acc {
      %x = tile.load %da[%m, %k] : !A
      %y = tile.load %db[%k, %n] : !B
      %next = tile.dot %x, %y, %sum : !A, !B, !Acc
      scf.yield %next : !Acc
    }
    %alphas = tile.broadcast %alpha : f32 to !Acc
    %r = scf.if %reads_c -> !Acc {
      %old = tile.load %dc[%m, %n] : !C
      %wide = arith.extf %old : !C to !Acc
      %kept = tile.scale %wide by %beta : !Acc, f32
      %both = math.fma %acc, %alphas, %kept : !Acc
      scf.yield %both : !Acc
    } else {
      %product = arith.mulf %acc, %alphas : !Acc
      scf.yield %product : !Acc
    }
    %out = arith.truncf %r : !Acc to !C
    tile.store %dc[%m, %n], %out : !C
  }
}
