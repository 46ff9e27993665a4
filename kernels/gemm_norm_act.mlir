// The second half of an RMSNorm, a GEMM and an activation. For each batch:
//   p = (a @ b + c) * rstd[m]                       in f32
//   preact = OUT(p),  postact = POST(ACT(p))
// A gated activation takes its gate from the even columns of p and its value
// from the odd ones. N is then even, and postact is half as wide.

!T          = bf16   // or f16, f8E4M3FN, f8E5M2
!OUT        = !tile.if<#tile.is<!T, f8E4M3FN, f8E5M2>, bf16, !T>
!POST       = !OUT
!RESIDUAL   = !OUT
#ACT        = "none"
#HAS_RSTD   = true
#HAS_C      = false
#HAS_PREACT = false
#FAST       = false  // true leaves fp8 sums in the tensor cores
#BM         = #tile.any_of<128, 16, 32, 64, 192, 256>
#BN         = #tile.any_of<128, 32, 48, 64, 96, 112, 160, 192, 208, 224, 256>
// Each fp8 dot is summed with 13 bits, so only FAST lets it be deeper.
#Fp8        = #tile.is<!T, f8E4M3FN, f8E5M2>
#Deep       = #tile.index<256 - 128 * #Fp8 * (1 - #FAST)>
#BK         = #tile.any_of<128 floordiv bytes(!T), #Deep floordiv bytes(!T)>

#Act   = #tile.one_of<#ACT, "none", "relu", "relu_sq", "silu", "gelu_tanh_approx",
                      "swiglu", "swiglu_oai", "reglu", "geglu", "glu">
#Gated = #tile.is<#Act, "swiglu", "swiglu_oai", "reglu", "geglu", "glu">
#Pair  = #tile.index<1 + #Gated>

!P    = !tile.of<f32, #BM, #BN>
!C    = !tile.of<!RESIDUAL, #BM, #BN>
!Pre  = !tile.of<!OUT, #BM, #BN>
!Rows = !tile.of<f32, #BM>
!H    = !tile.of<f32, #BM, #BN floordiv #Pair>
!Post = !tile.of<!POST, #BM, #BN floordiv #Pair>

tile.kernel @gemm_norm_act(%a: !T[L, M, K], %b: !T[L, K, N] column_major,
                           %rstd: f32[L, M] if #HAS_RSTD,
                           %c: !RESIDUAL[L, M, N] if #HAS_C,
                           out %preact: !OUT[L, M, N] if #HAS_PREACT,
                           out %postact: !POST[L, M, N floordiv #Pair]) {
  %has_rstd = arith.constant #HAS_RSTD
  %has_c = arith.constant #HAS_C
  %has_preact = arith.constant #HAS_PREACT
  %gated = arith.constant #Gated
  %rectified = arith.constant #tile.is<#Act, "relu", "relu_sq", "reglu">
  %squared = arith.constant #tile.is<#Act, "relu_sq">
  %silu = arith.constant #tile.is<#Act, "silu", "swiglu", "swiglu_oai">
  %gelu = arith.constant #tile.is<#Act, "gelu_tanh_approx", "geglu">
  %glu = arith.constant #tile.is<#Act, "glu">
  %oai = arith.constant #tile.is<#Act, "swiglu_oai">
  %pair = arith.constant #Pair
  %zero = arith.constant dense<0.0> : !H
  %one = arith.constant dense<1.0> : !H
  %oai_slope = arith.constant dense<1.702> : !H
  // 0.5 * (1 + tanh(y)) is sigmoid(2 * y), so these are twice the usual two.
  %gelu_linear = arith.constant dense<1.5957691216> : !H
  %gelu_cubic = arith.constant dense<0.0713548163> : !H

  tile.grid (%l, %m, %n) to (%L, %M, %N) step (1, #BM, #BN) {
    %acc = tile.matmul %a[%l, %m, *], %b[%l, *, %n] step #BK {fast = #FAST} : !P
    %r = scf.if %has_c -> !P {
      %residual = tile.load %c[%l, %m, %n] : !C
      %wide = tile.convert %residual : !C to !P
      %sum = arith.addf %acc, %wide : !P
      scf.yield %sum : !P
    } else {
      scf.yield %acc : !P
    }
    %p = scf.if %has_rstd -> !P {
      %factors = tile.load %rstd[%l, %m] : !Rows
      %scaled = tile.scale %r by rows %factors : !P, !Rows
      scf.yield %scaled : !P
    } else {
      scf.yield %r : !P
    }
    scf.if %has_preact {
      %rounded = tile.convert %p : !P to !Pre
      tile.store %preact[%l, %m, %n], %rounded : !Pre
    }

    // Each select below is on a constant, so only the chosen side is computed.
    %g = tile.slice %p[0, 0] step [1, #Pair] : !P to !H
    %u = tile.slice %p[0, #Gated] step [1, #Pair] : !P to !H

    %relu = arith.maximumf %g, %zero : !H
    %relu_sq = arith.mulf %relu, %relu : !H
    %of_relu = arith.select %squared, %relu_sq, %relu : !H

    // silu, gelu and glu are all top / (1 + exp(-z)).
    %g_sq = arith.mulf %g, %g : !H
    %gelu_slope = math.fma %g_sq, %gelu_cubic, %gelu_linear : !H
    %silu_slope = arith.select %oai, %oai_slope, %one : !H
    %slope = arith.select %gelu, %gelu_slope, %silu_slope : !H
    %z = arith.mulf %g, %slope : !H
    %minus_z = arith.negf %z : !H
    %power = math.exp %minus_z : !H
    %bottom = arith.addf %power, %one : !H
    %top = arith.select %glu, %one, %g : !H
    %of_sigmoid = arith.divf %top, %bottom fastmath<afn> : !H

    %weighted = arith.ori %silu, %gelu : i1
    %sigmoid = arith.ori %weighted, %glu : i1
    %of_rest = arith.select %sigmoid, %of_sigmoid, %g : !H
    %activated = arith.select %rectified, %of_relu, %of_rest : !H

    %u_plus_one = arith.addf %u, %one : !H
    %value = arith.select %oai, %u_plus_one, %u : !H
    %product = arith.mulf %activated, %value : !H
    %h = arith.select %gated, %product, %activated : !H
    %out = tile.convert %h : !H to !Post
    %column = arith.divui %n, %pair : index
    tile.store %postact[%l, %m, %column], %out : !Post
  }
}
