// Sorts a router's choices into blocks of BM rows, each for one expert, as moe_up and moe_down
// take them. Slot s is a choice of token s floordiv top. An expert's slots keep their order.
// Choices outside 0 to count - 1 go last, as the expert `count`, with weights of 0.
// Padding has a slot and a token of -1 and a weight of 0. A block of it has the expert -1.
//
// No expert waits for another's count: with b slots before its own, expert e starts at block
// b floordiv BM + min(e, b). That leaves each enough room, and at most one block to spare.
// So P must be at least BM * (N floordiv BM + min(count + 1, N)); later rows are dropped.

!ID     = i32  // or i64
!WEIGHT = f32
#BM     = 128 : index
#BN     = 2048 : index

!Chosen = !tile.of<!ID, #BN>
!Given  = !tile.of<!WEIGHT, #BN>
!Wide   = !tile.of<index, #BN>
!I      = !tile.of<i32, #BN>
!F      = !tile.of<f32, #BN>
!Mask   = !tile.of<i1, #BN>

// Which of BN slots chose an expert before e, and which chose e.
func.func @compare(%choices: !tile.ref, %n: index, %e: index, %count: index) -> (!Mask, !Mask) {
  %stored = tile.load %choices[%n] : !Chosen
  %inside = tile.in_bounds %choices[%n] : !Mask
  %chosen = arith.index_cast %stored : !Chosen to !Wide
  %last = tile.broadcast %count : index to !Wide
  %expert = arith.minui %chosen, %last : !Wide
  %own = tile.broadcast %e : index to !Wide
  %less = arith.cmpi ult, %expert, %own : !Wide
  %equal = arith.cmpi eq, %expert, %own : !Wide
  %earlier = arith.andi %less, %inside : !Mask
  %same = arith.andi %equal, %inside : !Mask
  return %earlier, %same : !Mask, !Mask
}

func.func @plus_count(%sofar: index, %mask: !Mask) -> index {
  %ones = arith.extui %mask : !Mask to !I
  %sum = tile.reduce sum %ones : !I to i32
  %wide = arith.index_cast %sum : i32 to index
  %total = arith.addi %sofar, %wide : index
  return %total : index
}

func.func @first_row(%e: index, %before: index) -> index {
  %bm = arith.constant #BM
  %full = arith.divui %before, %bm : index
  %partial = arith.minui %e, %before : index
  %block = arith.addi %full, %partial : index
  %row = arith.muli %block, %bm : index
  return %row : index
}

tile.kernel @moe_sort(%choices: !ID[N], %choice_weights: !WEIGHT[N], %top: i32, %count: index,
                      out %slots: i32[P], out %tokens: i32[P], out %weights: f32[P],
                      out %experts: i32[P ceildiv #BM]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %bm = arith.constant #BM
  %bn = arith.constant #BN
  %none = arith.constant -1 : index
  %nothing = arith.constant dense<-1> : !I
  %zero = arith.constant dense<0.0> : !F
  %iota = tile.iota : !I
  tile.grid (%e) to (%count + 1) step (1) schedule {warpgroups = 4, occupancy = 1} {
    %before, %own = scf.for %n = %c0 to %N step %bn
        iter_args(%before_sum = %c0, %own_sum = %c0) -> (index, index) {
      %earlier, %same = func.call @compare(%choices, %n, %e, %count)
          : (!tile.ref, index, index, index) -> (!Mask, !Mask)
      %before_next = func.call @plus_count(%before_sum, %earlier) : (index, !Mask) -> index
      %own_next = func.call @plus_count(%own_sum, %same) : (index, !Mask) -> index
      scf.yield %before_next, %own_next : index, index
    }
    %first = func.call @first_row(%e, %before) : (index, index) -> index
    %next_e = arith.addi %e, %c1 : index
    %through = arith.addi %before, %own : index
    %next_first = func.call @first_row(%next_e, %through) : (index, index) -> index
    %is_last = arith.cmpi eq, %e, %count : index
    %end = arith.select %is_last, %P, %next_first : index

    %filled = scf.for %n = %c0 to %N step %bn iter_args(%row = %first) -> index {
      %earlier, %same = func.call @compare(%choices, %n, %e, %count)
          : (!tile.ref, index, index, index) -> (!Mask, !Mask)
      %ones = arith.extui %same : !Mask to !I
      %ranks = tile.cumsum %ones : !I
      %previous = arith.subi %row, %c1 : index
      %previous32 = arith.index_cast %previous : index to i32
      %base = tile.broadcast %previous32 : i32 to !I
      %rows = arith.addi %base, %ranks : !I
      %n32 = arith.index_cast %n : index to i32
      %start = tile.broadcast %n32 : i32 to !I
      %slot = arith.addi %start, %iota : !I
      %tops = tile.broadcast %top : i32 to !I
      %token = arith.divui %slot, %tops : !I
      %given = tile.load %choice_weights[%n] : !Given
      %wide = tile.convert %given : !Given to !F
      %weight = arith.select %is_last, %zero, %wide : !F
      tile.scatter %slots[%rows], %slot if %same : !I at !I
      tile.scatter %tokens[%rows], %token if %same : !I at !I
      tile.scatter %weights[%rows], %weight if %same : !F at !I
      %next = func.call @plus_count(%row, %same) : (index, !Mask) -> index
      scf.yield %next : index
    }

    %spare = arith.subi %end, %filled : index
    %spare_slots = tile.view %slots along 0 from %filled size %spare
    %spare_tokens = tile.view %tokens along 0 from %filled size %spare
    %spare_weights = tile.view %weights along 0 from %filled size %spare
    scf.for %p = %c0 to %spare step %bn {
      tile.store %spare_slots[%p], %nothing : !I
      tile.store %spare_tokens[%p], %nothing : !I
      tile.store %spare_weights[%p], %zero : !F
    }
    scf.for %p = %first to %end step %bm {
      %used = arith.cmpi slt, %p, %filled : index
      %expert = arith.select %used, %e, %none : index
      %expert32 = arith.index_cast %expert : index to i32
      %block = arith.divui %p, %bm : index
      tile.scatter %experts[%block], %expert32 : i32 at index
    }
  }
}
