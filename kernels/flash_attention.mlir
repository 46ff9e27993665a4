// Attention for training and for serving. docs/attention.md describes the arguments.
//   o = T(softmax(cap(scale * q @ transpose(k))) @ v), over the keys that each query sees
//
// Query m of batch b sees the keys from ranges[b, 0, m] up to ranges[b, 1, m]. Neither
// bound may fall as m rises. Masks, windows, padding and sequences all come down to that.
//
// The forward pass is @forward, then @finish_forward. The backward pass is @turn_ranges
// of attention_ranges.mlir, @start_backward, @backward_q unless ADDS_DQ, and @backward_kv,
// then @finish_backward.
//
// A loop of dots can fail where the true result is finite: a score or a sum may
// overflow, and a weight of zero does not hide a NaN. To guard against that would
// slow every trip. So a failure shows as NaN or an infinity, and the kernel that
// finishes the pass makes those rows again, slowly and with no dots.

!T       = bf16  // or f16
#D       = 128 : index      // the width of a query or a key
#DV      = #tile.index<#D>  // the width of a value
#SOFTCAP = false
#PAGED   = false  // k and v are a cache, and a table lists each sequence's pages
#PAGE    = 1073741824 : index  // with PAGED: the keys in a page. The default suits one page each
#PACKED  = false  // with PAGED: the sequences' queries lie end to end in one batch
#GATHER  = false  // with PAGED: pages are small, so a trip takes its rows from several
#V_IN_K  = false  // a value is the start of its key, as in MLA
#PARTS   = false  // several grid points share a query's keys
#BLOCKS  = 0 : index  // on each SM, in @forward; 0 leaves it to the compiler
#STAGES  = #tile.index<2 * #BLOCKS>  // with more loads in flight, some blocks would lag
#ADDS_DQ = false  // @backward_kv adds up dq too: that saves two dots of seven, but sums in any order

// A grid point holds BM queries and takes BN keys a trip. In the backward pass it
// holds BM of either, and takes BT of the other. A kernel with no dots takes R rows.
// ROWS and KEYS give the defaults of BM and BN, which can still shrink to fit.
#Wide = #tile.index<((#D + #DV - 1) floordiv 256) ceildiv 8>
#ROWS = 128 : index
#KEYS = #tile.index<128 floordiv (1 + #Wide)>
#BM   = #tile.any_of<#ROWS, 64, 32, 16>
#BN   = #tile.any_of<#KEYS, 64, 32, 16>
#BT   = #tile.any_of<64 floordiv (1 + #Wide), 32, 16>
#R    = #tile.index<16 floordiv (1 + #Wide)>

// The widths of tiles. Loads pad them with zeros, and stores clip them. With few
// rows, the tensor cores take 64 columns at a time.
#Step = #tile.index<64 - 32 * ((#BM floordiv 64) ceildiv 16)>
#W    = #tile.index<(#D ceildiv #Step) * #Step>
#WV   = #tile.index<(#DV ceildiv #Step) * #Step>

// Whether each trip stays within a page.
#ByPages = #tile.is<#tile.index<#PAGED * (1 - #GATHER)>, 1 : index>

!Part  = !tile.if<#PARTS, f32, !T>
!Rows  = !tile.of<f32, #BM>
!RowI  = !tile.of<i32, #BM>
!Each  = !tile.of<f32, #R>
!EachI = !tile.of<i32, #R>
!EachB = !tile.of<i1, #R>
// R rows, or one, as wide as a key; and as wide as a value.
!X     = !tile.of<f32, #R, #W>
!XT    = !tile.of<!T, #R, #W>
!X1    = !tile.of<f32, #W>
!X1T   = !tile.of<!T, #W>
!Y     = !tile.of<f32, #R, #WV>
!YT    = !tile.of<!T, #R, #WV>
!Y1    = !tile.of<f32, #WV>
!Y1T   = !tile.of<!T, #WV>

// Scores count in powers of two. Below this limit, the rounding of a row's top
// score leaves its largest weight near 1.
#Log2e = 1.44269504 : f32
#Ln2   = 0.693147181 : f32
#Limit = 8388608.0 : f32

//===- Which keys a query sees, and where they lie ------------------------===//

// In 32 bits, which takes far fewer instructions and registers.
func.func @divide(%x: index, %by: index) -> index {
  %narrow_x = arith.index_cast %x : index to i32
  %narrow_by = arith.index_cast %by : index to i32
  %narrow = arith.divui %narrow_x, %narrow_by : i32
  %quotient = arith.index_castui %narrow : i32 to index
  return %quotient : index
}

func.func @divide_up(%x: index, %by: index) -> index {
  %c1 = arith.constant 1 : index
  %most = arith.subi %by, %c1 : index
  %raised = arith.addi %x, %most : index
  %quotient = func.call @divide(%raised, %by) : (index, index) -> index
  return %quotient : index
}

// The first and the end of what row m meets.
func.func @range(%ranges: !tile.ref, %b: index, %m: index) -> (index, index) {
  %stored_first = tile.load_scalar %ranges[%b, 0, %m] : i32
  %stored_end = tile.load_scalar %ranges[%b, 1, %m] : i32
  %first = arith.index_cast %stored_first : i32 to index
  %end = arith.index_cast %stored_end : i32 to index
  return %first, %end : index, index
}

// For the tile from row m, short of row `rows`: the first and the end of what any
// of its rows meets, and of what they all do.
func.func @range_of_tile(%ranges: !tile.ref, %b: index, %m: index, %rows: index)
    -> (index, index, index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %bm = arith.constant #BM
  %below = arith.addi %m, %bm : index
  %after = arith.minsi %below, %rows : index
  %last = arith.subi %after, %c1 : index
  %top:2 = func.call @range(%ranges, %b, %m) : (!tile.ref, index, index) -> (index, index)
  %bottom:2 = func.call @range(%ranges, %b, %last) : (!tile.ref, index, index) -> (index, index)
  %has_rows = arith.cmpi slt, %m, %rows : index
  %any_end = arith.select %has_rows, %bottom#1, %c0 : index
  return %top#0, %any_end, %bottom#0, %top#1 : index, index, index, index
}

func.func @to_rows(%x: index) -> !RowI {
  %narrow = arith.index_cast %x : index to i32
  %each = tile.broadcast %narrow : i32 to !RowI
  return %each : !RowI
}

// Each row's part of the positions from n up to `end`, counted from n: its start and its length.
func.func @narrow(%firsts: !RowI, %ends: !RowI, %n: index, %end: index) -> (!RowI, !RowI) {
  %ns = func.call @to_rows(%n) : (index) -> !RowI
  %limits = func.call @to_rows(%end) : (index) -> !RowI
  %from = arith.maxsi %firsts, %ns : !RowI
  %capped = arith.minsi %ends, %limits : !RowI
  %to = arith.maxsi %capped, %from : !RowI
  %starts = arith.subi %from, %ns : !RowI
  %lengths = arith.subi %to, %from : !RowI
  return %starts, %lengths : !RowI, !RowI
}

// Whether the positions from n up to `after` are not all among those from `first` up to `end`.
func.func @sticks_out(%n: index, %after: index, %first: index, %end: index) -> i1 {
  %early = arith.cmpi slt, %n, %first : index
  %late = arith.cmpi sgt, %after, %end : index
  %either = arith.ori %early, %late : i1
  return %either : i1
}

// Keys are taken in blocks of `width`, from `first` on. Unless they are gathered, each page
// starts a new block. Gives the number of the first block with keys from `first` up to `end`,
// and how many there are.
func.func @blocks(%first: index, %end: index, %width: index) -> (index, index) {
  %by_pages = arith.constant #ByPages
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %keys = arith.subi %end, %first : index
  %all:2 = scf.if %by_pages -> (index, index) {
    %last = arith.subi %end, %c1 : index
    %from = func.call @block_in_pages(%first, %width) : (index, index) -> index
    %to = func.call @block_in_pages(%last, %width) : (index, index) -> index
    %apart = arith.subi %to, %from : index
    %spanned = arith.addi %apart, %c1 : index
    scf.yield %from, %spanned : index, index
  } else {
    %spanned = func.call @divide_up(%keys, %width) : (index, index) -> index
    scf.yield %c0, %spanned : index, index
  }
  %any = arith.cmpi sgt, %keys, %c0 : index
  %count = arith.select %any, %all#1, %c0 : index
  return %all#0, %count : index, index
}

