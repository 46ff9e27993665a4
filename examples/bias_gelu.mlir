// c = T(gelu(a @ b + bias)), with gelu(x) = x/2 * (1 + erf(x / sqrt(2))).

!T  = bf16  // or f16
#BM = 128 : index
#BN = #tile.any_of<256, 128>
#BK = 64 : index

!A    = !tile.of<!T, #BM, #BK>
!B    = !tile.of<!T, #BK, #BN>
!Bias = !tile.of<!T, #BN>
!C    = !tile.of<!T, #BM, #BN>
!Acc  = !tile.of<f32, #BM, #BN>

tile.kernel @bias_gelu(%a: !T[M, K], %b: !T[K, N] column_major, %bias: !T[N],
                       out %c: !T[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant #BK
  %zero = arith.constant dense<0.0> : !Acc
  %half = arith.constant 0.5 : f32
  %rsqrt2 = arith.constant 0.70710678 : f32
  tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
    %acc = scf.for %k = %c0 to %K step %bk iter_args(%sum = %zero) -> !Acc {
      %x = tile.load %a[%m, %k] : !A
      %y = tile.load %b[%k, %n] : !B
      %next = tile.dot %x, %y, %sum : !A, !B, !Acc
      scf.yield %next : !Acc
    }
    %v = tile.load %bias[%n] : !Bias
    %p = tile.rowvec add %acc, %v : !Acc, !Bias
    %z = tile.scale %p by %rsqrt2 : !Acc, f32
    %erf = math.erf %z : !Acc
    %h = tile.scale %p by %half : !Acc, f32
    %gelu = math.fma %h, %erf, %h : !Acc
    %out = arith.truncf %gelu : !Acc to !C
    tile.store %c[%m, %n], %out : !C
  }
}
