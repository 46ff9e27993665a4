// The experts' linear layers in w4a16_linear's REPACKED format, or with BITS = 8, in
// w8a16_linear's. Each expert has H of them, which read the same rows.
// With e = experts[p floordiv BM]:
//   y[targets[p], h] = OUT(x[sources[p]] @ transpose(weight[e, h]))
// A target outside y marks padding, and its row is dropped. No other target may come twice.
// A block whose expert is outside the weights gives zeros, and takes no dots.

!T        = bf16  // or f16
!SCALE    = !T
!OUT      = !T
#BITS     = 4 : index
#GROUP    = 128 : index  // 0 for a scale by channel, which is applied to the sum
#HAS_ZERO = false
#BM       = 64 : index
#BN       = 128 : index
#BK       = 64 : index

#Packed    = #tile.is<#tile.one_of<#BITS, 4 : index, 8 : index>, 4 : index>
#Whole     = #tile.is<#Packed, false>
#Given     = #tile.one_of<#GROUP, 0 : index, 32 : index, 64 : index, 128 : index>
#ByChannel = #tile.is<#Given, 0 : index>
#ByGroup   = #tile.is<#ByChannel, false>
#Group     = #tile.index<#GROUP + #ByChannel>  // never 0, so that it can divide
// A dot's depth holds whole groups, or a part of one.
#Depth     = #tile.one_of<#BK, 64 : index, 128 : index, 256 : index>
#Groups    = #tile.index<#Depth ceildiv #Group>
// A scale of 8 bits is a 127th of its weights, so f16 could lose one that it was not given in.
!Safe      = !tile.if<#tile.is<!SCALE, f16>, !T, !tile.if<#tile.is<!T, f16>, f32, !T>>
!Product   = !tile.if<#Packed, !T, !Safe>

!Ids     = !tile.of<i32, #BM>
!X       = !tile.of<!T, #BM, #BK>
!Words   = !tile.of<i16, #BN, #BK floordiv 4>
!Runs    = !tile.of<i16, #BN * #BK floordiv 64, 16>
!Fields  = !tile.of<i16, #BN * #BK floordiv 64, 64>
!Nibbles = !tile.of<i16, #BN, #BK>
!Q       = !tile.of<i8, #BN, #BK>
!Wide    = !tile.of<!Product, #BN, #BK>
!W       = !tile.of<!T, #BN, #BK>
!Wt      = !tile.of<!T, #BK, #BN>
!Stored  = !tile.of<!SCALE, #Groups, #BN>
!Scales  = !tile.of<!Product, #Groups, #BN>
!ByRow   = !tile.of<!Product, #BN, #Groups>
!Flat    = !tile.of<!Product, #BN * #Groups>
!Spread  = !tile.of<!Product, #BN * #Groups, #BK floordiv #Groups>
!Acc     = !tile.of<f32, #BM, #BN>
!Columns = !tile.of<!SCALE, #BN>
!Y       = !tile.of<!OUT, #BM, #BN>