func.func @block_in_pages(%n: index, %width: index) -> index {
  %page_size = arith.constant #PAGE
  %per_page = func.call @divide_up(%page_size, %width) : (index, index) -> index
  %slot = func.call @divide(%n, %page_size) : (index, index) -> index
  %base = arith.muli %slot, %page_size : index
  %offset = arith.subi %n, %base : index
  %own = func.call @divide(%offset, %width) : (index, index) -> index
  %earlier = arith.muli %slot, %per_page : index
  %j = arith.addi %earlier, %own : index
  return %j : index
}

// Block j of sequence s: its page, the key that starts that page, and its own first key and end.
func.func @block(%table: !tile.ref, %s: index, %j: index, %first: index, %width: index)
    -> (index, index, index, index) {
  %page_size = arith.constant #PAGE
  %by_pages = arith.constant #ByPages
  %c0 = arith.constant 0 : index
  %all:4 = scf.if %by_pages -> (index, index, index, index) {
    %per_page = func.call @divide_up(%page_size, %width) : (index, index) -> index
    %slot = func.call @divide(%j, %per_page) : (index, index) -> index
    %stored = tile.load_scalar %table[%s, %slot] : i32
    %page = arith.index_cast %stored : i32 to index
    %base = arith.muli %slot, %page_size : index
    %earlier = arith.muli %slot, %per_page : index
    %own = arith.subi %j, %earlier : index
    %offset = arith.muli %own, %width : index
    %start = arith.addi %base, %offset : index
    %n = arith.maxsi %start, %first : index
    %block_end = arith.addi %start, %width : index
    %page_end = arith.addi %base, %page_size : index
    %after = arith.minsi %block_end, %page_end : index
    scf.yield %page, %base, %n, %after : index, index, index, index
  } else {
    %offset = arith.muli %j, %width : index
    %n = arith.addi %first, %offset : index
    %after = arith.addi %n, %width : index
    scf.yield %s, %c0, %n, %after : index, index, index, index
  }
  return %all#0, %all#1, %all#2, %all#3 : index, index, index, index
}

//===- The slow way: one query with R keys, or one key with R queries -----===//

// The power of two at or below each size, which is at least `least`.
func.func @unit(%sizes: !Each, %least: f32) -> !Each {
  %exponents = arith.constant dense<0x7F800000> : !EachI
  %floor = tile.broadcast %least : f32 to !Each
  %size = arith.maximumf %sizes, %floor : !Each
  %bits = arith.bitcast %size : !Each to !EachI
  %unit_bits = arith.andi %bits, %exponents : !EachI
  %unit = arith.bitcast %unit_bits : !EachI to !Each
  return %unit : !Each
}

// Sums each row in integers, so that every kernel gets the same bits in any order.
// One bit of a huge score decides its weight.
func.func @sum_repeatably(%x: !X) -> !Each {
  %normal = arith.constant 0x00800000 : f32
  %up = arith.constant 1099511627776.0 : f32
  %ones = arith.constant dense<1.0> : !Each
  %down = arith.constant dense<0x2B800000> : !Each
  %infinite = arith.constant dense<0x7F800000> : !Each
  %largest = tile.reduce absmax %x by rows : !X to !Each
  %unit = func.call @unit(%largest, %normal) : (!Each, f32) -> !Each
  %inverse = arith.divf %ones, %unit : !Each
  %ratios = tile.scale %x by rows %inverse : !X, !Each
  %large = tile.scale %ratios by %up : !X, f32
  %whole = arith.fptosi %large : !X to !tile.of<i64, #R, #W>
  %total = tile.reduce sum %whole by rows : !tile.of<i64, #R, #W> to !tile.of<i64, #R>
  %rounded = arith.sitofp %total : !tile.of<i64, #R> to !Each
  %in_units = arith.mulf %rounded, %down : !Each
  %exact = arith.mulf %in_units, %unit : !Each
  %plain = tile.reduce sum %x by rows : !X to !Each
  %finite = arith.cmpf olt, %largest, %infinite : !Each
  %sum = arith.select %finite, %exact, %plain : !EachB, !Each
  return %sum : !Each
}

// The score of each query with the key in its row, as a product of three: a number,
// a unit and a factor. Together they may be past f32. Only the first `count` rows score.
func.func @scores(%queries: !X, %keys: !X, %count: index, %scale: f32, %softcap: f32)
    -> (!Each, !Each, f32) {
  %capped = arith.constant #SOFTCAP
  %log2e = arith.constant #Log2e
  %one = arith.constant 1.0 : f32
  %units = arith.constant 4096.0 : f32
  %fraction = arith.constant dense<0.000244140625> : !Each
  %hidden = arith.constant dense<0xFF800000> : !Each

  // Divided by 4096 units, a query's magnitudes sum to 1/2 at most. No finite key
  // can then make a score overflow.
  %largest = tile.reduce absmax %queries by rows : !X to !Each
  %unit = func.call @unit(%largest, %one) : (!Each, f32) -> !Each
  %shrink = arith.divf %fraction, %unit : !Each
  %small = tile.scale %queries by rows %shrink : !X, !Each
  %products = arith.mulf %small, %keys : !X
  %raw = func.call @sum_repeatably(%products) : (!X) -> !Each
  %rest = arith.mulf %scale, %units : f32
  %all:3 = scf.if %capped -> (!Each, !Each, f32) {
    %ones = arith.constant dense<1.0> : !Each
    %steepness = arith.divf %rest, %softcap : f32
    %in_units = arith.mulf %raw, %unit : !Each
    %angle = tile.scale %in_units by %steepness : !Each, f32
    %bent = math.tanh %angle : !Each
    scf.yield %bent, %ones, %softcap : !Each, !Each, f32
  } else {
    scf.yield %raw, %unit, %rest : !Each, !Each, f32
  }
  %factor = arith.mulf %all#2, %log2e : f32

  %count_i32 = arith.index_cast %count : index to i32
  %counts = tile.broadcast %count_i32 : i32 to !EachI
  %rows = tile.iota : !EachI
  %seen = arith.cmpi slt, %rows, %counts : !EachI
  %s = arith.select %seen, %all#0, %hidden : !EachB, !Each
  return %s, %all#1, %factor : !Each, !Each, f32
}

// (low - high) * unit * factor
func.func @gap(%low: !Each, %high: !Each, %unit: !Each, %factor: f32) -> !Each {
  %gap = arith.subf %low, %high : !Each
  %in_units = arith.mulf %gap, %unit : !Each
  %power = tile.scale %in_units by %factor : !Each, f32
  return %power : !Each
}

// One step of one query's softmax. Its top and its sum are the same in every row.
// Gives both anew, the share that each of these keys has, and that of the earlier ones.
func.func @absorb(%top: !Each, %sum: !Each, %s: !Each, %unit: !Each, %factor: f32)
    -> (!Each, !Each, !Each, !Each) {
  %ones = arith.constant dense<1.0> : !Each
  %best = tile.reduce max %s : !Each to f32
  %own_top = tile.broadcast %best : f32 to !Each
  %next_top = arith.maximumf %top, %own_top : !Each
  %power = func.call @gap(%s, %next_top, %unit, %factor) : (!Each, !Each, !Each, f32) -> !Each
  %fall = func.call @gap(%top, %next_top, %unit, %factor) : (!Each, !Each, !Each, f32) -> !Each
  %weights = math.exp2 %power : !Each
  %decay = math.exp2 %fall : !Each
  %added = tile.reduce sum %weights : !Each to f32
  %own_sum = tile.broadcast %added : f32 to !Each
  %old_sum = arith.mulf %sum, %decay : !Each
  %both = arith.addf %old_sum, %own_sum : !Each
  // The top's weight is 1, so this changes only a sum of nothing.
  %total = arith.maximumf %both, %ones : !Each
  %shares = arith.divf %weights, %total : !Each
  %old_share = arith.divf %old_sum, %total : !Each
  return %next_top, %both, %shares, %old_share : !Each, !Each, !Each, !Each
}

// The sum of the rows, each times its weight. A weight of zero hides even a NaN.
func.func @mix_x(%rows: !X, %weights: !Each) -> !X1 {
  %zeros = arith.constant dense<0.0> : !X
  %each = tile.broadcast %weights by rows : !Each to !X
  %counts = arith.cmpf une, %each, %zeros : !X
  %kept = arith.select %counts, %rows, %zeros : !tile.of<i1, #R, #W>, !X
  %terms = arith.mulf %kept, %each : !X
  %sum = tile.reduce sum %terms by columns : !X to !X1
  return %sum : !X1
}

