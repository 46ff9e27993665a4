// Flash attention, forward. For each of H heads:
//   o = T(softmax(q @ transpose(k) / sqrt(D)) @ v)
// With CAUSAL, query m sees the keys from 0 to m. With no keys, o is zero.

!T      = bf16  // or f16
#D      = 128 : index
#CAUSAL = false
#BM     = #tile.any_of<128, 64>
#BN     = #tile.any_of<128, 64, 32>

!Q     = !tile.of<!T, #BM, #D>
!KV    = !tile.of<!T, #BN, #D>
!Kt    = !tile.of<!T, #D, #BN>
!S     = !tile.of<f32, #BM, #BN>
!P     = !tile.of<!T, #BM, #BN>
!O     = !tile.of<f32, #BM, #D>
!Rows  = !tile.of<f32, #BM>
!RowI  = !tile.of<i32, #BM>
!KeyI  = !tile.of<i32, #BN>
!BothI = !tile.of<i32, #BM, #BN>

// Keeps the first `keys` columns, and in row i no more than `diagonal` + i + 1.
func.func @mask(%s: !S, %keys: index, %diagonal: index) -> !S {
  %hidden = arith.constant dense<0xFF800000> : !S
  %keys_i32 = arith.index_cast %keys : index to i32
  %diagonal_i32 = arith.index_cast %diagonal : index to i32
  %all_keys = tile.broadcast %keys_i32 : i32 to !RowI
  %diagonals = tile.broadcast %diagonal_i32 : i32 to !RowI
  %rows = tile.iota from 1 : !RowI
  %earlier = arith.addi %rows, %diagonals : !RowI
  %counts = arith.minsi %earlier, %all_keys : !RowI
  %columns = tile.iota : !KeyI
  %limit = tile.broadcast %counts by rows : !RowI to !BothI
  %column = tile.broadcast %columns by columns : !KeyI to !BothI
  %seen = arith.cmpi slt, %column, %limit : !BothI
  %masked = arith.select %seen, %s, %hidden : !tile.of<i1, #BM, #BN>, !S
  return %masked : !S
}

tile.kernel @attention(%q: !T[H, M, #D], %k: !T[H, N, #D], %v: !T[H, N, #D], out %o: !T[H, M, #D]) {
  %causal = arith.constant #CAUSAL
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %bm = arith.constant #BM
  %bn = arith.constant #BN
  %no_scores = arith.constant dense<0.0> : !S
  %no_output = arith.constant dense<0.0> : !O
  %no_sum = arith.constant dense<0.0> : !Rows
  %no_top = arith.constant dense<0xFF800000> : !Rows
  %ones = arith.constant dense<1.0> : !Rows

  // Scores count in powers of two, so one factor serves for both.
  %d = arith.constant #D
  %d_i32 = arith.index_cast %d : index to i32
  %d_f32 = arith.sitofp %d_i32 : i32 to f32
  %root = math.sqrt %d_f32 : f32
  %log2e = arith.constant 1.44269504 : f32
  %factor = arith.divf %log2e, %root : f32
  %factors = tile.broadcast %factor : f32 to !S

  // Late queries may have the most keys, so they go first: in all heads if they
  // do, and otherwise head by head, which keeps k and v in L2.
  %last_row = arith.subi %M, %c1 : index
  %last_tile = arith.divui %last_row, %bm : index
  %last_m = arith.muli %last_tile, %bm : index
  tile.grid (%h, %i) to (%H, %M) step (1, #BM)
      schedule {dynamic = #CAUSAL, swizzle = #tile.index<1 + 1023 * #CAUSAL>} {
    %back = arith.subi %last_m, %i : index
    // This changes nothing, but TMA stores only where the compiler can see so.
    %m = arith.maxsi %back, %c0 : index
    %after_m = arith.addi %m, %bm : index
    %up_to_m = arith.minsi %after_m, %N : index
    %end = arith.select %causal, %up_to_m, %N : index
    %queries = tile.load %q[%h, %m, %c0] : !Q

    %all:3 = scf.for %n = %c0 to %end step %bn
        iter_args(%acc = %no_output, %sum = %no_sum, %top = %no_top) -> (!O, !Rows, !Rows) {
      %keys = tile.load %k[%h, %n, %c0] : !KV
      %turned = tile.transpose %keys : !KV to !Kt
      %raw = tile.dot %queries, %turned, %no_scores : !Q, !Kt, !S

      %left = arith.subi %N, %n : index
      %count = arith.minsi %left, %bn : index
      %ahead = arith.subi %m, %n : index
      %near = arith.minsi %ahead, %bn : index
      %diagonal = arith.select %causal, %near, %bn : index
      %whole = arith.minsi %count, %diagonal : index
      %at_edge = arith.cmpi slt, %whole, %bn : index
      %s = scf.if %at_edge -> !S {
        %masked = func.call @mask(%raw, %count, %diagonal) : (!S, index, index) -> !S
        scf.yield %masked : !S
      } else {
        scf.yield %raw : !S
      }

      %own_top = tile.reduce max %s by rows : !S to !Rows
      %scaled_top = tile.scale %own_top by %factor : !Rows, f32
      %next_top = arith.maximumf %top, %scaled_top : !Rows
      %minus_top = arith.negf %next_top : !Rows
      %shift = tile.broadcast %minus_top by rows : !Rows to !S
      %power = math.fma %s, %factors, %shift : !S
      %weights = math.exp2 %power fastmath<afn> : !S

      // What came before was weighted against a lower top.
      %gap = arith.subf %top, %next_top : !Rows
      %decay = math.exp2 %gap fastmath<afn> : !Rows
      %own_sum = tile.reduce sum %weights by rows : !S to !Rows
      %next_sum = math.fma %sum, %decay, %own_sum : !Rows
      %decayed = tile.scale %acc by rows %decay : !O, !Rows

      %p = tile.convert %weights : !S to !P
      %values = tile.load %v[%h, %n, %c0] : !KV
      %next_acc = tile.dot %p, %values, %decayed : !P, !KV, !O
      scf.yield %next_acc, %next_sum, %next_top : !O, !Rows, !Rows
    }

    // A sum of no keys must not be divided by.
    %tiny = arith.constant dense<1.2e-38> : !Rows
    %total = arith.maximumf %all#1, %tiny : !Rows
    %inverse = arith.divf %ones, %total : !Rows
    %mean = tile.scale %all#0 by rows %inverse : !O, !Rows
    %out = tile.convert %mean : !O to !Q
    tile.store %o[%h, %m, %c0], %out : !Q
  }
}
