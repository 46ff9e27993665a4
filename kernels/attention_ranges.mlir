// The keys that each query sees, in the form that flash_attention.mlir takes:
// those from ranges[b, 0, m] up to ranges[b, 1, m]. @attention_ranges makes them,
// and @turn_ranges turns them round for the backward pass.
//
// Sequence s is batch s, or with PACKED, the rows from q_starts[s] up to
// q_starts[s + 1] of the only batch. It has the keys from k_starts[s] up to
// k_ends[s], among `keys`. Its query i sees from `left` keys before the diagonal
// to `right` after it, and a negative side has no limit. The diagonal passes
// through the first query and key, or with `bottom_right`, through the last.

#PACKED     = false
#HAS_STARTS = false  // without, keys start at 0
#HAS_ENDS   = false  // without, they end at `keys`
#BM         = 512 : index

!I = !tile.of<i32, #BM>
!B = !tile.of<i1, #BM>

func.func @entry(%vector: !tile.ref, %s: index, %least: index, %most: index) -> index {
  %stored = tile.load_scalar %vector[%s] : i32
  %wide = arith.index_cast %stored : i32 to index
  %capped = arith.minsi %wide, %most : index
  %clamped = arith.maxsi %capped, %least : index
  return %clamped : index
}

func.func @spread(%x: index) -> !I {
  %narrow = arith.index_cast %x : index to i32
  %each = tile.broadcast %narrow : i32 to !I
  return %each : !I
}

// Key i + shift, among those from `first` up to `end`. A row before the
// sequence gets `first`, and one after it `end`, so it sees nothing.
func.func @bound(%i: !I, %queries: index, %shift: index, %first: index, %end: index) -> !I {
  %zeros = arith.constant dense<0> : !I
  %counts = func.call @spread(%queries) : (index) -> !I
  %shifts = func.call @spread(%shift) : (index) -> !I
  %firsts = func.call @spread(%first) : (index) -> !I
  %ends = func.call @spread(%end) : (index) -> !I
  %shifted = arith.addi %i, %shifts : !I
  %capped = arith.minsi %shifted, %ends : !I
  %clamped = arith.maxsi %capped, %firsts : !I
  %early = arith.cmpi slt, %i, %zeros : !I
  %late = arith.cmpi sge, %i, %counts : !I
  %begun = arith.select %early, %firsts, %clamped : !B, !I
  %bound = arith.select %late, %ends, %begun : !B, !I
  return %bound : !I
}

