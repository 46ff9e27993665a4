// The first half of a GEMM, a residual and an RMSNorm. For each batch:
//   r = a @ transpose(b) + c                        in f32, never rounded
//   partials[m, t] = the sum of r^2 over columns t * BN up to (t + 1) * BN
//   d = OUT(r * rowvec[n])
// rms_final_reduce turns the partials into each row's factor. For that, BN need not be
// known: with a WIDTH that divides it, a tile has a partial for each WIDTH columns. Its sum
// is the first, and the others are zero.

!T           = bf16   // or f16, f8E4M3FN, f8E5M2
!OUT         = !tile.if<#tile.is<!T, f8E4M3FN, f8E5M2>, bf16, !T>
!RESIDUAL    = !OUT
!ROWVEC      = !OUT
!PREMULT     = !OUT
#HAS_C       = true
#HAS_ROWVEC  = true
#HAS_PREMULT = false  // also write r, which the next residual needs
#FAST        = false  // true leaves fp8 sums in the tensor cores
#BM          = #tile.any_of<128, 8, 16, 32, 48, 64, 72, 80, 88, 96, 104, 112, 120, 136, 144,
                            160, 176, 192, 208, 256>
#BN          = #tile.any_of<128, 64, 192, 256>
#WIDTH       = #tile.index<#BN>
// Each fp8 dot is summed with 13 bits, so only FAST lets it be deeper.
#Fp8         = #tile.is<!T, f8E4M3FN, f8E5M2>
#Deep        = #tile.index<256 - 128 * #Fp8 * (1 - #FAST)>
#BK          = #tile.any_of<128 floordiv bytes(!T), #Deep floordiv bytes(!T)>

!R      = !tile.of<f32, #BM, #BN>
!D      = !tile.of<!OUT, #BM, #BN>
!C      = !tile.of<!RESIDUAL, #BM, #BN>
!Plain  = !tile.of<!PREMULT, #BM, #BN>
!V      = !tile.of<!ROWVEC, #BN>
!Sums   = !tile.of<f32, #BM>
!Column = !tile.of<f32, #BM, 1>
// WIDTH has to divide BN.
#Left   = #tile.one_of<#tile.index<#BN mod #WIDTH>, 0 : index>
#Alone  = #tile.is<#tile.index<#BN - #WIDTH>, 0 : index>
!Others = !tile.of<f32, #BM, #BN floordiv #WIDTH - 1 + #Alone + #Left>

tile.kernel @gemm_sq_reduce(%a: !T[L, M, K], %b: !T[L, N, K],
                            %c: !RESIDUAL[L, M, N] if #HAS_C,
                            %rowvec: !ROWVEC[L, N] if #HAS_ROWVEC,
                            out %d: !OUT[L, M, N],
                            out %partials: f32[L, M, N ceildiv #WIDTH],
                            out %premult: !PREMULT[L, M, N] if #HAS_PREMULT) {
  %has_c = arith.constant #HAS_C
  %has_rowvec = arith.constant #HAS_ROWVEC
  %has_premult = arith.constant #HAS_PREMULT
  %alone = arith.constant #Alone
  %zeros = arith.constant dense<0.0> : !Others
  tile.grid (%l, %m, %n) to (%L, %M, %N) step (1, #BM, #BN) {
    %acc = tile.matmul %a[%l, %m, *], %b[%l, %n, *] step #BK {fast = #FAST} : !R
    %r = scf.if %has_c -> !R {
      %residual = tile.load %c[%l, %m, %n] : !C
      %wide = tile.convert %residual : !C to !R
      %sum = arith.addf %acc, %wide : !R
      scf.yield %sum : !R
    } else {
      scf.yield %acc : !R
    }

    %columns = arith.subi %N, %n : index
    %squares = tile.sq_reduce %r, %columns : !R to !Sums
    %column = tile.reshape %squares : !Sums to !Column
    tile.store %partials[%l, %m, %n floordiv #WIDTH], %column : !Column
    // One wider store would need the rows of `partials` to be whole 16 bytes.
    scf.if %alone {
    } else {
      tile.store %partials[%l, %m, %n floordiv #WIDTH + 1], %zeros : !Others
    }

    scf.if %has_premult {
      %plain = tile.convert %r : !R to !Plain
      tile.store %premult[%l, %m, %n], %plain : !Plain
    }
    %weighted = scf.if %has_rowvec -> !R {
      %weights = tile.load %rowvec[%l, %n] : !V
      %product = tile.rowvec mul %r, %weights : !R, !V
      scf.yield %product : !R
    } else {
      scf.yield %r : !R
    }
    %out = tile.convert %weighted : !R to !D
    tile.store %d[%l, %m, %n], %out : !D
  }
}
