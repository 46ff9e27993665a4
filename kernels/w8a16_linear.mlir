// y = OUT(x @ transpose(weight) + bias[n]): a linear layer with int8 weights.
// With a GROUP of 0, weight[n, k] = w[n, k] * scale[n], and the scale is applied to the sum.
// Otherwise weight[n, k] = T(w[n, k] * group_scale[k floordiv GROUP, n]).

!T        = bf16  // or f16
!SCALE    = !T
!BIAS     = !T
!OUT      = !T
#GROUP    = 0 : index
#HAS_BIAS = false
#BM       = #tile.any_of<128, 16, 32, 64, 192, 256>
#BN       = #tile.any_of<128, 64, 192>
#BK       = #tile.any_of<64, 128, 256>

#Given     = #tile.one_of<#GROUP, 0 : index, 32 : index, 64 : index, 128 : index>
#ByChannel = #tile.is<#Given, 0 : index>
#ByGroup   = #tile.is<#ByChannel, false>
#Group     = #tile.index<#GROUP + #ByChannel>  // never 0, so that it can divide
// A dot's depth holds whole groups, or a part of one.
#Depth     = #tile.one_of<#BK, 32 : index, 64 : index, 128 : index, 256 : index>
#Groups    = #tile.index<#Depth ceildiv #Group>
// A scale is a 127th of its weights, so f16 could lose one that it was not given in.
!Product   = !tile.if<#tile.is<!SCALE, f16>, !T, !tile.if<#tile.is<!T, f16>, f32, !T>>

!X       = !tile.of<!T, #BM, #BK>
!Q       = !tile.of<i8, #BN, #BK>
!W       = !tile.of<!T, #BN, #BK>
!Wide    = !tile.of<!Product, #BN, #BK>
!Wt      = !tile.of<!T, #BK, #BN>
!Stored  = !tile.of<!SCALE, #Groups, #BN>
!Scales  = !tile.of<!Product, #Groups, #BN>
!ByRow   = !tile.of<!Product, #BN, #Groups>
!Flat    = !tile.of<!Product, #BN * #Groups>
!Spread  = !tile.of<!Product, #BN * #Groups, #BK floordiv #Groups>
!Acc     = !tile.of<f32, #BM, #BN>
!Columns = !tile.of<!SCALE, #BN>
!Bias    = !tile.of<!BIAS, #BN>
!Y       = !tile.of<!OUT, #BM, #BN>

tile.kernel @w8a16_linear(%x: !T[M, K], %w: i8[N, K], %scale: !SCALE[N] if #ByChannel,
                          %group_scale: !SCALE[K ceildiv #Group, N] if #ByGroup,
                          %bias: !BIAS[N] if #HAS_BIAS, out %y: !OUT[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant #BK
  %none = arith.constant dense<0.0> : !Acc
  %by_channel = arith.constant #ByChannel
  %by_group = arith.constant #ByGroup
  %has_bias = arith.constant #HAS_BIAS
  tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
    %acc = scf.for %k = %c0 to %K step %bk iter_args(%sum = %none) -> !Acc {
      %xs = tile.load %x[%m, %k] : !X
      %q = tile.load %w[%n, %k] : !Q
      %weights = scf.if %by_group -> !W {
        %stored = tile.load %group_scale[%k floordiv #Group, %n] : !Stored
        %rounded = tile.convert %stored : !Stored to !Scales
        %by_row = tile.transpose %rounded : !Scales to !ByRow
        %flat = tile.reshape %by_row : !ByRow to !Flat
        %spread = tile.broadcast %flat by rows : !Flat to !Spread
        %scales = tile.reshape %spread : !Spread to !Wide
        %floats = arith.sitofp %q : !Q to !Wide
        %product = arith.mulf %floats, %scales : !Wide
        %narrow = tile.convert %product : !Wide to !W
        scf.yield %narrow : !W
      } else {
        %floats = arith.sitofp %q : !Q to !W
        scf.yield %floats : !W
      }
      %turned = tile.transpose %weights : !W to !Wt
      %next = tile.dot %xs, %turned, %sum : !X, !Wt, !Acc
      scf.yield %next : !Acc
    }
    %scaled = scf.if %by_channel -> !Acc {
      %s = tile.load %scale[%n] : !Columns
      %product = tile.scale %acc by columns %s : !Acc, !Columns
      scf.yield %product : !Acc
    } else {
      scf.yield %acc : !Acc
    }
    %biased = scf.if %has_bias -> !Acc {
      %b = tile.load %bias[%n] : !Bias
      %added = tile.rowvec add %scaled, %b : !Acc, !Bias
      scf.yield %added : !Acc
    } else {
      scf.yield %scaled : !Acc
    }
    %out = tile.convert %biased : !Acc to !Y
    tile.store %y[%m, %n], %out : !Y
  }
}