tile.kernel @attention_ranges(%ranges: i32[B, 2, M], %q_starts: i32[P] if #PACKED,
                              %k_starts: i32[S] if #HAS_STARTS, %k_ends: i32[S] if #HAS_ENDS,
                              %keys: index, %left: index, %right: index, %bottom_right: i1) {
  %packed = arith.constant #PACKED
  %has_starts = arith.constant #HAS_STARTS
  %has_ends = arith.constant #HAS_ENDS
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %bm = arith.constant #BM
  %offsets = tile.iota : !I
  %sequences = scf.if %packed -> index {
    %bounds = tile.dim %q_starts along 0
    %count = arith.subi %bounds, %c1 : index
    scf.yield %count : index
  } else {
    scf.yield %B : index
  }

  tile.grid (%s) to (%sequences) step (1) {
    %next = arith.addi %s, %c1 : index
    // The first and the last sequence also fill the rows that lie outside them all.
    %b, %q_first, %q_end, %from, %to = scf.if %packed -> (index, index, index, index, index) {
      %first = func.call @entry(%q_starts, %s, %c0, %M) : (!tile.ref, index, index, index) -> index
      %end = func.call @entry(%q_starts, %next, %first, %M)
          : (!tile.ref, index, index, index) -> index
      %is_first = arith.cmpi eq, %s, %c0 : index
      %is_last = arith.cmpi eq, %next, %sequences : index
      %own_from = arith.select %is_first, %c0, %first : index
      %own_to = arith.select %is_last, %M, %end : index
      scf.yield %c0, %first, %end, %own_from, %own_to : index, index, index, index, index
    } else {
      scf.yield %s, %c0, %M, %c0, %M : index, index, index, index, index
    }
    %k_first = scf.if %has_starts -> index {
      %given = func.call @entry(%k_starts, %s, %c0, %keys)
          : (!tile.ref, index, index, index) -> index
      scf.yield %given : index
    } else {
      scf.yield %c0 : index
    }
    %k_end = scf.if %has_ends -> index {
      %given = func.call @entry(%k_ends, %s, %k_first, %keys)
          : (!tile.ref, index, index, index) -> index
      scf.yield %given : index
    } else {
      scf.yield %keys : index
    }

    %queries = arith.subi %q_end, %q_first : index
    %flush = arith.subi %k_end, %queries : index
    %diagonal = arith.select %bottom_right, %flush, %k_first : index
    // Read as unsigned, a negative side is as wide as any can need to be.
    %widest = arith.addi %queries, %keys : index
    %before = arith.minui %left, %widest : index
    %after = arith.minui %right, %widest : index
    %low = arith.subi %diagonal, %before : index
    %last = arith.addi %diagonal, %after : index
    %high = arith.addi %last, %c1 : index

    %count = arith.subi %to, %from : index
    %own = tile.view %ranges along 2 from %from size %count
    %lead = arith.subi %from, %q_first : index
    scf.for %m = %c0 to %count step %bm {
      %start = arith.addi %lead, %m : index
      %starts = func.call @spread(%start) : (index) -> !I
      %i = arith.addi %starts, %offsets : !I
      %firsts = func.call @bound(%i, %queries, %low, %k_first, %k_end)
          : (!I, index, index, index, index) -> !I
      %ends = func.call @bound(%i, %queries, %high, %k_first, %k_end)
          : (!I, index, index, index, index) -> !I
      tile.store %own[%b, 0, %m], %firsts : !I
      tile.store %own[%b, 1, %m], %ends : !I
    }
  }
}

!Turn = !tile.of<i32, 128>

// For each key, the first and the end of the queries that see it. Those count the queries
// whose end, and whose first, is at or below the key.
tile.kernel @turn_ranges(%ranges: i32[B, 2, M], %key_ranges: i32[B, 2, N]) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c31 = arith.constant 31 : i32
  %highest = arith.constant 0x40000000 : i32
  %ones = arith.constant dense<1> : !Turn
  %none = arith.constant dense<0> : !Turn
  %sides = arith.constant 2 : index
  %end_side = arith.constant 1 : index
  %queries = arith.index_cast %M : index to i32
  %most = tile.broadcast %queries : i32 to !Turn
  %offsets = tile.iota : !Turn
  tile.grid (%b, %side, %n) to (%B, %sides, %N) step (1, 1, 128) {
    %other = arith.subi %end_side, %side : index
    %n_i32 = arith.index_cast %n : index to i32
    %ns = tile.broadcast %n_i32 : i32 to !Turn
    %keys = arith.addi %ns, %offsets : !Turn
    // The bounds are in order, so each trip finds one bit of the count.
    %counts = scf.for %i = %c0 to %c31 step %c1 iter_args(%known = %none) -> !Turn : i32 {
      %bit = arith.shrui %highest, %i : i32
      %bits = tile.broadcast %bit : i32 to !Turn
      %tried = arith.addi %known, %bits : !Turn
      %last = arith.subi %tried, %ones : !Turn
      %bounds = tile.gather %ranges[%b, %other, %last] : !Turn at index, index, !Turn
      %exists = arith.cmpi sle, %tried, %most : !Turn
      %reached = arith.cmpi sle, %bounds, %keys : !Turn
      %holds = arith.andi %exists, %reached : !tile.of<i1, 128>
      %next = arith.select %holds, %tried, %known : !tile.of<i1, 128>, !Turn
      scf.yield %next : !Turn
    }
    tile.store %key_ranges[%b, %side, %n], %counts : !Turn
  }
}