// For each weight of the tile at (e, h, n, k), its group's entry in the table.
func.func @for_each_weight(%table: !tile.ref, %e: index, %h: index, %n: index, %k: index) -> !Wide {
  %stored = tile.load %table[%e, %h, %k floordiv #Group, %n] : !Stored
  %rounded = tile.convert %stored : !Stored to !Scales
  %by_row = tile.transpose %rounded : !Scales to !ByRow
  %flat = tile.reshape %by_row : !ByRow to !Flat
  %spread = tile.broadcast %flat by rows : !Flat to !Spread
  %each = tile.reshape %spread : !Spread to !Wide
  return %each : !Wide
}

// The same as w4a16_linear's.
func.func @unpack_repacked(%words: !Words) -> !Wide {
  %four = arith.constant dense<4> : !Runs
  %fifteen = arith.constant dense<15> : !Nibbles
  %first = tile.reshape %words : !Words to !Runs
  %second = arith.shrui %first, %four : !Runs
  %third = arith.shrui %second, %four : !Runs
  %fourth = arith.shrui %third, %four : !Runs
  %fields = tile.concat %first, %second, %third, %fourth along 1
      : !Runs, !Runs, !Runs, !Runs to !Fields
  %ordered = tile.reshape %fields : !Fields to !Nibbles
  %q = arith.andi %ordered, %fifteen : !Nibbles
  %floats = arith.uitofp %q : !Nibbles to !Wide
  return %floats : !Wide
}

tile.kernel @moe_weight_only(%x: !T[M, K], %w: i8[G, H, N, K] if #Whole,
                             %packed: i16[G, H, N, (K ceildiv 64) * 16] if #Packed,
                             %scale: !SCALE[G, H, N] if #ByChannel,
                             %group_scale: !SCALE[G, H, K ceildiv #Group, N] if #ByGroup,
                             %zero: !SCALE[G, H, K ceildiv #Group, N] if #HAS_ZERO,
                             %sources: i32[P], %targets: i32[P], %experts: i32[P ceildiv #BM],
                             %y: !OUT[R, H, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant #BK
  %none = arith.constant dense<0.0> : !Acc
  %eight = arith.constant dense<8.0> : !Wide
  %padding = arith.constant -1 : i32
  %is_packed = arith.constant #Packed
  %by_channel = arith.constant #ByChannel
  %by_group = arith.constant #ByGroup
  %has_zero = arith.constant #HAS_ZERO
  tile.grid (%h, %p, %n) to (%H, %P, %N) step (1, #BM, #BN) {
    %stored = tile.load_scalar %experts[%p floordiv #BM] : i32
    %e = arith.index_cast %stored : i32 to index
    %known = arith.cmpi ult, %e, %G : index
    %depth = arith.select %known, %K, %c0 : index
    %rows = tile.load %sources[%p] : !Ids
    %acc = scf.for %k = %c0 to %depth step %bk iter_args(%sum = %none) -> !Acc {
      %xs = tile.gather %x[%rows, %k:] : !X at !Ids, index
      %numbers = scf.if %is_packed -> !Wide {
        %words = tile.load %packed[%e, %h, %n, %k floordiv 4] : !Words
        %q = func.call @unpack_repacked(%words) : (!Words) -> !Wide
        %zeros = scf.if %has_zero -> !Wide {
          %given = func.call @for_each_weight(%zero, %e, %h, %n, %k)
              : (!tile.ref, index, index, index, index) -> !Wide
          scf.yield %given : !Wide
        } else {
          scf.yield %eight : !Wide
        }
        %centred = arith.subf %q, %zeros : !Wide
        scf.yield %centred : !Wide
      } else {
        %q = tile.load %w[%e, %h, %n, %k] : !Q
        %floats = arith.sitofp %q : !Q to !Wide
        scf.yield %floats : !Wide
      }
      %weights = scf.if %by_group -> !Wide {
        %scales = func.call @for_each_weight(%group_scale, %e, %h, %n, %k)
            : (!tile.ref, index, index, index, index) -> !Wide
        %product = arith.mulf %numbers, %scales : !Wide
        scf.yield %product : !Wide
      } else {
        scf.yield %numbers : !Wide
      }
      %narrow = tile.convert %weights : !Wide to !W
      %turned = tile.transpose %narrow : !W to !Wt
      %next = tile.dot %xs, %turned, %sum : !X, !Wt, !Acc
      scf.yield %next : !Acc
    }
    %scaled = scf.if %by_channel -> !Acc {
      %s = tile.load %scale[%e, %h, %n] : !Columns
      %product = tile.scale %acc by columns %s : !Acc, !Columns
      scf.yield %product : !Acc
    } else {
      scf.yield %acc : !Acc
    }
    %out = tile.convert %scaled : !Acc to !Y
    %places = tile.load %targets[%p] pad %padding : !Ids
    tile.scatter %y[%places, %h, %n:], %out : !Y at !Ids, index, index
  }
}
