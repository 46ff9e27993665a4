// RUN: tilewright-opt %s --split-input-file --verify-diagnostics

// Dots, broadcasts, transposes, slices, conversions and scaling.

tile.kernel @dot_rank() {
  %a = arith.constant dense<0.0> : tensor<4x8xf16>
  %b = arith.constant dense<0.0> : tensor<8xf16>
  %c = arith.constant dense<0.0> : tensor<4xf32>
  // expected-error @+1 {{a dot takes tiles with two axes}}
  %r = tile.dot %a, %b, %c : tensor<4x8xf16>, tensor<8xf16>, tensor<4xf32>
}

// -----

tile.kernel @dot_depth() {
  %a = arith.constant dense<0.0> : tensor<4x8xf16>
  %b = arith.constant dense<0.0> : tensor<16x2xf16>
  %c = arith.constant dense<0.0> : tensor<4x2xf32>
  // expected-error @+1 {{the left tile has 8 columns, but the right tile has 16 rows}}
  %r = tile.dot %a, %b, %c : tensor<4x8xf16>, tensor<16x2xf16>, tensor<4x2xf32>
}

// -----

tile.kernel @dot_result() {
  %a = arith.constant dense<0.0> : tensor<4x8xf16>
  %b = arith.constant dense<0.0> : tensor<8x2xf16>
  %c = arith.constant dense<0.0> : tensor<2x4xf32>
  // expected-error @+1 {{the product is 4x2, but the accumulator is 2x4}}
  %r = tile.dot %a, %b, %c : tensor<4x8xf16>, tensor<8x2xf16>, tensor<2x4xf32>
}

// -----

tile.kernel @dot_mixed() {
  %a = arith.constant dense<0.0> : tensor<4x8xf16>
  %b = arith.constant dense<0.0> : tensor<8x2xbf16>
  %c = arith.constant dense<0.0> : tensor<4x2xf32>
  // expected-error @+1 {{a dot's operands must hold one type, not 'f16' and 'bf16'}}
  %r = tile.dot %a, %b, %c : tensor<4x8xf16>, tensor<8x2xbf16>, tensor<4x2xf32>
}

// -----

tile.kernel @dot_element() {
  %a = arith.constant dense<0> : tensor<4x8xi16>
  %b = arith.constant dense<0> : tensor<8x2xi16>
  %c = arith.constant dense<0> : tensor<4x2xi32>
  // expected-error @+1 {{a dot takes floats or i8, not 'i16'}}
  %r = tile.dot %a, %b, %c : tensor<4x8xi16>, tensor<8x2xi16>, tensor<4x2xi32>
}

// -----

tile.kernel @dot_float_sum() {
  %a = arith.constant dense<0.0> : tensor<4x8xf16>
  %b = arith.constant dense<0.0> : tensor<8x2xf16>
  %c = arith.constant dense<0.0> : tensor<4x2xf16>
  // expected-error @+1 {{a dot of 'f16' sums in 'f32', not 'f16'}}
  %r = tile.dot %a, %b, %c : tensor<4x8xf16>, tensor<8x2xf16>, tensor<4x2xf16>
}

// -----

tile.kernel @dot_integer_sum() {
  %a = arith.constant dense<0> : tensor<4x8xi8>
  %b = arith.constant dense<0> : tensor<8x2xi8>
  %c = arith.constant dense<0.0> : tensor<4x2xf32>
  // expected-error @+1 {{a dot of 'i8' sums in 'i32', not 'f32'}}
  %r = tile.dot %a, %b, %c : tensor<4x8xi8>, tensor<8x2xi8>, tensor<4x2xf32>
}

// -----

tile.kernel @broadcast_no_axis() {
  %x = arith.constant dense<0.0> : tensor<4xf32>
  // expected-error @+1 {{a vector needs 'by rows' or 'by columns'}}
  %r = tile.broadcast %x : tensor<4xf32> to tensor<4x8xf32>
}

// -----

tile.kernel @broadcast_scalar_by_rows(%x: f32) {
  // expected-error @+1 {{a value for each of the rows needs a vector and a tile with two axes}}
  %r = tile.broadcast %x by rows : f32 to tensor<4x8xf32>
}

// -----

tile.kernel @broadcast_length() {
  %x = arith.constant dense<0.0> : tensor<4xf32>
  // expected-error @+1 {{the tile has 8 columns, but the vector has 4 elements}}
  %r = tile.broadcast %x by columns : tensor<4xf32> to tensor<4x8xf32>
}

// -----

tile.kernel @broadcast_element() {
  %x = arith.constant dense<0.0> : tensor<4xf16>
  // expected-error @+1 {{a broadcast keeps its element type, but this one goes from 'f16' to 'f32'}}
  %r = tile.broadcast %x by rows : tensor<4xf16> to tensor<4x8xf32>
}

// -----

tile.kernel @transpose_shape() {
  %x = arith.constant dense<0.0> : tensor<4x8xf32>
  // expected-error @+1 {{a transpose swaps two axes and keeps the element type, so 'tensor<4x8xf32>' cannot become 'tensor<4x8xf32>'}}
  %r = tile.transpose %x : tensor<4x8xf32> to tensor<4x8xf32>
}

// -----

