// RUN: tilewright-opt %s --split-input-file --verify-diagnostics

tile.kernel @float_counters(%seed: i64, %x: f32) {
  // expected-error @+1 {{counters are i32, i64 or index, not 'f32'}}
  %r = tile.random uniform %seed, %x : f32 to f32
}

// -----

tile.kernel @narrow_counters(%seed: i64, %x: i16) {
  // expected-error @+1 {{counters are i32, i64 or index, not 'i16'}}
  %r = tile.random bits %seed, %x : i16 to i32
}

// -----

tile.kernel @wrong_numbers(%seed: i64) {
  %x = arith.constant dense<0> : tensor<8xi32>
  // expected-error @+1 {{'normal' gives 'tensor<8xf32>', not 'tensor<8xf16>'}}
  %r = tile.random normal %seed, %x : tensor<8xi32> to tensor<8xf16>
}

// -----

tile.kernel @no_axis() {
  %x = arith.constant dense<0.0> : tensor<4x8xf32>
  // expected-error @+1 {{'tile.arg' takes a tile with two axes 'by rows' or 'by columns'}}
  %r = tile.arg max %x : tensor<4x8xf32> to i32
}

// -----

tile.kernel @axis_of_a_vector() {
  %x = arith.constant dense<0> : tensor<8xi32>
  // expected-error @+1 {{'tile.cumsum' takes a vector with no 'by'}}
  %r = tile.cumsum %x by rows : tensor<8xi32>
}

// -----

tile.kernel @booleans() {
  %x = arith.constant dense<true> : tensor<8xi1>
  // expected-error @+1 {{'tile.cumsum' takes no 'i1'; widen the tile with arith.extui}}
  %r = tile.cumsum %x : tensor<8xi1>
}

// -----

tile.kernel @fp8() {
  %x = arith.constant dense<0.0> : tensor<8xf8E5M2>
  // expected-error @+1 {{'tile.arg' takes no 'f8E5M2'; widen the tile with tile.convert}}
  %r = tile.arg max %x : tensor<8xf8E5M2> to i32
}

// -----

tile.kernel @wrong_positions() {
  %x = arith.constant dense<0.0> : tensor<4x8xf32>
  // expected-error @+1 {{the positions are 'tensor<4xi32>', not 'tensor<8xi32>'}}
  %r = tile.arg min %x by rows : tensor<4x8xf32> to tensor<8xi32>
}

// -----

tile.kernel @wrong_values() {
  %x = arith.constant dense<0.0> : tensor<4x8xf32>
  // expected-error @+1 {{the 2 largest are 'tensor<4x2xf32>', not 'tensor<2xf32>'}}
  %r:2 = tile.top %x by rows : tensor<4x8xf32> to tensor<2xf32>, tensor<2xi32>
}

// -----

tile.kernel @too_many() {
  %x = arith.constant dense<0> : tensor<8xi32>
  // expected-error @+1 {{cannot take the 9 largest of 8 elements}}
  %r:2 = tile.top %x : tensor<8xi32> to tensor<9xi32>, tensor<9xi32>
}

// -----

tile.kernel @wide_positions() {
  %x = arith.constant dense<0> : tensor<8xi32>
  // expected-error @+1 {{the positions are 'tensor<2xi32>', not 'tensor<2xi64>'}}
  %r:2 = tile.top %x : tensor<8xi32> to tensor<2xi32>, tensor<2xi64>
}

// -----

tile.kernel @too_long() {
  %x = arith.constant dense<0> : tensor<1023x1023xi32>
  // expected-error @+1 {{'tile.cumsum' takes up to 524288 elements}}
  %r = tile.cumsum %x by rows : tensor<1023x1023xi32>
}

// -----

tile.kernel @too_much_to_sort() {
  %x = arith.constant dense<0> : tensor<128x128xi32>
  // expected-error @+1 {{'tile.sort' takes up to 8192 elements}}
  %r:2 = tile.sort %x by rows : tensor<128x128xi32>, tensor<128x128xi32>
}

// -----

tile.kernel @two_shapes(%v: i32[N]) {
  %x = arith.constant dense<0> : tensor<8xi32>
  %y = arith.constant dense<0> : tensor<4xi32>
  // expected-error @+1 {{the tiles must have one shape}}
  %r:2 = tile.scan %x, %y : tensor<8xi32>, tensor<4xi32> {
  ^pair(%a: i32, %b: i32, %c: i32, %d: i32):
    tile.yield %a, %b : i32, i32
  }
}

// -----

tile.kernel @wide_fold(%v: i32[N]) {
  %x = arith.constant dense<0> : tensor<8xi32>
  // expected-error @+1 {{the results are 'i32', not 'i64'}}
  %r = tile.fold %x : tensor<8xi32> to i64 {
  ^pair(%a: i32, %b: i32):
    tile.yield %a : i32
  }
}

// -----

tile.kernel @one_argument(%v: i32[N]) {
  %x = arith.constant dense<0> : tensor<8xi32>
  // expected-error @+1 {{the region takes an element of each tile, and then another of each}}
  %r = tile.fold %x : tensor<8xi32> to i32 {
  ^pair(%a: i32):
    tile.yield %a : i32
  }
}

// -----

tile.kernel @two_yielded(%v: i32[N]) {
  %x = arith.constant dense<0> : tensor<8xi32>
  %r = tile.scan %x : tensor<8xi32> {
  ^pair(%a: i32, %b: i32):
    // expected-error @+1 {{the region must end with a tile.yield of 'i32'}}
    tile.yield %a, %b : i32, i32
  }
}

// -----

tile.kernel @loading(%v: i32[N]) {
  %x = arith.constant dense<0> : tensor<8xi32>
  %r = tile.scan %x : tensor<8xi32> {
  ^pair(%a: i32, %b: i32):
    // expected-error @+1 {{computes on scalars, so it cannot hold this 'tile.load_scalar'}}
    %c = tile.load_scalar %v[0] : i32
    tile.yield %c : i32
  }
}
