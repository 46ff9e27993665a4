// Flash attention, forward. For each of H heads:
//   o = T(softmax(q @ transpose(k) / sqrt(D)) @ v)
// With CAUSAL, query m sees the keys from 0 to m. A query that sees no key, or
// only keys that score minus infinity, gets zeros.
//
// The loop of dots can fail where the true result is finite: a score or a sum
// may overflow, and a hidden value's weight of zero does not hide its NaN. To
// guard against that would slow every trip. So each tile is checked once, at its
// end, and one that fails is made again, slowly, by @attend_key_by_key.

!T      = bf16  // or f16
#D      = 128 : index  // a multiple of 8, up to 256
#CAUSAL = false
#Wide   = #tile.index<(#D - 1) floordiv 128>
#Narrow = #tile.index<1 - ((#D - 1) floordiv 64) ceildiv 4>
#BM     = #tile.any_of<128 + 64 * #Narrow, 128, 64>
#BN     = #tile.any_of<128 floordiv (1 + #Wide), 64, 32>

// The width of a head's tiles. Loads pad it with zeros, and stores clip it.
#Step = #tile.index<32 + 32 * #Wide>
#W    = #tile.index<(#D ceildiv #Step) * #Step>
// Key by key, the registers hold only half of a tile's rows.
#Half = #tile.index<#BM floordiv 2>

!Q     = !tile.of<!T, #BM, #W>
!KV    = !tile.of<!T, #BN, #W>
!Kt    = !tile.of<!T, #W, #BN>
!S     = !tile.of<f32, #BM, #BN>
!P     = !tile.of<!T, #BM, #BN>
!O     = !tile.of<f32, #BM, #W>
!Rows  = !tile.of<f32, #BM>
!RowT  = !tile.of<!T, #BM>
!RowI  = !tile.of<i32, #BM>
!KeyI  = !tile.of<i32, #BN>
!BothI = !tile.of<i32, #BM, #BN>
!One   = !tile.of<!T, #W>
!HalfT = !tile.of<!T, #Half, #W>
!Half  = !tile.of<f32, #Half, #W>
!Each  = !tile.of<f32, #Half>
!EachI = !tile.of<i32, #Half>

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

// Whether each of the first `count` rows of acc * inverse is finite as a T, and
// has a top that is less than `limit` from zero.
func.func @is_sound(%acc: !O, %inverse: !Rows, %top: !Rows, %count: index, %limit: f32) -> i1 {
  %zeros = arith.constant dense<0.0> : !Rows
  %largest = tile.reduce absmax %acc by rows : !O to !Rows
  %mean = arith.mulf %largest, %inverse : !Rows
  %out = tile.convert %mean : !Rows to !RowT
  %wide = tile.convert %out : !RowT to !Rows
  // Zero times an infinity is NaN, and NaN is not less than the limit.
  %marked = math.fma %wide, %zeros, %top : !Rows
  %count_i32 = arith.index_cast %count : index to i32
  %counts = tile.broadcast %count_i32 : i32 to !RowI
  %rows = tile.iota : !RowI
  %inside = arith.cmpi slt, %rows, %counts : !RowI
  %counted = arith.select %inside, %marked, %zeros : !tile.of<i1, #BM>, !Rows
  %worst = tile.reduce absmax %counted : !Rows to f32
  %sound = arith.cmpf olt, %worst, %limit : f32
  return %sound : i1
}

// exp2((low - high) * unit * factor), though unit * factor may be past f32.
func.func @weigh(%low: !Each, %high: !Each, %unit: !Each, %factor: f32) -> !Each {
  %gap = arith.subf %low, %high : !Each
  %in_units = arith.mulf %gap, %unit : !Each
  %power = tile.scale %in_units by %factor : !Each, f32
  %weight = math.exp2 %power fastmath<afn> : !Each
  return %weight : !Each
}