tile.kernel @transpose_element() {
  %x = arith.constant dense<0.0> : tensor<4x8xf32>
  // expected-error @+1 {{a transpose swaps two axes and keeps the element type}}
  %r = tile.transpose %x : tensor<4x8xf32> to tensor<8x4xf16>
}

// -----

tile.kernel @transpose_vector() {
  %x = arith.constant dense<0.0> : tensor<4xf32>
  // expected-error @+1 {{a transpose swaps two axes}}
  %r = tile.transpose %x : tensor<4xf32> to tensor<4xf32>
}

// -----

tile.kernel @convert_integer() {
  %x = arith.constant dense<0> : tensor<4xi32>
  // expected-error @+1 {{a conversion is between floats of one shape, so 'tensor<4xi32>' cannot become 'tensor<4xf32>'}}
  %r = tile.convert %x : tensor<4xi32> to tensor<4xf32>
}

// -----

tile.kernel @convert_shape() {
  %x = arith.constant dense<0.0> : tensor<4xf16>
  // expected-error @+1 {{a conversion is between floats of one shape}}
  %r = tile.convert %x : tensor<4xf16> to tensor<8xf32>
}

// -----

tile.kernel @convert_scalar_to_tile(%x: f32) {
  // expected-error @+1 {{a conversion is between floats of one shape}}
  %r = tile.convert %x : f32 to tensor<4xf32>
}

// -----

tile.kernel @scale_axis() {
  %x = arith.constant dense<0.0> : tensor<4x8xf32>
  %v = arith.constant dense<0.0> : tensor<4xf32>
  // expected-error @+1 {{expected 'rows' or 'columns'}}
  %r = tile.scale %x by row %v : tensor<4x8xf32>, tensor<4xf32>
}

// -----

tile.kernel @scale_integer() {
  %x = arith.constant dense<0> : tensor<4x8xi32>
  %v = arith.constant dense<0.0> : tensor<4xf32>
  // expected-error @+1 {{'tile.scale' takes a float tile; convert this one with arith.sitofp}}
  %r = tile.scale %x by rows %v : tensor<4x8xi32>, tensor<4xf32>
}

// -----

tile.kernel @scale_narrows() {
  %x = arith.constant dense<0.0> : tensor<4x8xf16>
  %v = arith.constant dense<0.0> : tensor<4xf32>
  // expected-error @+1 {{'f32' does not widen to the tile's 'f16'}}
  %r = tile.scale %x by rows %v : tensor<4x8xf16>, tensor<4xf32>
}

// -----

tile.kernel @scale_length() {
  %x = arith.constant dense<0.0> : tensor<4x8xf32>
  %v = arith.constant dense<0.0> : tensor<8xf32>
  // expected-error @+1 {{the tile has 4 rows, but the vector has 8 elements}}
  %r = tile.scale %x by rows %v : tensor<4x8xf32>, tensor<8xf32>
}

// -----

tile.kernel @rowvec_same_width() {
  %x = arith.constant dense<0.0> : tensor<4x8xf16>
  %v = arith.constant dense<0.0> : tensor<8xbf16>
  // expected-error @+1 {{'bf16' does not widen to the tile's 'f16'}}
  %r = tile.rowvec add %x, %v : tensor<4x8xf16>, tensor<8xbf16>
}

// -----

tile.kernel @rowvec_length() {
  %x = arith.constant dense<0.0> : tensor<4x8xf32>
  %v = arith.constant dense<0.0> : tensor<4xf32>
  // expected-error @+1 {{the tile has 8 columns, but the vector has 4 elements}}
  %r = tile.rowvec mul %x, %v : tensor<4x8xf32>, tensor<4xf32>
}

// -----

tile.kernel @slice_offsets() {
  %x = arith.constant dense<0.0> : tensor<4x8xf32>
  // expected-error @+1 {{a slice keeps the tile's axes and element type, and takes an offset and a step for each axis}}
  %r = tile.slice %x[0] : tensor<4x8xf32> to tensor<4x4xf32>
}

// -----

tile.kernel @slice_past_the_end() {
  %x = arith.constant dense<0.0> : tensor<4x8xf32>
  // expected-error @+1 {{4 elements from 2 in steps of 2 do not lie within the 8 along axis 1}}
  %r = tile.slice %x[0, 2] step [1, 2] : tensor<4x8xf32> to tensor<4x4xf32>
}

// -----

tile.kernel @slice_zero_step() {
  %x = arith.constant dense<0.0> : tensor<4x8xf32>
  // expected-error @+1 {{4 elements from 0 in steps of 0 do not lie within the 4 along axis 0}}
  %r = tile.slice %x[0, 0] step [0, 1] : tensor<4x8xf32> to tensor<4x4xf32>
}

// -----

tile.kernel @narrow_iota() {
  // expected-error @+1 {{an iota is a vector of i32, i64 or index, not 'tensor<8xi16>'}}
  %x = tile.iota : tensor<8xi16>
}

// -----

tile.kernel @reshape_count() {
  %x = tile.iota : tensor<8xi32>
  // expected-error @+1 {{a reshape keeps the elements and their type, so 'tensor<8xi32>' cannot become 'tensor<3x3xi32>'}}
  %y = tile.reshape %x : tensor<8xi32> to tensor<3x3xi32>
}