func.func @mix_y(%rows: !Y, %weights: !Each) -> !Y1 {
  %zeros = arith.constant dense<0.0> : !Y
  %each = tile.broadcast %weights by rows : !Each to !Y
  %counts = arith.cmpf une, %each, %zeros : !Y
  %kept = arith.select %counts, %rows, %zeros : !tile.of<i1, #R, #WV>, !Y
  %terms = arith.mulf %kept, %each : !Y
  %sum = tile.reduce sum %terms by columns : !Y to !Y1
  return %sum : !Y1
}

// R rows from row m on; or row m, R times over.
func.func @rows_x(%from: !tile.ref, %b: index, %h: index, %m: index) -> !X {
  %rows = tile.load %from[%b, %h, %m, 0] : !XT
  %wide = tile.convert %rows : !XT to !X
  return %wide : !X
}

func.func @rows_y(%from: !tile.ref, %b: index, %h: index, %m: index) -> !Y {
  %rows = tile.load %from[%b, %h, %m, 0] : !YT
  %wide = tile.convert %rows : !YT to !Y
  return %wide : !Y
}

func.func @row_x(%from: !tile.ref, %b: index, %h: index, %m: index) -> !X {
  %row = tile.load %from[%b, %h, %m, 0] : !X1T
  %wide = tile.convert %row : !X1T to !X1
  %rows = tile.broadcast %wide by columns : !X1 to !X
  return %rows : !X
}

func.func @row_y(%from: !tile.ref, %b: index, %h: index, %m: index) -> !Y {
  %row = tile.load %from[%b, %h, %m, 0] : !Y1T
  %wide = tile.convert %row : !Y1T to !Y1
  %rows = tile.broadcast %wide by columns : !Y1 to !Y
  return %rows : !Y
}

//===- The forward pass ---------------------------------------------------===//

!Q      = !tile.of<!T, #BM, #W>
!KeyI   = !tile.of<i32, #BN>
!Keys   = !tile.of<!T, #BN, #W>
!KeysT  = !tile.of<!T, #W, #BN>
!Values = !tile.of<!T, #BN, #WV>
!S      = !tile.of<f32, #BM, #BN>
!SI     = !tile.of<i32, #BM, #BN>
!P      = !tile.of<!T, #BM, #BN>
!O      = !tile.of<f32, #BM, #WV>
!Out    = !tile.of<!Part, #BM, #WV>

// The dots count in powers of two, after the cap if there is one. Gives what
// multiplies a dot before the cap's tanh, and what multiplies a score.
func.func @factors(%scale: f32, %softcap: f32) -> (f32, f32) {
  %capped = arith.constant #SOFTCAP
  %log2e = arith.constant #Log2e
  %steepness = arith.divf %scale, %softcap : f32
  %natural = arith.select %capped, %softcap, %scale : f32
  %factor = arith.mulf %natural, %log2e : f32
  return %steepness, %factor : f32, f32
}

// The page and the row of each of sequence s's keys from n on. From `end` on, a
// cache may hold anything, so those keys get a row that reads as zeros.
func.func @locate(%table: !tile.ref, %s: index, %n: index, %end: index) -> (!KeyI, !KeyI) {
  %page_size = arith.constant #PAGE
  %outside = arith.constant dense<-1> : !KeyI
  %n_i32 = arith.index_cast %n : index to i32
  %end_i32 = arith.index_cast %end : index to i32
  %size_i32 = arith.index_cast %page_size : index to i32
  %ns = tile.broadcast %n_i32 : i32 to !KeyI
  %ends = tile.broadcast %end_i32 : i32 to !KeyI
  %sizes = tile.broadcast %size_i32 : i32 to !KeyI
  %offsets = tile.iota : !KeyI
  %keys = arith.addi %ns, %offsets : !KeyI
  %slots = arith.divui %keys, %sizes : !KeyI
  %bases = arith.muli %slots, %sizes : !KeyI
  %own = arith.subi %keys, %bases : !KeyI
  %used = arith.cmpi slt, %keys, %ends : !KeyI
  %rows = arith.select %used, %own, %outside : !tile.of<i1, #BN>, !KeyI
  %pages = tile.gather %table[%s, %slots] : !KeyI at index, !KeyI
  return %pages, %rows : !KeyI, !KeyI
}

