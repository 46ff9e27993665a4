// c = OUT(alpha * (a @ b) + beta * c), summed in f32 and rounded once.
// c is not read when beta is zero, so it may hold anything then.

!T    = bf16   // or f16, f8E4M3FN, f8E5M2, f32
!OUT  = !tile.if<#tile.is<!T, f8E4M3FN, f8E5M2>, bf16, !T>
#FAST = false  // true leaves fp8 sums in the tensor cores
#TF32 = false  // true rounds f32 operands to TF32
#BM   = #tile.any_of<128, 16, 32, 48, 64, 72, 80, 88, 96, 104, 112, 120, 136, 144, 160, 176,
                     192, 208, 256>
#BN   = #tile.any_of<128, 32, 48, 64, 96, 112, 160, 176, 192, 208, 224, 256>
// Each fp8 dot is summed with 13 bits, so only FAST lets it be deeper.
#Fp8  = #tile.is<!T, f8E4M3FN, f8E5M2>
#Deep = #tile.index<256 - 128 * #Fp8 * (1 - #FAST)>
#BK   = #tile.any_of<128 floordiv bytes(!T), #Deep floordiv bytes(!T)>

!A   = !tile.of<!T, #BM, #BK>
!B   = !tile.of<!T, #BK, #BN>
!C   = !tile.of<!OUT, #BM, #BN>
!Acc = !tile.of<f32, #BM, #BN>

tile.kernel @gemm(%a: !T[M, K], %b: !T[K, N] column_major, %c: !OUT[M, N],
                  %alpha: f32, %beta: f32) {
  %f0 = arith.constant 0.0 : f32
  %da = tile.descriptor %a : !A
  %db = tile.descriptor %b : !B
  %dc = tile.descriptor %c : !C
  %reads_c = arith.cmpf une, %beta, %f0 : f32
  tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
    %acc = tile.matmul %da[%m, *], %db[*, %n] step #BK {fast = #FAST, tf32 = #TF32} : !Acc
    %alphas = tile.broadcast %alpha : f32 to !Acc
    %r = scf.if %reads_c -> !Acc {
      %old = tile.load %dc[%m, %n] : !C
      %wide = tile.convert %old : !C to !Acc
      %kept = tile.scale %wide by %beta : !Acc, f32
      %both = math.fma %acc, %alphas, %kept : !Acc
      scf.yield %both : !Acc
    } else {
      %product = arith.mulf %acc, %alphas : !Acc
      scf.yield %product : !Acc
    }
    %out = tile.convert %r : !Acc to !C
    tile.store %dc[%m, %n], %out : !C
  }
}
