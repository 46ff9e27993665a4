// RUN: tilewright-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{expected 'reg', 'lane' or 'warp'}}
#layout = #cta.layout<[thread 32*1]>

// -----

// expected-error @+1 {{the digit is out of range}}
#layout = #cta.layout<[lane 16*4]>

// -----

// expected-error @+1 {{a buffer holds a tile without a layout, contiguous along one of its axes}}
!S = !cta.smem<tensor<64xf16>, contiguous = 1, swizzle = 16>

// -----

// expected-error @+1 {{a swizzle is 16, 32, 64 or 128 bytes}}
!S = !cta.smem<tensor<64x64xf16>, contiguous = 1, swizzle = 48>

// -----

// expected-error @+1 {{the kernel needs a 'cta.shared_bytes' from 0 to}}
tile.kernel @attribute_type() attributes {cta.shared_bytes = "many"} {}

// -----

tile.kernel @overlapping_roles() {
  // expected-error @+1 {{only a role for later warps may follow a role}}
  cta.role 4 warps from 0 { cta.barrier }
  cta.role 4 warps from 2 { cta.barrier }
}

// -----

tile.kernel @role_outside_parent() {
  cta.role 4 warps from 0 {
    // expected-error @+1 {{a role's warps must be among its parent's}}
    cta.role 1 warps from 4 { cta.barrier }
  }
}

// -----

tile.kernel @unequal_teams() {
  // expected-error @+1 {{a role's warps must form one team or two equal teams}}
  cta.role 3 warps from 0 attributes {teams = 2} { cta.barrier }
}

// -----

tile.kernel @elected_from_many() {
  // expected-error @+1 {{a thread is elected from one warp}}
  cta.role 2 warps from 0 attributes {elected} { cta.barrier }
}

// -----

tile.kernel @registers_of_one_warp() {
  // expected-error @+1 {{only whole warpgroups can change their registers}}
  cta.role 1 warps from 0 attributes {registers = 40} { cta.barrier }
}

// -----

tile.kernel @loop_without_index(%n: index) {
  // expected-error @+1 {{the loop's body takes one index}}
  cta.tile_loop %n { cta.barrier }
}

// -----

!S = !cta.smem<tensor<64x64xf16>, contiguous = 1, swizzle = 128>
tile.kernel @read_without_layout() {
  %buffer = cta.alloc : !S
  // expected-error @+1 {{the tile must have a layout, and the buffer's shape and element type}}
  %x = cta.read %buffer : !S to tensor<64x64xf16>
}

// -----

!S = !cta.smem<tensor<64x64xf16>, contiguous = 1, swizzle = 128>
!X = tensor<64x64xf32, #cta.layout<[lane 8*4, reg 2, warp 4*1], [reg 2, lane 4*1, reg 8]>>
tile.kernel @write_other_type() {
  %buffer = cta.alloc : !S
  %x = arith.constant dense<0.0> : !X
  // expected-error @+1 {{the tile must have a layout, and the buffer's shape and element type}}
  cta.write %x, %buffer : !X to !S
}

// -----

tile.kernel @commit_full_slot() {
  %ring = cta.ring {slot_bytes = 8192}
  %slot = cta.wait %ring
  // expected-error @+1 {{only an acquired slot can be committed}}
  cta.commit %slot bytes 0
}

// -----

!S = !cta.smem<tensor<64x64xf16>, contiguous = 1, swizzle = 128>
tile.kernel @chosen_slot(%which: i1) {
  %ring = cta.ring {slot_bytes = 8192}
  %first = cta.wait %ring
  %second = cta.wait %ring
  %slot = arith.select %which, %first, %second : !cta.slot
  // expected-error @+1 {{a slot must come straight from its ring}}
  %buffer = cta.buffer %slot[0] : !S
}

// -----

!S = !cta.smem<tensor<64x64xf16>, contiguous = 1, swizzle = 128>
tile.kernel @buffer_past_slot() {
  %ring = cta.ring {slot_bytes = 8192}
  %slot = cta.wait %ring
  // expected-error @+1 {{the buffer must lie within its slot of 8192 bytes, at a multiple of 1024}}
  %buffer = cta.buffer %slot[1024] : !S
}

// -----

!S = !cta.smem<tensor<64x64xf16>, contiguous = 1, swizzle = 128>
tile.kernel @tma_outside_ring(%a: f16[M, N]) {
  %buffer = cta.alloc : !S
  // expected-error @+1 {{TMA fills a buffer of an acquired slot}}
  cta.fill tma %a[%M, %N], %buffer : !S
}

// -----

!S = !cta.smem<tensor<64x64xf16>, contiguous = 1, swizzle = 128>
tile.kernel @tma_other_type(%a: bf16[M, N]) {
  %ring = cta.ring {slot_bytes = 8192}
  %slot = cta.acquire %ring
  %buffer = cta.buffer %slot[0] : !S
  // expected-error @+1 {{the offsets and the buffer must match the tensor}}
  cta.fill tma %a[%M, %N], %buffer : !S
}

// -----

!S = !cta.smem<tensor<64x64xf16>, contiguous = 1, swizzle = 128>
tile.kernel @tma_other_axis(%a: f16[M, N] column_major) {
  %ring = cta.ring {slot_bytes = 8192}
  %slot = cta.acquire %ring
  %buffer = cta.buffer %slot[0] : !S
  // expected-error @+1 {{the tensor's facts do not allow TMA for this buffer}}
  cta.fill tma %a[%M, %N], %buffer : !S
}