// Part z of o and lse is over share z of each query's keys. An lse of NaN marks a failure. With
// PACKED, sequence s has the rows from starts[s] up to starts[s + 1]. Its first `longest` are
// made.
tile.kernel @forward(%q: !T[B, H, M, #D], %k: !T[P, G, N, #D], %v: !T[P, G, N, #DV],
                     %ranges: i32[B, 2, M], %table: i32[S, L] if #PAGED,
                     %starts: i32[S + 1] if #PACKED, %longest: index if #PACKED,
                     %scale: f32, %softcap: f32,
                     %o: !Part[Z, B, H, M, #DV], %lse: f32[Z, B, H, M]) {
  %capped = arith.constant #SOFTCAP
  %v_in_k = arith.constant #V_IN_K
  %by_pages = arith.constant #ByPages
  %gathers = arith.constant #GATHER
  %packed = arith.constant #PACKED
  %in_parts = arith.constant #PARTS
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %bm = arith.constant #BM
  %bn = arith.constant #BN
  %ln2 = arith.constant #Ln2
  %limit = arith.constant #Limit
  %no_scores = arith.constant dense<0.0> : !S
  %hidden = arith.constant dense<0xFF800000> : !S
  %no_output = arith.constant dense<0.0> : !O
  %zeros = arith.constant dense<0.0> : !Rows
  %ones = arith.constant dense<1.0> : !Rows
  %failed = arith.constant dense<0x7FC00000> : !Rows
  %nothing = arith.constant dense<0> : !RowI

  // A top starts finite, so that a first block of hidden keys just weighs nothing.
  %limits = tile.broadcast %limit : f32 to !Rows
  %no_top = arith.negf %limits : !Rows
  %steepness, %factor = func.call @factors(%scale, %softcap) : (f32, f32) -> (f32, f32)
  %factors = tile.broadcast %factor : f32 to !S
  %group = func.call @divide(%H, %G) : (index, index) -> index
  %sequences, %most_rows = scf.if %packed -> (index, index) {
    %listed = tile.dim %table along 0
    scf.yield %listed, %longest : index, index
  } else {
    scf.yield %B, %M : index, index
  }
  %shares = arith.select %in_parts, %Z, %c1 : index
  %tiles = func.call @divide_up(%most_rows, %bm) : (index, index) -> index
  %points = arith.muli %tiles, %shares : index

  tile.grid (%s, %h, %i) to (%sequences, %H, %points) step (1, 1, 1)
      schedule {dynamic = true, swizzle = 1, occupancy = #BLOCKS, stages = #STAGES} {
    // Late queries may have the most keys, so they go first.
    %left = arith.subi %points, %i : index
    %back = arith.subi %left, %c1 : index
    %t = func.call @divide(%back, %shares) : (index, index) -> index
    %earlier = arith.muli %t, %shares : index
    %own_share = arith.subi %back, %earlier : index
    // This changes nothing, but TMA stores only where the compiler can see so.
    %z = arith.maxsi %own_share, %c0 : index
    %own_row = arith.muli %t, %bm : index
    %b, %first_row, %end_row = scf.if %packed -> (index, index, index) {
      %stored_first = tile.load_scalar %starts[%s] : i32
      %stored_end = tile.load_scalar %starts[%s + 1] : i32
      %first = arith.index_cast %stored_first : i32 to index
      %end = arith.index_cast %stored_end : i32 to index
      scf.yield %c0, %first, %end : index, index, index
    } else {
      scf.yield %s, %c0, %M : index, index, index
    }
    %m = arith.addi %first_row, %own_row : index
    %g = func.call @divide(%h, %group) : (index, index) -> index

    %any_first, %any_end, %all_first, %all_end = func.call @range_of_tile(%ranges, %b, %m, %end_row)
        : (!tile.ref, index, index, index) -> (index, index, index, index)
    %first_block, %blocks = func.call @blocks(%any_first, %any_end, %bn)
        : (index, index, index) -> (index, index)
    %share = func.call @divide_up(%blocks, %shares) : (index, index) -> index
    %skipped = arith.muli %z, %share : index
    %remaining = arith.subi %blocks, %skipped : index
    %at_most = arith.minsi %remaining, %share : index
    %trips = arith.maxsi %at_most, %c0 : index
    %from = arith.addi %first_block, %skipped : index
    %to = arith.addi %from, %trips : index

    %queries = tile.load %q[%b, %h, %m, 0] : !Q
    %firsts = tile.load %ranges[%b, 0, %m] : !RowI
    %ends = tile.load %ranges[%b, 1, %m] : !RowI
    %all:3 = scf.for %j = %from to %to step %c1
        iter_args(%acc = %no_output, %sum = %zeros, %top = %no_top) -> (!O, !Rows, !Rows) {
      %page, %base, %n, %after = func.call @block(%table, %s, %j, %any_first, %bn)
          : (!tile.ref, index, index, index, index) -> (index, index, index, index)
      // The rest of a cache may hold anything. As values, NaNs there would send the rows the
      // slow way.
      %filled = arith.subi %any_end, %base : index
      %keys = scf.if %gathers -> !Keys {
        %pages, %rows = func.call @locate(%table, %s, %n, %any_end)
            : (!tile.ref, index, index, index) -> (!KeyI, !KeyI)
        %gathered = tile.gather %k[%pages, %g, %rows, %c0:] : !Keys at !KeyI, index, !KeyI, index
        scf.yield %gathered : !Keys
      } else {
        %loaded = scf.if %v_in_k -> !Keys {
          %own = tile.view %k along 2 from 0 size %filled
          %padded = tile.load %own[%page, %g, %n - %base, 0] : !Keys
          scf.yield %padded : !Keys
        } else {
          %plain = tile.load %k[%page, %g, %n - %base, 0] : !Keys
          scf.yield %plain : !Keys
        }
        scf.yield %loaded : !Keys
      }
      %turned = tile.transpose %keys : !Keys to !KeysT
      %raw = tile.dot %queries, %turned, %no_scores : !Q, !KeysT, !S
      %unmasked = scf.if %capped -> !S {
        %angle = tile.scale %raw by %steepness : !S, f32
        %bent = math.tanh %angle : !S
        scf.yield %bent : !S
      } else {
        scf.yield %raw : !S
      }

      %tile_end = arith.addi %n, %bn : index
      %plain_end = arith.minsi %all_end, %after : index
      %at_edge = func.call @sticks_out(%n, %tile_end, %all_first, %plain_end)
          : (index, index, index, index) -> i1
      %scores = scf.if %at_edge -> !S {
        %skips, %lengths = func.call @narrow(%firsts, %ends, %n, %after)
            : (!RowI, !RowI, index, index) -> (!RowI, !RowI)
        %columns = tile.iota : !KeyI
        %column = tile.broadcast %columns by columns : !KeyI to !SI
        %skip = tile.broadcast %skips by rows : !RowI to !SI
        %length = tile.broadcast %lengths by rows : !RowI to !SI
        %past = arith.subi %column, %skip : !SI
        %seen = arith.cmpi ult, %past, %length : !SI
        %masked = arith.select %seen, %unmasked, %hidden : !tile.of<i1, #BM, #BN>, !S
        scf.yield %masked : !S
      } else {
        scf.yield %unmasked : !S
      }

      %own_top = tile.reduce max %scores by rows : !S to !Rows
      %scaled_top = tile.scale %own_top by %factor : !Rows, f32
      %next_top = arith.maximumf %top, %scaled_top : !Rows
      %minus_top = arith.negf %next_top : !Rows
      %shift = tile.broadcast %minus_top by rows : !Rows to !S
      %power = math.fma %scores, %factors, %shift : !S
      %weights = math.exp2 %power fastmath<afn> : !S

      // What came before was weighted against a lower top.
      %gap = arith.subf %top, %next_top : !Rows
      %decay = math.exp2 %gap fastmath<afn> : !Rows
      %own_sum = tile.reduce sum %weights by rows : !S to !Rows
      %next_sum = math.fma %sum, %decay, %own_sum : !Rows
      %decayed = tile.scale %acc by rows %decay : !O, !Rows

      %p = tile.convert %weights : !S to !P
      %values = scf.if %v_in_k -> !Values {
        %part = tile.slice %keys[0, 0] : !Keys to !Values
        scf.yield %part : !Values
      } else {
        %fetched = scf.if %gathers -> !Values {
          %pages, %rows = func.call @locate(%table, %s, %n, %any_end)
              : (!tile.ref, index, index, index) -> (!KeyI, !KeyI)
          %gathered = tile.gather %v[%pages, %g, %rows, %c0:]
              : !Values at !KeyI, index, !KeyI, index
          scf.yield %gathered : !Values
        } else {
          %loaded = scf.if %by_pages -> !Values {
            %own = tile.view %v along 2 from 0 size %filled
            %padded = tile.load %own[%page, %g, %n - %base, 0] : !Values
            scf.yield %padded : !Values
          } else {
            %plain = tile.load %v[%page, %g, %n, 0] : !Values
            scf.yield %plain : !Values
          }
          scf.yield %loaded : !Values
        }
        scf.yield %fetched : !Values
      }
      %next_acc = tile.dot %p, %values, %decayed : !P, !Values, !O
      scf.yield %next_acc, %next_sum, %next_top : !O, !Rows, !Rows
    }

    // A row that has no key in this share gets zeros, and has not failed.
    %opening:4 = func.call @block(%table, %s, %from, %any_first, %bn)
        : (!tile.ref, index, index, index, index) -> (index, index, index, index)
    %closing:4 = func.call @block(%table, %s, %to, %any_first, %bn)
        : (!tile.ref, index, index, index, index) -> (index, index, index, index)
    %met:2 = func.call @narrow(%firsts, %ends, %opening#2, %closing#2)
        : (!RowI, !RowI, index, index) -> (!RowI, !RowI)
    %sees = arith.cmpi sgt, %met#1, %nothing : !RowI
    %reciprocal = arith.divf %ones, %all#1 fastmath<afn> : !Rows
    %inverse = arith.select %sees, %reciprocal, %zeros : !tile.of<i1, #BM>, !Rows
    %own_top = arith.select %sees, %all#2, %zeros : !tile.of<i1, #BM>, !Rows

    %largest = tile.reduce absmax %all#0 by rows : !O to !Rows
    %extreme = arith.mulf %largest, %inverse : !Rows
    %rounded = tile.convert %extreme : !Rows to !tile.of<!T, #BM>
    %wide = tile.convert %rounded : !tile.of<!T, #BM> to !Rows
    // Zero times an infinity is NaN, and NaN is not less than the limit.
    %marked = math.fma %wide, %zeros, %own_top : !Rows
    %size = math.absf %marked : !Rows
    %sound = arith.cmpf olt, %size, %limits : !Rows
    %log = math.log2 %all#1 : !Rows
    %binary = arith.addf %log, %own_top : !Rows
    %natural = tile.scale %binary by %ln2 : !Rows, f32
    %checked = arith.select %sound, %natural, %failed : !tile.of<i1, #BM>, !Rows

    %mean = tile.scale %all#0 by rows %inverse : !O, !Rows
    %out = tile.convert %mean : !O to !Out
    scf.if %packed {
      %rows = arith.subi %end_row, %first_row : index
      %own_lse = tile.view %lse along 3 from %first_row size %rows
      %own_o = tile.view %o along 3 from %first_row size %rows
      tile.store %own_lse[%z, %b, %h, %own_row], %checked : !Rows
      tile.store %own_o[%z, %b, %h, %own_row, 0], %out : !Out
    } else {
      tile.store %lse[%z, %b, %h, %own_row], %checked : !Rows
      tile.store %o[%z, %b, %h, %own_row, 0], %out : !Out
    }
  }
}

// Merges the parts of R rows from row m on.
func.func @merge(%parts: !tile.ref, %part_lse: !tile.ref, %b: index, %h: index, %m: index)
    -> (!Y, !Each) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %no_mean = arith.constant dense<0.0> : !Y
  %zeros = arith.constant dense<0.0> : !Each
  %ones = arith.constant dense<1.0> : !Each
  %lowest = arith.constant dense<0xFF7FFFFF> : !Each
  %count = tile.dim %parts along 0
  // This carries the mean so far, which unlike a sum stays among the values.
  %all:3 = scf.for %z = %c0 to %count step %c1
      iter_args(%mean = %no_mean, %sum = %zeros, %top = %lowest) -> (!Y, !Each, !Each) {
    %own = tile.load %part_lse[%z, %b, %h, %m] : !Each
    %part = tile.load %parts[%z, %b, %h, %m, 0] : !Y
    %next_top = arith.maximumf %top, %own : !Each
    %power = arith.subf %own, %next_top : !Each
    %fall = arith.subf %top, %next_top : !Each
    %weight = math.exp %power : !Each
    %decay = math.exp %fall : !Each
    %old_sum = arith.mulf %sum, %decay : !Each
    %next_sum = arith.addf %old_sum, %weight : !Each
    %total = arith.maximumf %next_sum, %ones : !Each
    %share = arith.divf %weight, %total : !Each
    %old_share = arith.divf %old_sum, %total : !Each
    %new = tile.scale %part by rows %share : !Y, !Each
    %old = tile.scale %mean by rows %old_share : !Y, !Each
    %next_mean = arith.addf %old, %new : !Y
    scf.yield %next_mean, %next_sum, %next_top : !Y, !Each, !Each
  }
  %log = math.log %all#1 : !Each
  %lse = arith.addf %log, %all#2 : !Each
  return %all#0, %lse : !Y, !Each
}

// The last sequence that starts at or before a row.
func.func @sequence_of(%starts: !tile.ref, %row: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %count = tile.dim %starts along 0
  %found = scf.for %s = %c0 to %count step %c1 iter_args(%last = %c0) -> index {
    %stored = tile.load_scalar %starts[%s] : i32
    %start = arith.index_cast %stored : i32 to index
    %begun = arith.cmpi sle, %start, %row : index
    %next = arith.select %begun, %s, %last : index
    scf.yield %next : index
  }
  return %found : index
}

// A grid point merges R rows of one head. With no parts it only looks for marks, so it takes more.
#Heads = #tile.index<16 - 15 * #PARTS>
#Marks = #tile.index<64 - (64 - #R) * #PARTS>
!Heads = !tile.of<f32, #Heads>
!Marks = !tile.of<f32, #Heads, #Marks>

// Makes one row of o and of lse the slow way.
func.func @attend_slowly(%q: !tile.ref, %k: !tile.ref, %v: !tile.ref, %ranges: !tile.ref,
                         %table: !tile.ref, %scale: f32, %softcap: f32, %o: !tile.ref,
                         %lse: !tile.ref, %s: index, %b: index, %h: index, %g: index, %row: index) {
  %c1 = arith.constant 1 : index
  %r = arith.constant #R
  %ln2 = arith.constant #Ln2
  %no_mean = arith.constant dense<0.0> : !Y1
  %zeros = arith.constant dense<0.0> : !Each
  %lowest = arith.constant dense<0xFF7FFFFF> : !Each
  %no_lse = arith.constant dense<0xFF800000> : !Each
  %first, %end = func.call @range(%ranges, %b, %row)
      : (!tile.ref, index, index) -> (index, index)
  %from, %blocks = func.call @blocks(%first, %end, %r)
      : (index, index, index) -> (index, index)
  %to = arith.addi %from, %blocks : index
  %query = func.call @row_x(%q, %b, %h, %row) : (!tile.ref, index, index, index) -> !X
  %all:4 = scf.for %j = %from to %to step %c1
      iter_args(%mean = %no_mean, %sum = %zeros, %top = %lowest, %so_far = %no_lse)
      -> (!Y1, !Each, !Each, !Each) {
    %page, %base, %n, %block_end = func.call @block(%table, %s, %j, %first, %r)
        : (!tile.ref, index, index, index, index) -> (index, index, index, index)
    %after = arith.minsi %block_end, %end : index
    %count = arith.subi %after, %n : index
    %at = arith.subi %n, %base : index
    %keys = func.call @rows_x(%k, %page, %g, %at) : (!tile.ref, index, index, index) -> !X
    %values = func.call @rows_y(%v, %page, %g, %at) : (!tile.ref, index, index, index) -> !Y

    %scores, %unit, %factor = func.call @scores(%query, %keys, %count, %scale, %softcap)
        : (!X, !X, index, f32, f32) -> (!Each, !Each, f32)
    %next_top, %next_sum, %shares, %old_shares =
        func.call @absorb(%top, %sum, %scores, %unit, %factor)
        : (!Each, !Each, !Each, !Each, f32) -> (!Each, !Each, !Each, !Each)
    %old_share = tile.reduce max %old_shares : !Each to f32
    %old = tile.scale %mean by %old_share : !Y1, f32
    %new = func.call @mix_y(%values, %shares) : (!Y, !Each) -> !Y1
    %next_mean = arith.addf %old, %new : !Y1
    %height = func.call @gap(%next_top, %zeros, %unit, %factor)
        : (!Each, !Each, !Each, f32) -> !Each
    %log = math.log2 %next_sum : !Each
    %binary = arith.addf %height, %log : !Each
    scf.yield %next_mean, %next_sum, %next_top, %binary : !Y1, !Each, !Each, !Each
  }
  %out = tile.convert %all#0 : !Y1 to !Y1T
  tile.store %o[%b, %h, %row, 0], %out : !Y1T
  %binary = tile.reduce max %all#3 : !Each to f32
  %natural = arith.mulf %binary, %ln2 : f32
  tile.scatter %lse[%b, %h, %row], %natural : f32 at index, index, index
  return
}

// With no PARTS, o and lse are @forward's only part.
tile.kernel @finish_forward(%q: !T[B, H, M, #D], %k: !T[P, G, N, #D], %v: !T[P, G, N, #DV],
                            %ranges: i32[B, 2, M], %table: i32[S, L] if #PAGED,
                            %starts: i32[S + 1] if #PACKED, %scale: f32, %softcap: f32,
                            %parts: f32[Z, B, H, M, #DV] if #PARTS,
                            %part_lse: f32[Z, B, H, M] if #PARTS,
                            %o: !T[B, H, M, #DV], %lse: f32[B, H, M]) {
  %in_parts = arith.constant #PARTS
  %packed = arith.constant #PACKED
  %c1 = arith.constant 1 : index
  %heads = arith.constant #Heads
  %rows = arith.constant #Marks
  %group = func.call @divide(%H, %G) : (index, index) -> index

  tile.grid (%b, %first_head, %m) to (%B, %H, %M) step (1, #Heads, #Marks)
      schedule {occupancy = 2} {
    %worst = scf.if %in_parts -> f32 {
      %mean, %merged = func.call @merge(%parts, %part_lse, %b, %first_head, %m)
          : (!tile.ref, !tile.ref, index, index, index) -> (!Y, !Each)
      %out = tile.convert %mean : !Y to !YT
      tile.store %o[%b, %first_head, %m, 0], %out : !YT
      tile.store %lse[%b, %first_head, %m], %merged : !Each
      %top = tile.reduce max %merged : !Each to f32
      scf.yield %top : f32
    } else {
      %marks = tile.load %lse[%b, %first_head, %m] : !Marks
      %by_head = tile.reduce max %marks by rows : !Marks to !Heads
      %top = tile.reduce max %by_head : !Heads to f32
      scf.yield %top : f32
    }
    %any_failed = arith.cmpf uno, %worst, %worst : f32
    %end_head = arith.addi %first_head, %heads : index
    %end_row = arith.addi %m, %rows : index
    scf.if %any_failed {
      scf.for %h = %first_head to %end_head step %c1 {
        scf.for %row = %m to %end_row step %c1 {
          %mark = tile.load_scalar %lse[%b, %h, %row] : f32
          %has_failed = arith.cmpf uno, %mark, %mark : f32
          scf.if %has_failed {
            %s = scf.if %packed -> index {
              %found = func.call @sequence_of(%starts, %row) : (!tile.ref, index) -> index
              scf.yield %found : index
            } else {
              scf.yield %b : index
            }
            %g = func.call @divide(%h, %group) : (index, index) -> index
            func.call @attend_slowly(%q, %k, %v, %ranges, %table, %scale, %softcap, %o, %lse,
                                     %s, %b, %h, %g, %row)
                : (!tile.ref, !tile.ref, !tile.ref, !tile.ref, !tile.ref, f32, f32, !tile.ref,
                   !tile.ref, index, index, index, index, index) -> ()
          }
        }
      }
    }
  }
}

//===- The backward pass --------------------------------------------------===//

// Each query has four numbers in `stats`. The dots need the first two.
#Delta = 0 : index  // minus the sum of o * do
#Shift = 1 : index  // minus lse in powers of two, or NaN if that is past the limit
#Top   = 2 : index  // the slow way's weight is exp2(gap(score, top) - log)
#Log   = 3 : index

tile.kernel @start_backward(%q: !T[B, H, M, #D], %k: !T[B, G, N, #D],
                            %o: !T[B, H, M, #DV], %do: !T[B, H, M, #DV], %lse: f32[B, H, M],
                            %ranges: i32[B, 2, M], %scale: f32, %softcap: f32,
                            out %stats: f32[4, B, H, M], out %sums: f32[B, H, M, #D] if #ADDS_DQ) {
  %adds_dq = arith.constant #ADDS_DQ
  %no_sums = arith.constant dense<0.0> : !X
  %c1 = arith.constant 1 : index
  %r = arith.constant #R
  %top_at = arith.constant #Top
  %log_at = arith.constant #Log
  %log2e = arith.constant #Log2e
  %limit = arith.constant #Limit
  %zeros = arith.constant dense<0.0> : !Each
  %lowest = arith.constant dense<0xFF7FFFFF> : !Each
  %failed = arith.constant dense<0x7FC00000> : !Each
  %one = arith.constant 1.0 : f32
  %limits = tile.broadcast %limit : f32 to !Each
  %group = func.call @divide(%H, %G) : (index, index) -> index

  tile.grid (%b, %h, %m) to (%B, %H, %M) step (1, 1, #R) {
    %outputs = func.call @rows_y(%o, %b, %h, %m) : (!tile.ref, index, index, index) -> !Y
    %grads = func.call @rows_y(%do, %b, %h, %m) : (!tile.ref, index, index, index) -> !Y
    %natural = tile.load %lse[%b, %h, %m] : !Each
    scf.if %adds_dq {
      tile.store %sums[%b, %h, %m, 0], %no_sums : !X
    }
    %products = arith.mulf %outputs, %grads : !Y
    %inner = tile.reduce sum %products by rows : !Y to !Each
    %delta = arith.negf %inner : !Each
    %binary = tile.scale %natural by %log2e : !Each, f32
    %size = math.absf %binary : !Each
    %sound = arith.cmpf olt, %size, %limits : !Each
    %minus = arith.negf %binary : !Each
    %shift = arith.select %sound, %minus, %failed : !EachB, !Each
    tile.store %stats[#Delta, %b, %h, %m], %delta : !Each
    tile.store %stats[#Shift, %b, %h, %m], %shift : !Each
    tile.store %stats[#Top, %b, %h, %m], %zeros : !Each
    tile.store %stats[#Log, %b, %h, %m], %binary : !Each

    // An lse past the limit says too little, so such rows get their top and their sum again.
    %worst = tile.reduce max %size : !Each to f32
    %all_sound = arith.cmpf olt, %worst, %limit : f32
    %below = arith.addi %m, %r : index
    %last = arith.select %all_sound, %m, %below : index
    scf.for %row = %m to %last step %c1 {
      %own = tile.load_scalar %lse[%b, %h, %row] : f32
      %own_binary = arith.mulf %own, %log2e : f32
      %own_size = math.absf %own_binary : f32
      %unsound = arith.cmpf uge, %own_size, %limit : f32
      scf.if %unsound {
        %g = func.call @divide(%h, %group) : (index, index) -> index
        %first, %end = func.call @range(%ranges, %b, %row)
            : (!tile.ref, index, index) -> (index, index)
        %query = func.call @row_x(%q, %b, %h, %row) : (!tile.ref, index, index, index) -> !X
        %all:2 = scf.for %n = %first to %end step %r
            iter_args(%top = %lowest, %sum = %zeros) -> (!Each, !Each) {
          %count = arith.subi %end, %n : index
          %keys = func.call @rows_x(%k, %b, %g, %n) : (!tile.ref, index, index, index) -> !X
          %scores, %unit, %factor = func.call @scores(%query, %keys, %count, %scale, %softcap)
              : (!X, !X, index, f32, f32) -> (!Each, !Each, f32)
          %next:4 = func.call @absorb(%top, %sum, %scores, %unit, %factor)
              : (!Each, !Each, !Each, !Each, f32) -> (!Each, !Each, !Each, !Each)
          scf.yield %next#0, %next#1 : !Each, !Each
        }
        %top = tile.reduce max %all#0 : !Each to f32
        %sum = tile.reduce max %all#1 : !Each to f32
        %total = arith.maximumf %sum, %one : f32
        %log = math.log2 %total : f32
        tile.scatter %stats[%top_at, %b, %h, %row], %top : f32 at index, index, index, index
        tile.scatter %stats[%log_at, %b, %h, %row], %log : f32 at index, index, index, index
      }
    }
  }
}

// A grid point's own rows are a !Q and a !V. A trip's are as wide as a key, or as a value.
!V   = !tile.of<!T, #BM, #WV>
!DQ  = !tile.of<f32, #BM, #W>
!A   = !tile.of<!T, #BT, #W>
!At  = !tile.of<!T, #W, #BT>
!B   = !tile.of<!T, #BT, #WV>
!Bt  = !tile.of<!T, #WV, #BT>
!Z   = !tile.of<f32, #BM, #BT>
!ZI  = !tile.of<i32, #BM, #BT>
!ZT  = !tile.of<!T, #BM, #BT>
!Col = !tile.of<f32, #BT>
!Added = !tile.of<f32, #BT, #W>

// The dots of a grid point's rows with the trip's, for the scores and for their gradients.
// The second adds to `start`.
func.func @multiply(%own_a: !Q, %own_b: !V, %a: !A, %b: !B, %start: !Z) -> (!Z, !Z) {
  %zeros = arith.constant dense<0.0> : !Z
  %at = tile.transpose %a : !A to !At
  %raw = tile.dot %own_a, %at, %zeros : !Q, !At, !Z
  %turned = tile.transpose %b : !B to !Bt
  %dp = tile.dot %own_b, %turned, %start : !V, !Bt, !Z
  return %raw, %dp : !Z, !Z
}

// The weights of a trip whose rows start at n, and its scores. `plain_first` and `plain_end`
// bound what needs no mask.
func.func @weigh(%raw: !Z, %shifts: !Z, %firsts: !RowI, %ends: !RowI, %n: index,
                 %plain_first: index, %plain_end: index, %scale: f32, %softcap: f32) -> (!Z, !Z) {
  %capped = arith.constant #SOFTCAP
  %bt = arith.constant #BT
  %zeros = arith.constant dense<0.0> : !Z
  %steepness, %factor = func.call @factors(%scale, %softcap) : (f32, f32) -> (f32, f32)
  %factors = tile.broadcast %factor : f32 to !Z
  %scores = scf.if %capped -> !Z {
    %angle = tile.scale %raw by %steepness : !Z, f32
    %bent = math.tanh %angle : !Z
    scf.yield %bent : !Z
  } else {
    scf.yield %raw : !Z
  }
  %power = math.fma %scores, %factors, %shifts : !Z
  %unmasked = math.exp2 %power fastmath<afn> : !Z
  %after = arith.addi %n, %bt : index
  %at_edge = func.call @sticks_out(%n, %after, %plain_first, %plain_end)
      : (index, index, index, index) -> i1
  %weights = scf.if %at_edge -> !Z {
    %skips, %lengths = func.call @narrow(%firsts, %ends, %n, %after)
        : (!RowI, !RowI, index, index) -> (!RowI, !RowI)
    %columns = tile.iota : !tile.of<i32, #BT>
    %column = tile.broadcast %columns by columns : !tile.of<i32, #BT> to !ZI
    %skip = tile.broadcast %skips by rows : !RowI to !ZI
    %length = tile.broadcast %lengths by rows : !RowI to !ZI
    %past = arith.subi %column, %skip : !ZI
    %seen = arith.cmpi ult, %past, %length : !ZI
    %masked = arith.select %seen, %unmasked, %zeros : !tile.of<i1, #BM, #BT>, !Z
    scf.yield %masked : !Z
  } else {
    scf.yield %unmasked : !Z
  }
  return %weights, %scores : !Z, !Z
}

// The gradients of a trip's dots, less the scale.
func.func @step_back(%weights: !Z, %scores: !Z, %excess: !Z) -> !ZT {
  %capped = arith.constant #SOFTCAP
  %ones = arith.constant dense<1.0> : !Z
  %uncapped = arith.mulf %weights, %excess : !Z
  %ds = scf.if %capped -> !Z {
    %minus = arith.negf %scores : !Z
    %slope = math.fma %minus, %scores, %ones : !Z
    %chained = arith.mulf %uncapped, %slope : !Z
    scf.yield %chained : !Z
  } else {
    scf.yield %uncapped : !Z
  }
  %narrow_ds = tile.convert %ds : !Z to !ZT
  return %narrow_ds : !ZT
}

tile.kernel @backward_q(%q: !T[B, H, M, #D], %k: !T[B, G, N, #D], %v: !T[B, G, N, #DV],
                        %do: !T[B, H, M, #DV], %stats: f32[4, B, H, M], %ranges: i32[B, 2, M],
                        %scale: f32, %softcap: f32, out %dq: !T[B, H, M, #D]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %bm = arith.constant #BM
  %bt = arith.constant #BT
  %no_dq = arith.constant dense<0.0> : !DQ
  %zeros = arith.constant dense<0.0> : !Z
  %group = func.call @divide(%H, %G) : (index, index) -> index
  %last_row = arith.subi %M, %c1 : index
  %last_tile = arith.divui %last_row, %bm : index
  %last_m = arith.muli %last_tile, %bm : index

  tile.grid (%b, %h, %i) to (%B, %H, %M) step (1, 1, #BM) schedule {dynamic = true, swizzle = 8} {
    // As in @forward, late queries go first.
    %back = arith.subi %last_m, %i : index
    %m = arith.maxsi %back, %c0 : index
    %g = func.call @divide(%h, %group) : (index, index) -> index
    %any_first, %any_end, %all_first, %all_end = func.call @range_of_tile(%ranges, %b, %m, %M)
        : (!tile.ref, index, index, index) -> (index, index, index, index)
    %queries = tile.load %q[%b, %h, %m, 0] : !Q
    %grads = tile.load %do[%b, %h, %m, 0] : !V
    %firsts = tile.load %ranges[%b, 0, %m] : !RowI
    %ends = tile.load %ranges[%b, 1, %m] : !RowI
    %shift = tile.load %stats[#Shift, %b, %h, %m] : !Rows
    %delta = tile.load %stats[#Delta, %b, %h, %m] : !Rows

    %total = scf.for %n = %any_first to %any_end step %bt iter_args(%sum = %no_dq) -> !DQ {
      %keys = tile.load %k[%b, %g, %n, 0] : !A
      %values = tile.load %v[%b, %g, %n, 0] : !B
      %raw, %dp = func.call @multiply(%queries, %grads, %keys, %values, %zeros)
          : (!Q, !V, !A, !B, !Z) -> (!Z, !Z)
      %shifts = tile.broadcast %shift by rows : !Rows to !Z
      %weights, %scores = func.call @weigh(%raw, %shifts, %firsts, %ends, %n, %all_first, %all_end,
                                           %scale, %softcap)
          : (!Z, !Z, !RowI, !RowI, index, index, index, f32, f32) -> (!Z, !Z)
      %deltas = tile.broadcast %delta by rows : !Rows to !Z
      %excess = arith.addf %dp, %deltas : !Z
      %ds = func.call @step_back(%weights, %scores, %excess) : (!Z, !Z, !Z) -> !ZT
      %next = tile.dot %ds, %keys, %sum : !ZT, !A, !DQ
      scf.yield %next : !DQ
    }
    %scaled = tile.scale %total by %scale : !DQ, f32
    %out = tile.convert %scaled : !DQ to !Q
    tile.store %dq[%b, %h, %m, 0], %out : !Q
  }
}

// `sums` gets dq, less the scale.
tile.kernel @backward_kv(%q: !T[B, H, M, #D], %k: !T[B, G, N, #D], %v: !T[B, G, N, #DV],
                         %do: !T[B, H, M, #DV], %stats: f32[4, B, H, M], %key_ranges: i32[B, 2, N],
                         %scale: f32, %softcap: f32, out %dk: !T[B, G, N, #D],
                         out %dv: !T[B, G, N, #DV], %sums: f32[B, H, M, #D] if #ADDS_DQ) {
  %adds_dq = arith.constant #ADDS_DQ
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %no_dq = arith.constant dense<0.0> : !Added
  %bt = arith.constant #BT
  %no_dk = arith.constant dense<0.0> : !DQ
  %no_dv = arith.constant dense<0.0> : !O
  // These wait in shared memory, since no register is free.
  %fetched = tile.descriptor %key_ranges : !RowI

  tile.grid (%b, %g, %n) to (%B, %G, %N) step (1, 1, #BM)
      schedule {dynamic = true, swizzle = 1, chunk = 128} {
    %any_first, %any_end, %all_first, %all_end = func.call @range_of_tile(%key_ranges, %b, %n, %N)
        : (!tile.ref, index, index, index) -> (index, index, index, index)
    // TMA fetches the stats, and adds to the sums, only from such a multiple.
    %whole = arith.divui %any_first, %c16 : index
    %from = arith.muli %whole, %c16 : index
    %group = func.call @divide(%H, %G) : (index, index) -> index
    %first_head = arith.muli %g, %group : index
    %end_head = arith.addi %first_head, %group : index
    %keys = tile.load %k[%b, %g, %n, 0] : !Q
    %values = tile.load %v[%b, %g, %n, 0] : !V
    %firsts = tile.load %fetched[%b, 0, %n] : !RowI
    %ends = tile.load %fetched[%b, 1, %n] : !RowI

    %all:2 = scf.for %h = %first_head to %end_head step %c1
        iter_args(%head_dk = %no_dk, %head_dv = %no_dv) -> (!DQ, !O) {
      %head:2 = scf.for %m = %from to %any_end step %bt
          iter_args(%sum_dk = %head_dk, %sum_dv = %head_dv) -> (!DQ, !O) {
        %queries = tile.load %q[%b, %h, %m, 0] : !A
        %grads = tile.load %do[%b, %h, %m, 0] : !B
        %shift = tile.load %stats[#Shift, %b, %h, %m] : !Col
        %delta = tile.load %stats[#Delta, %b, %h, %m] : !Col
        // As first sums, the deltas take no registers of their own.
        %deltas = tile.broadcast %delta by columns : !Col to !Z
        %raw, %excess = func.call @multiply(%keys, %values, %queries, %grads, %deltas)
            : (!Q, !V, !A, !B, !Z) -> (!Z, !Z)
        %shifts = tile.broadcast %shift by columns : !Col to !Z
        %weights, %scores = func.call @weigh(%raw, %shifts, %firsts, %ends, %m, %all_first, %all_end,
                                             %scale, %softcap)
            : (!Z, !Z, !RowI, !RowI, index, index, index, f32, f32) -> (!Z, !Z)
        %p = tile.convert %weights : !Z to !ZT
        %next_dv = tile.dot %p, %grads, %sum_dv : !ZT, !B, !O
        %ds = func.call @step_back(%weights, %scores, %excess) : (!Z, !Z, !Z) -> !ZT
        // dq comes first, so that it leaves while dk's dot runs.
        %own = scf.if %adds_dq -> !Added {
          %turned = tile.transpose %ds : !ZT to !tile.of<!T, #BT, #BM>
          %product = tile.dot %turned, %keys, %no_dq : !tile.of<!T, #BT, #BM>, !Q, !Added
          scf.yield %product : !Added
        } else {
          scf.yield %no_dq : !Added
        }
        %next_dk = tile.dot %ds, %queries, %sum_dk : !ZT, !A, !DQ
        scf.if %adds_dq {
          tile.atomic add %sums[%b, %h, %m:, %c0:], %own : !Added at index, index, index, index
        }
        scf.yield %next_dk, %next_dv : !DQ, !O
      }
      scf.yield %head#0, %head#1 : !DQ, !O
    }
    %scaled = tile.scale %all#0 by %scale : !DQ, f32
    %dk_out = tile.convert %scaled : !DQ to !Q
    tile.store %dk[%b, %g, %n, 0], %dk_out : !Q
    %dv_out = tile.convert %all#1 : !O to !V
    tile.store %dv[%b, %g, %n, 0], %dv_out : !V
  }
}

// For each of `count` pairs of a query and a key: its weight, and the gradient of its dot.
func.func @differentiate(%queries: !X, %keys: !X, %values: !Y, %outputs: !Y, %grads: !Y,
                         %top: !Each, %log: !Each, %count: index, %scale: f32, %softcap: f32)
    -> (!Each, !Each) {
  %capped = arith.constant #SOFTCAP
  %zeros = arith.constant dense<0.0> : !Each
  %ones = arith.constant dense<1.0> : !Each
  %hidden = arith.constant dense<0xFF800000> : !Each
  %scores, %unit, %factor = func.call @scores(%queries, %keys, %count, %scale, %softcap)
      : (!X, !X, index, f32, f32) -> (!Each, !Each, f32)
  %gap = func.call @gap(%scores, %top, %unit, %factor) : (!Each, !Each, !Each, f32) -> !Each
  %power = arith.subf %gap, %log : !Each
  %unmasked = math.exp2 %power : !Each
  %seen = arith.cmpf une, %scores, %hidden : !Each
  %weights = arith.select %seen, %unmasked, %zeros : !EachB, !Each

  // The difference comes first, so a value that is the whole output gives exactly zero.
  %apart = arith.subf %values, %outputs : !Y
  %products = arith.mulf %apart, %grads : !Y
  %excess = tile.reduce sum %products by rows : !Y to !Each
  %uncapped = arith.mulf %weights, %excess : !Each
  %minus = arith.negf %scores : !Each
  %slope = math.fma %minus, %scores, %ones : !Each
  %chained = arith.mulf %uncapped, %slope : !Each
  %unscaled = arith.select %capped, %chained, %uncapped : !Each
  %scaled = tile.scale %unscaled by %scale : !Each, f32
  %counts = arith.cmpf une, %weights, %zeros : !Each
  %ds = arith.select %counts, %scaled, %zeros : !EachB, !Each
  return %weights, %ds : !Each, !Each
}

func.func @is_finite(%size: !T) -> i1 {
  %infinity = arith.constant 0x7F800000 : f32
  %wide = tile.convert %size : !T to f32
  %finite = arith.cmpf olt, %wide, %infinity : f32
  return %finite : i1
}

// The slow way's registers leave room for few blocks, so each must have many rows in flight.
#Many  = #tile.index<4 * #R>
!DQs   = !tile.of<f32, #Many, #W>
!DQsT  = !tile.of<!T, #Many, #W>
!DVsT  = !tile.of<!T, #Many, #WV>

// Grid point (b, h, m) looks after that many queries of head h, and as many keys of head h.
tile.kernel @finish_backward(%q: !T[B, H, M, #D], %k: !T[B, G, N, #D], %v: !T[B, G, N, #DV],
                             %o: !T[B, H, M, #DV], %do: !T[B, H, M, #DV], %stats: f32[4, B, H, M],
                             %ranges: i32[B, 2, M], %key_ranges: i32[B, 2, N], %scale: f32,
                             %softcap: f32, %sums: f32[B, H, M, #D] if #ADDS_DQ,
                             %dq: !T[B, H, M, #D], %dk: !T[B, G, N, #D], %dv: !T[B, G, N, #DV]) {
  %adds_dq = arith.constant #ADDS_DQ
  %c1 = arith.constant 1 : index
  %r = arith.constant #R
  %many = arith.constant #Many
  %no_x = arith.constant dense<0.0> : !X1
  %no_y = arith.constant dense<0.0> : !Y1
  %group = func.call @divide(%H, %G) : (index, index) -> index
  %longer = arith.maxsi %M, %N : index

  tile.grid (%b, %h, %m) to (%B, %H, %longer) step (1, 1, #Many) schedule {warpgroups = 1} {
    %below = arith.addi %m, %many : index
    // Past the heads of keys, these loads give zeros.
    %dks = tile.load %dk[%b, %h, %m, 0] : !DQsT
    %dvs = tile.load %dv[%b, %h, %m, 0] : !DVsT
    %dqs = scf.if %adds_dq -> !DQsT {
      %added = tile.load %sums[%b, %h, %m, 0] : !DQs
      %scaled = tile.scale %added by %scale : !DQs, f32
      %rounded = tile.convert %scaled : !DQs to !DQsT
      tile.store %dq[%b, %h, %m, 0], %rounded : !DQsT
      scf.yield %rounded : !DQsT
    } else {
      %stored = tile.load %dq[%b, %h, %m, 0] : !DQsT
      scf.yield %stored : !DQsT
    }
    %largest_dq = tile.reduce absmax %dqs by columns : !DQsT to !X1T
    %largest_dk = tile.reduce absmax %dks by columns : !DQsT to !X1T
    %largest_dv = tile.reduce absmax %dvs by columns : !DVsT to !Y1T
    %worst_dq = tile.reduce max %largest_dq : !X1T to !T
    %worst_dk = tile.reduce max %largest_dk : !X1T to !T
    %worst_dv = tile.reduce max %largest_dv : !Y1T to !T
    %worst_key = arith.maximumf %worst_dk, %worst_dv : !T
    %queries_sound = func.call @is_finite(%worst_dq) : (!T) -> i1
    %keys_sound = func.call @is_finite(%worst_key) : (!T) -> i1

    %last_query = arith.select %queries_sound, %m, %below : index
    scf.for %row = %m to %last_query step %c1 {
      %g = func.call @divide(%h, %group) : (index, index) -> index
      %first, %end = func.call @range(%ranges, %b, %row)
          : (!tile.ref, index, index) -> (index, index)
      %query = func.call @row_x(%q, %b, %h, %row) : (!tile.ref, index, index, index) -> !X
      %output = func.call @row_y(%o, %b, %h, %row) : (!tile.ref, index, index, index) -> !Y
      %grad = func.call @row_y(%do, %b, %h, %row) : (!tile.ref, index, index, index) -> !Y
      %own_top = tile.load_scalar %stats[#Top, %b, %h, %row] : f32
      %own_log = tile.load_scalar %stats[#Log, %b, %h, %row] : f32
      %top = tile.broadcast %own_top : f32 to !Each
      %log = tile.broadcast %own_log : f32 to !Each
      %total = scf.for %n = %first to %end step %r iter_args(%sum = %no_x) -> !X1 {
        %count = arith.subi %end, %n : index
        %keys = func.call @rows_x(%k, %b, %g, %n) : (!tile.ref, index, index, index) -> !X
        %values = func.call @rows_y(%v, %b, %g, %n) : (!tile.ref, index, index, index) -> !Y
        %weights, %ds = func.call @differentiate(%query, %keys, %values, %output, %grad,
                                                 %top, %log, %count, %scale, %softcap)
            : (!X, !X, !Y, !Y, !Y, !Each, !Each, index, f32, f32) -> (!Each, !Each)
        %own = func.call @mix_x(%keys, %ds) : (!X, !Each) -> !X1
        %next = arith.addf %sum, %own : !X1
        scf.yield %next : !X1
      }
      %mended = tile.convert %total : !X1 to !X1T
      tile.store %dq[%b, %h, %row, 0], %mended : !X1T
    }

    %last_key = arith.select %keys_sound, %m, %below : index
    scf.for %row = %m to %last_key step %c1 {
      %first, %end = func.call @range(%key_ranges, %b, %row)
          : (!tile.ref, index, index) -> (index, index)
      %key = func.call @row_x(%k, %b, %h, %row) : (!tile.ref, index, index, index) -> !X
      %value = func.call @row_y(%v, %b, %h, %row) : (!tile.ref, index, index, index) -> !Y
      %first_head = arith.muli %h, %group : index
      %end_head = arith.addi %first_head, %group : index
      %all:2 = scf.for %head = %first_head to %end_head step %c1
          iter_args(%head_dk = %no_x, %head_dv = %no_y) -> (!X1, !Y1) {
        %own:2 = scf.for %i = %first to %end step %r
            iter_args(%sum_dk = %head_dk, %sum_dv = %head_dv) -> (!X1, !Y1) {
          %count = arith.subi %end, %i : index
          %queries = func.call @rows_x(%q, %b, %head, %i) : (!tile.ref, index, index, index) -> !X
          %outputs = func.call @rows_y(%o, %b, %head, %i) : (!tile.ref, index, index, index) -> !Y
          %grads = func.call @rows_y(%do, %b, %head, %i) : (!tile.ref, index, index, index) -> !Y
          %top = tile.load %stats[#Top, %b, %head, %i] : !Each
          %log = tile.load %stats[#Log, %b, %head, %i] : !Each
          %weights, %ds = func.call @differentiate(%queries, %key, %value, %outputs, %grads,
                                                   %top, %log, %count, %scale, %softcap)
              : (!X, !X, !Y, !Y, !Y, !Each, !Each, index, f32, f32) -> (!Each, !Each)
          %own_dk = func.call @mix_x(%queries, %ds) : (!X, !Each) -> !X1
          %own_dv = func.call @mix_y(%grads, %weights) : (!Y, !Each) -> !Y1
          %next_dk = arith.addf %sum_dk, %own_dk : !X1
          %next_dv = arith.addf %sum_dv, %own_dv : !Y1
          scf.yield %next_dk, %next_dv : !X1, !Y1
        }
        scf.yield %own#0, %own#1 : !X1, !Y1
      }
      %mended_dk = tile.convert %all#0 : !X1 to !X1T
      %mended_dv = tile.convert %all#1 : !Y1 to !Y1T
      tile.store %dk[%b, %h, %row, 0], %mended_dk : !X1T
      tile.store %dv[%b, %h, %row, 0], %mended_dv : !Y1T
    }
  }
}