// Half a tile of queries, from row m, over the keys before `end`. Nothing here
// can overflow, and no hidden key or value takes part.
func.func @attend_key_by_key(%q: !tile.ref, %k: !tile.ref, %v: !tile.ref, %o: !tile.ref,
                             %h: index, %m: index, %end: index, %factor: f32) {
  %causal = arith.constant #CAUSAL
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %no_mean = arith.constant dense<0.0> : !Half
  %zeros = arith.constant dense<0.0> : !Each
  %ones = arith.constant dense<1.0> : !Each
  %lowest = arith.constant dense<0xFF7FFFFF> : !Each
  %hidden = arith.constant dense<0xFF800000> : !Each
  %exponents = arith.constant dense<0x7F800000> : !EachI

  // Each query is divided by a power of two, 4096 units, that leaves the sum of
  // its magnitudes at most 1/2. No finite key can then make a score overflow.
  %queries = tile.load %q[%h, %m, %c0] : !HalfT
  %wide = tile.convert %queries : !HalfT to !Half
  %largest = tile.reduce absmax %wide by rows : !Half to !Each
  %size = arith.maximumf %largest, %ones : !Each
  %size_bits = arith.bitcast %size : !Each to !EachI
  %unit_bits = arith.andi %size_bits, %exponents : !EachI
  %unit = arith.bitcast %unit_bits : !EachI to !Each
  %fraction = arith.constant dense<0.000244140625> : !Each
  %shrink = arith.divf %fraction, %unit : !Each
  %small = tile.scale %wide by rows %shrink : !Half, !Each
  %units = arith.constant 4096.0 : f32
  %rest = arith.mulf %factor, %units : f32

  // This carries the mean so far, which unlike a sum stays among the values.
  %all:3 = scf.for %n = %c0 to %end step %c1
      iter_args(%mean = %no_mean, %sum = %zeros, %top = %lowest) -> (!Half, !Each, !Each) {
    %ahead = arith.subi %n, %m : index
    %past = arith.maxsi %ahead, %c0 : index
    %first = arith.select %causal, %past, %c0 : index
    %first_i32 = arith.index_cast %first : index to i32
    %firsts = tile.broadcast %first_i32 : i32 to !EachI
    %rows = tile.iota : !EachI
    %sees = arith.cmpi sge, %rows, %firsts : !EachI

    %key = tile.load %k[%h, %n, %c0] : !One
    %products = tile.rowvec mul %small, %key : !Half, !One
    %raw = tile.reduce sum %products by rows : !Half to !Each
    %s = arith.select %sees, %raw, %hidden : !tile.of<i1, #Half>, !Each
    %next_top = arith.maximumf %top, %s : !Each
    %weight = func.call @weigh(%s, %next_top, %unit, %rest) : (!Each, !Each, !Each, f32) -> !Each
    %decay = func.call @weigh(%top, %next_top, %unit, %rest) : (!Each, !Each, !Each, f32) -> !Each
    %old_sum = arith.mulf %sum, %decay : !Each
    %next_sum = arith.addf %old_sum, %weight : !Each
    // The top's weight is 1, so this changes only a sum of nothing.
    %total = arith.maximumf %next_sum, %ones : !Each
    %old_share = arith.divf %old_sum, %total : !Each
    %share = arith.divf %weight, %total : !Each

    %value = tile.load %v[%h, %n, %c0] : !One
    %shares = tile.broadcast %share by rows : !Each to !Half
    %own = tile.rowvec mul %shares, %value : !Half, !One
    %old = tile.scale %mean by rows %old_share : !Half, !Each
    %both = arith.addf %old, %own : !Half
    %seen = tile.broadcast %sees by rows : !tile.of<i1, #Half> to !tile.of<i1, #Half, #W>
    %next_mean = arith.select %seen, %both, %mean : !tile.of<i1, #Half, #W>, !Half
    scf.yield %next_mean, %next_sum, %next_top : !Half, !Each, !Each
  }
  %out = tile.convert %all#0 : !Half to !HalfT
  tile.store %o[%h, %m, %c0], %out : !HalfT
  return
}

tile.kernel @attention(%q: !T[H, M, #D], %k: !T[H, N, #D], %v: !T[H, N, #D], out %o: !T[H, M, #D]) {
  %causal = arith.constant #CAUSAL
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %bm = arith.constant #BM
  %bn = arith.constant #BN
  %half = arith.constant #Half
  %no_scores = arith.constant dense<0.0> : !S
  %no_output = arith.constant dense<0.0> : !O
  %no_sum = arith.constant dense<0.0> : !Rows
  %ones = arith.constant dense<1.0> : !Rows

  // A top is rounded. Below 2^23, that leaves the largest weight near 1. It starts
  // finite, so that a first block of minus infinities just weighs nothing.
  %limit = arith.constant 8388608.0 : f32
  %floor = arith.negf %limit : f32
  %no_top = tile.broadcast %floor : f32 to !Rows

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
  // The stores and reductions of the slow way would narrow the default chunk.
  tile.grid (%h, %i) to (%H, %M) step (1, #BM)
      schedule {dynamic = #CAUSAL, swizzle = #tile.index<1 + 1023 * #CAUSAL>, chunk = 64} {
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

      %left = arith.subi %end, %n : index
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

    %inverse = arith.divf %ones, %all#1 fastmath<afn> : !Rows
    %below = arith.subi %M, %m : index
    %rows = arith.minsi %below, %bm : index
    %sound = func.call @is_sound(%all#0, %inverse, %all#2, %rows, %limit)
        : (!O, !Rows, !Rows, index, f32) -> i1
    scf.if %sound {
      %mean = tile.scale %all#0 by rows %inverse : !O, !Rows
      %out = tile.convert %mean : !O to !Q
      tile.store %o[%h, %m, %c0], %out : !Q
    } else {
      func.call @attend_key_by_key(%q, %k, %v, %o, %h, %m, %end, %factor)
          : (!tile.ref, !tile.ref, !tile.ref, !tile.ref, index, index, index, f32) -> ()
      %middle = arith.addi %m, %half : index
      func.call @attend_key_by_key(%q, %k, %v, %o, %h, %middle, %end, %factor)
          : (!tile.ref, !tile.ref, !tile.ref, !tile.ref, index, index, index, f32) -> ()
    }
  }
}
