// RUN: tilewright-opt %s --split-input-file --verify-diagnostics

// Loads, stores, block pointers and descriptors.

%a = builtin.unrealized_conversion_cast to !tile.ref
// expected-error @+1 {{an address must come from a kernel's argument}}
%d = tile.descriptor %a : tensor<8xf32>

// -----

tile.kernel @load_element(%a: f32[M, N]) {
  // expected-error @+1 {{the tile holds 'f16', but 'a' holds 'f32'}}
  %x = tile.load %a[%M, %N] : tensor<8x8xf16>
}

// -----

tile.kernel @store_element(%a: f32[M, N]) {
  %x = arith.constant dense<0> : tensor<8x8xi32>
  // expected-error @+1 {{the tile holds 'i32', but 'a' holds 'f32'}}
  tile.store %a[%M, %N], %x : tensor<8x8xi32>
}

// -----

tile.kernel @tile_rank(%v: f32[N]) {
  // expected-error @+1 {{the tile has 2 axes, but 'v' has 1}}
  %x = tile.load %v[%N] : tensor<8x8xf32>
}

// -----

tile.kernel @descriptor_tile(%a: f32[M, N]) {
  %d = tile.descriptor %a : tensor<8x8xf32>
  // expected-error @+1 {{the tile is 'tensor<4x8xf32>', but the descriptor is for 'tensor<8x8xf32>'}}
  %x = tile.load %d[%M, %N] : tensor<4x8xf32>
}

// -----

tile.kernel @pointer_with_offsets(%v: f32[N]) {
  %p = tile.block_ptr %v[%N] : tensor<8xf32>
  // expected-error @+1 {{an access through a block pointer takes the pointer's tile type and no offsets}}
  %x = "tile.load"(%p, %N) <{operandSegmentSizes = array<i32: 1, 1, 0>}>
      : (!tile.ptr<tensor<8xf32>>, index) -> tensor<8xf32>
}

// -----

tile.kernel @offsets(%a: f32[M, N]) {
  // expected-error @+1 {{'a' needs an offset for each of its 2 axes, but has 1}}
  %x = tile.load %a[%M] : tensor<8xf32>
}

// -----

tile.kernel @pointer_offsets(%v: f32[N]) {
  // expected-error @+1 {{'v' needs an offset for each of its 1 axes, but has 2}}
  %p = tile.block_ptr %v[%N, %N] : tensor<8xf32>
}

// -----

tile.kernel @padding(%v: f32[N], %pad: f16) {
  // expected-error @+1 {{the padding must have the tile's element type}}
  %x = "tile.load"(%v, %N, %pad) <{operandSegmentSizes = array<i32: 1, 1, 1>}>
      : (!tile.ref, index, f16) -> tensor<8xf32>
}

// -----

tile.kernel @dynamic_pointee(%v: f32[N]) {
  // expected-error @+1 {{a block pointer must point at a tile}}
  %p = tile.block_ptr %v[%N] : tensor<?xf32>
}

// -----

tile.kernel @distances(%a: f32[M, N]) {
  %p = tile.block_ptr %a[%M, %N] : tensor<8x8xf32>
  // expected-error @+1 {{the pointer needs a distance for each of its tile's 2 axes, but has 1}}
  %q = tile.advance %p by [%N] : tensor<8x8xf32>
}

// -----

tile.kernel @too_many_distances(%v: f32[N]) {
  %p = tile.block_ptr %v[0] : tensor<8xf32>
  // expected-error @+1 {{the pointer has 2 distances, but 'v' has 1 axes}}
  %q = tile.advance %p by [0, 8] : tensor<8xf32>
}

// -----

tile.kernel @scalar_type(%v: f32[N]) {
  // expected-error @+1 {{a scalar cannot be of type 'tensor<1xf32>'}}
  %x = tile.load_scalar %v[%N] : tensor<1xf32>
}

// -----

tile.kernel @scalar_element(%v: f32[N]) {
  // expected-error @+1 {{the tile holds 'i32', but 'v' holds 'f32'}}
  %x = tile.load_scalar %v[%N] : i32
}

// -----

tile.kernel @view_axis(%a: f32[M, N]) {
  // expected-error @+1 {{'a' has no axis 2; its axes count from 0 to 1}}
  %x = tile.view %a along 2 from %M size %N
}

// -----

tile.kernel @dim_axis(%a: f32[M, N]) {
  // expected-error @+1 {{'a' has no axis -1}}
  %x = tile.dim %a along -1
}

// -----

tile.kernel @mask_type(%v: f32[N]) {
  // expected-error @+1 {{the result holds i1, not 'i8'}}
  %x = tile.in_bounds %v[%N] : tensor<8xi8>
}

// -----

tile.kernel @mask_rank(%v: f32[N]) {
  // expected-error @+1 {{'v' has no axis 1}}
  %x = tile.in_bounds %v[%N] : tensor<8x8xi1>
}
