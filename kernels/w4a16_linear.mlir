// y = OUT(x @ transpose(weight) + bias[n]): a linear layer with 4-bit weights, where
//   weight[n, k] = T((q[n, k] - zero[g, n]) * scale[g, n] + offset[g, n]),  g = k floordiv GROUP
// Byte j of a row of w holds q[2j] in its low half, and q[2j + 1] in its high half.
// With REPACKED, which is quicker, `repacked` stands in for w. Of each 64 weights,
// q[16i + j] is then in the four bits from 4i of element j.
// With no zero, 8 stands in for it.

!T          = bf16  // or f16
!SCALE      = !T
!BIAS       = !T
!OUT        = !T
#GROUP      = 128 : index
#HAS_ZERO   = false
#HAS_OFFSET = false
#HAS_BIAS   = false
#REPACKED   = false
#AsBytes    = #tile.is<#REPACKED, false>
#BM         = #tile.any_of<128, 16, 32, 64, 192, 256>
#BN         = #tile.any_of<128, 64, 192>
#BK         = #tile.any_of<64, 128, 256>

// A dot's depth holds whole groups, or a part of one.
#Group  = #tile.one_of<#GROUP, 32 : index, 64 : index, 128 : index>
#Depth  = #tile.one_of<#BK, 32 : index, 64 : index, 128 : index, 256 : index>
#Groups = #tile.index<#Depth ceildiv #Group>

!X      = !tile.of<!T, #BM, #BK>
!Bytes  = !tile.of<i8, #BN, #BK floordiv 2>
!Words  = !tile.of<i16, #BN, #BK floordiv 4>
!Runs   = !tile.of<i16, #BN * #BK floordiv 64, 16>
!Fields = !tile.of<i16, #BN * #BK floordiv 64, 64>
!Q      = !tile.of<i16, #BN, #BK>
!W      = !tile.of<!T, #BN, #BK>
!Wt     = !tile.of<!T, #BK, #BN>
!Stored = !tile.of<!SCALE, #Groups, #BN>
!Scales = !tile.of<!T, #Groups, #BN>
!ByRow  = !tile.of<!T, #BN, #Groups>
!Flat   = !tile.of<!T, #BN * #Groups>
!Spread = !tile.of<!T, #BN * #Groups, #BK floordiv #Groups>
!Acc    = !tile.of<f32, #BM, #BN>
!Bias   = !tile.of<!BIAS, #BN>
!Y      = !tile.of<!OUT, #BM, #BN>

// For each weight of the tile at (n, k), its group's entry in the table.
func.func @for_each_weight(%table: !tile.ref, %n: index, %k: index) -> !W {
  %stored = tile.load %table[%k floordiv #GROUP, %n] : !Stored
  %rounded = tile.convert %stored : !Stored to !Scales
  %by_row = tile.transpose %rounded : !Scales to !ByRow
  %flat = tile.reshape %by_row : !ByRow to !Flat
  %spread = tile.broadcast %flat by rows : !Flat to !Spread
  %each = tile.reshape %spread : !Spread to !W
  return %each : !W
}

// The tensor cores give a thread two neighbours in every eight. Here those share a word.
func.func @unpack_repacked(%words: !Words) -> !W {
  %four = arith.constant dense<4> : !Runs
  %fifteen = arith.constant dense<15> : !Q
  %first = tile.reshape %words : !Words to !Runs
  %second = arith.shrui %first, %four : !Runs
  %third = arith.shrui %second, %four : !Runs
  %fourth = arith.shrui %third, %four : !Runs
  %fields = tile.concat %first, %second, %third, %fourth along 1
      : !Runs, !Runs, !Runs, !Runs to !Fields
  %ordered = tile.reshape %fields : !Fields to !Q
  %q = arith.andi %ordered, %fifteen : !Q
  %floats = arith.uitofp %q : !Q to !W
  return %floats : !W
}

tile.kernel @w4a16_linear(%x: !T[M, K], %w: ui8[N, K ceildiv 2] if #AsBytes,
                          %repacked: i16[N, (K ceildiv 64) * 16] if #REPACKED,
                          %scale: !SCALE[K ceildiv #GROUP, N],
                          %zero: !SCALE[K ceildiv #GROUP, N] if #HAS_ZERO,
                          %offset: !SCALE[K ceildiv #GROUP, N] if #HAS_OFFSET,
                          %bias: !BIAS[N] if #HAS_BIAS, out %y: !OUT[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant #BK
  %none = arith.constant dense<0.0> : !Acc
  %eight = arith.constant dense<8.0> : !W
  %as_bytes = arith.constant #AsBytes
  %has_zero = arith.constant #HAS_ZERO
  %has_offset = arith.constant #HAS_OFFSET
  %has_bias = arith.constant #HAS_BIAS
  tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
    %acc = scf.for %k = %c0 to %K step %bk iter_args(%sum = %none) -> !Acc {
      %xs = tile.load %x[%m, %k] : !X
      %q = scf.if %as_bytes -> !W {
        %bytes = tile.load %w[%n, %k floordiv 2] : !Bytes
        %unpacked = tile.unpack uint4 %bytes : !Bytes to !W
        scf.yield %unpacked : !W
      } else {
        %words = tile.load %repacked[%n, %k floordiv 4] : !Words
        %unpacked = func.call @unpack_repacked(%words) : (!Words) -> !W
        scf.yield %unpacked : !W
      }
      %zeros = scf.if %has_zero -> !W {
        %given = func.call @for_each_weight(%zero, %n, %k) : (!tile.ref, index, index) -> !W
        scf.yield %given : !W
      } else {
        scf.yield %eight : !W
      }
      %centred = arith.subf %q, %zeros : !W
      %scales = func.call @for_each_weight(%scale, %n, %k) : (!tile.ref, index, index) -> !W
      %weights = scf.if %has_offset -> !W {
        %offsets = func.call @for_each_weight(%offset, %n, %k) : (!tile.ref, index, index) -> !W
        %shifted = math.fma %centred, %scales, %offsets : !W
        scf.yield %shifted : !W
      } else {
        %scaled = arith.mulf %centred, %scales : !W
        scf.yield %scaled : !W
      }
      %turned = tile.transpose %weights : !W to !Wt
      %next = tile.dot %xs, %turned, %sum : !X, !Wt, !Acc
      scf.yield %next : !Acc
    }
    %biased = scf.if %has_bias -> !Acc {
      %b = tile.load %bias[%n] : !Bias
      %added = tile.rowvec add %acc, %b : !Acc, !Bias
      scf.yield %added : !Acc
    } else {
      scf.yield %acc : !Acc
    }
    %out = tile.convert %biased : !Acc to !Y
    tile.store %y[%m, %n], %out : !Y
  }
}