// -----

!S = !cta.smem<tensor<64x24xf16>, contiguous = 1, swizzle = 128>
tile.kernel @tma_partial_panel(%a: f16[M, N]) {
  %ring = cta.ring {slot_bytes = 8192}
  %slot = cta.acquire %ring
  %buffer = cta.buffer %slot[0] : !S
  // expected-error @+1 {{no TMA box tiles this buffer}}
  cta.fill tma %a[%M, %N], %buffer : !S
}

// -----

!S = !cta.smem<tensor<4x64xf16>, contiguous = 1, swizzle = 128>
tile.kernel @copy_few_lines(%a: f16[M, N]) {
  %ring = cta.ring {slot_bytes = 8192}
  %slot = cta.acquire %ring
  %buffer = cta.buffer %slot[0] : !S
  // expected-error @+1 {{threads copy whole 16-byte units of a multiple of 8 lines, with elements of up to 32 bits}}
  cta.fill threads %a[%M, %N], %buffer : !S
}

// -----

!S = !cta.smem<tensor<64x64xf16>, contiguous = 1, swizzle = 128>
tile.kernel @piece_past_slot(%a: f16[M, N]) {
  %staging = cta.staging {slot_bytes = 2048}
  %x = arith.constant dense<0.0> : tensor<64x64xf16>
  // expected-error @+1 {{a piece must fit in a slot of the staging buffers}}
  cta.tma_store %a[%M, %N], %x via %staging : tensor<64x64xf16> in !S
}

// -----

!S = !cta.smem<tensor<64x64xf16>, contiguous = 1, swizzle = 128>
tile.kernel @store_without_layout(%a: f16[M, N]) {
  %staging = cta.staging {slot_bytes = 8192}
  %x = arith.constant dense<0.0> : tensor<64x64xf16>
  // expected-error @+1 {{the tile must have a layout}}
  cta.tma_store %a[%M, %N], %x via %staging : tensor<64x64xf16> in !S
}

// -----

!S = !cta.smem<tensor<64x64xf16>, contiguous = 1, swizzle = 128>
tile.kernel @mma_shapes() {
  %x = cta.alloc : !S
  // expected-error @+1 {{128 elements from 0 in steps of 1 do not lie within the 64 along axis 1}}
  %r = cta.mma %x, %x from !S, !S
      to !cta.pending<tensor<64x128xf32, #cta.layout<[lane 8*4, reg 2, warp 4*1], [reg 2, lane 4*1, reg 16]>>>
}

// -----

!S = !cta.smem<tensor<64x64xf16>, contiguous = 1, swizzle = 128>
tile.kernel @mma_layout() {
  %x = cta.alloc : !S
  // expected-error @+1 {{the result must have the accumulator layout}}
  %r = cta.mma %x, %x from !S, !S to !cta.pending<tensor<64x64xf32, #cta.layout<[reg 64], [reg 64]>>>
}

// -----

!S = !cta.smem<tensor<64x64xi8>, contiguous = 1, swizzle = 64>
!Acc = tensor<64x64xi32, #cta.layout<[lane 8*4, reg 2, warp 4*1], [reg 2, lane 4*1, reg 8]>>
tile.kernel @mma_bytes_along_n() {
  %x = cta.alloc : !S
  // expected-error @+1 {{only 16-bit operands may be contiguous along M or N}}
  %r = cta.mma %x, %x from !S, !S to !cta.pending<!Acc>
}

// -----

// expected-error @+1 {{each entry of 'cta.distinct' needs just 'read' and 'written'}}
tile.kernel @distinct_number(%x: f32[N], %y: f32[N], %s: f32) attributes {cta.distinct = [1]} {
}

// -----

// expected-error @+1 {{each entry of 'cta.distinct' needs just 'read' and 'written'}}
tile.kernel @distinct_empty(%x: f32[N], %y: f32[N], %s: f32) attributes {cta.distinct = [{}]} {
}

// -----

// expected-error @+1 {{each entry of 'cta.distinct' needs just 'read' and 'written'}}
tile.kernel @distinct_past_the_arguments(%x: f32[N], %y: f32[N], %s: f32) attributes {cta.distinct = [{read = 9, written = 1}]} {
}

// -----

// expected-error @+1 {{each entry of 'cta.distinct' needs just 'read' and 'written'}}
tile.kernel @distinct_negative(%x: f32[N], %y: f32[N], %s: f32) attributes {cta.distinct = [{read = 0, written = -1}]} {
}

// -----

// expected-error @+1 {{each entry of 'cta.distinct' needs just 'read' and 'written'}}
tile.kernel @distinct_scalar(%x: f32[N], %y: f32[N], %s: f32) attributes {cta.distinct = [{read = 0, written = 2}]} {
}

// -----

// expected-error @+1 {{each entry of 'cta.distinct' needs just 'read' and 'written'}}
tile.kernel @distinct_truth(%x: f32[N], %y: f32[N], %s: f32) attributes {cta.distinct = [{read = false, written = 1}]} {
}

// -----

// expected-error @+1 {{each entry of 'cta.distinct' needs just 'read' and 'written'}}
tile.kernel @distinct_more(%x: f32[N], %y: f32[N], %s: f32) attributes {cta.distinct = [{read = 0, written = 1, other = 1.0}]} {
}

// -----

// expected-error @+1 {{'cta.work' needs at least one count}}
tile.kernel @no_work(%x: f32[N]) attributes {cta.work = affine_map<()[s0] -> ()>} {
}
