// RUN: tilewright-opt %s --split-input-file --verify-diagnostics

tile.kernel @no_axis() {
  %x = arith.constant dense<0.0> : tensor<4x8xf32>
  // expected-error @+1 {{a tile with two axes is reduced by rows or by columns, and a vector as a whole}}
  %r = tile.reduce sum %x : tensor<4x8xf32> to f32
}

// -----

tile.kernel @wrong_length() {
  %x = arith.constant dense<0.0> : tensor<4x8xf32>
  // expected-error @+1 {{the reduction gives 'tensor<4xf32>', not 'tensor<8xf32>'}}
  %r = tile.reduce sum %x by rows : tensor<4x8xf32> to tensor<8xf32>
}

// -----

tile.kernel @booleans() {
  %x = arith.constant dense<true> : tensor<8xi1>
  // expected-error @+1 {{a tile of 'i1' must be widened before it is reduced}}
  %r = tile.reduce max %x : tensor<8xi1> to i1
}

// -----

tile.kernel @fp8() {
  %x = arith.constant dense<0.0> : tensor<8xf8E5M2>
  // expected-error @+1 {{a tile of 'f8E5M2' must be widened before it is reduced}}
  %r = tile.reduce max %x : tensor<8xf8E5M2> to f8E5M2
}

// -----

tile.kernel @integer_absmax() {
  %x = arith.constant dense<0> : tensor<8xi32>
  // expected-error @+1 {{'absmax' takes floats, not 'i32'}}
  %r = tile.reduce absmax %x : tensor<8xi32> to i32
}

// -----

tile.kernel @narrow_squares(%n: index) {
  %x = arith.constant dense<0.0> : tensor<4x8xf16>
  // expected-error @+1 {{squares are summed from an f32 tile with two axes, not 'tensor<4x8xf16>'}}
  %r = tile.sq_reduce %x, %n : tensor<4x8xf16> to tensor<4xf16>
}
