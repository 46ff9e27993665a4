// The experts' linear layers for inputs and weights of 8 bits, scaled as in w8a8_linear and
// fp8_row_scaled_matmul, or with BLOCKS, as in fp8_block_scaled_matmul. Each expert has H of them,
// which read the same rows. With e = experts[p floordiv BM]:
//   y[targets[p], h] = OUT(x[sources[p]] @ transpose(w[e, h]), scaled)
// A target outside y marks padding, and its row is dropped. No other target may come twice.
// A block whose expert is outside w has a product of zero, and takes no dots.

!T      = i8    // or f8E4M3FN
!OUT    = bf16  // or f16, f32
#BLOCKS = false
#BM     = 64 : index
#BN     = 128 : index

#ByRow   = #tile.is<#BLOCKS, false>
#Integer = #tile.is<!T, i8>
// A tile lies in one block of w.
#Width   = #tile.one_of<#BN, 32 : index, 64 : index, 128 : index>

!Ids     = !tile.of<i32, #BM>
!X       = !tile.of<!T, #BM, 128>
!W       = !tile.of<!T, #Width, 128>
!Wt      = !tile.of<!T, 128, #BN>
!Whole   = !tile.of<i32, #BM, #BN>
!F       = !tile.of<f32, #BM, #BN>
!Sum     = !tile.if<#Integer, !Whole, !F>
!Rows    = !tile.of<f32, #BM>
!Columns = !tile.of<f32, #BN>
!Y       = !tile.of<!OUT, #BM, #BN>

func.func @add_product(%x: !tile.ref, %w: !tile.ref, %rows: !Ids, %e: index, %h: index, %n: index,
                       %k: index, %sum: !Sum) -> !Sum {
  %xs = tile.gather %x[%rows, %k:] : !X at !Ids, index
  %ws = tile.load %w[%e, %h, %n, %k] : !W
  %turned = tile.transpose %ws : !W to !Wt
  %next = tile.dot %xs, %turned, %sum : !X, !Wt, !Sum
  return %next : !Sum
}

// The casts only make each choice valid for either type of sum.
func.func @as_floats(%sum: !Sum) -> !F {
  %is_integer = arith.constant #Integer
  %whole = arith.bitcast %sum : !Sum to !Whole
  %converted = arith.sitofp %whole : !Whole to !F
  %same = arith.bitcast %sum : !Sum to !F
  %floats = arith.select %is_integer, %converted, %same : !F
  return %floats : !F
}

tile.kernel @moe_scaled(%x: !T[M, K], %w: !T[G, H, N, K], %x_scale: f32[M] if #ByRow,
                        %w_scale: f32[G, H, N] if #ByRow,
                        %x_blocks: f32[K ceildiv 128, M] if #BLOCKS,
                        %w_blocks: f32[G, H, N ceildiv 128, K ceildiv 128] if #BLOCKS,
                        %sources: i32[P], %targets: i32[P], %experts: i32[P ceildiv #BM],
                        %y: !OUT[R, H, N]) {
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  %none = arith.constant dense<0.0> : !F
  %zero = arith.bitcast %none : !F to !Sum
  %padding = arith.constant -1 : i32
  %by_blocks = arith.constant #BLOCKS
  tile.grid (%h, %p, %n) to (%H, %P, %N) step (1, #BM, #BN) {
    %stored = tile.load_scalar %experts[%p floordiv #BM] : i32
    %e = arith.index_cast %stored : i32 to index
    %known = arith.cmpi ult, %e, %G : index
    %depth = arith.select %known, %K, %c0 : index
    %rows = tile.load %sources[%p] pad %padding : !Ids
    %scaled = scf.if %by_blocks -> !F {
      %acc = scf.for %k = %c0 to %depth step %c128 iter_args(%sum = %none) -> !F {
        %kb = arith.divui %k, %c128 : index
        %sx = tile.gather %x_blocks[%kb, %rows] : !Rows at index, !Ids
        %sw = tile.load_scalar %w_blocks[%e, %h, %n floordiv 128, %kb] : f32
        %both = tile.scale %sx by %sw : !Rows, f32
        %product = func.call @add_product(%x, %w, %rows, %e, %h, %n, %k, %zero)
            : (!tile.ref, !tile.ref, !Ids, index, index, index, index, !Sum) -> !Sum
        %part = func.call @as_floats(%product) : (!Sum) -> !F
        %factor = tile.broadcast %both by rows : !Rows to !F
        %next = math.fma %part, %factor, %sum : !F
        scf.yield %next : !F
      }
      scf.yield %acc : !F
    } else {
      %acc = scf.for %k = %c0 to %depth step %c128 iter_args(%sum = %zero) -> !Sum {
        %next = func.call @add_product(%x, %w, %rows, %e, %h, %n, %k, %sum)
            : (!tile.ref, !tile.ref, !Ids, index, index, index, index, !Sum) -> !Sum
        scf.yield %next : !Sum
      }
      %floats = func.call @as_floats(%acc) : (!Sum) -> !F
      %sx = tile.gather %x_scale[%rows] : !Rows at !Ids
      %sw = tile.load %w_scale[%e, %h, %n] : !Columns
      %by_token = tile.scale %floats by rows %sx : !F, !Rows
      %both = tile.scale %by_token by columns %sw : !F, !Columns
      scf.yield %both : !F
    }
    %out = tile.convert %scaled : !F to !Y
    %places = tile.load %targets[%p] pad %padding : !Ids
    tile.scatter %y[%places, %h, %n:], %out : !Y at !Ids, index, index
  }
}
