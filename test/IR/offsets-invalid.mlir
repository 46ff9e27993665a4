// RUN: tilewright-opt %s --split-input-file --verify-diagnostics

tile.kernel @k(%a: f32[M, N]) {
  // expected-error @+1 {{'a' needs an offset for each of its 2 axes, but has 1}}
  %x = tile.load %a[%M + %N] : tensor<8xf32>
}

// -----

tile.kernel @k(%a: f32[M, N]) {
  // expected-error @+1 {{a dimension or a value is written %N, and a parameter #N}}
  %x = tile.load %a[0, N - 1] : tensor<8xf32>
}

// -----

tile.kernel @k(%a: f32[M, N]) {
  // expected-error @+1 {{multiply two values with arith.muli}}
  %x = tile.load %a[0, %M * %N] : tensor<8xf32>
}

// -----

tile.kernel @k(%a: f32[M, N]) {
  // expected-error @+1 {{divide with 'floordiv' or 'ceildiv'}}
  %x = tile.load %a[0, %N / 2] : tensor<8xf32>
}

// -----

tile.kernel @k(%a: f32[M, N]) {
  // expected-error @+1 {{'mod' needs a positive constant divisor}}
  %x = tile.load %a[0, %N mod 0] : tensor<8xf32>
}

// -----

tile.kernel @k(%a: f32[M, N]) {
  // expected-error @+1 {{an offset must be an integer}}
  %x = tile.load %a[0, 1.5] : tensor<8xf32>
}

// -----

tile.kernel @k(%a: f32[M, N]) {
  // expected-error @+1 {{limited to 2^31}}
  %x = tile.load %a[0, 4294967296] : tensor<8xf32>
}

// -----

tile.kernel @k(%a: f32[M, N]) {
  // expected-error @+1 {{a formula takes one symbol for each of its values}}
  %x = "tile.load_scalar"(%a) <{formula = affine_map<()[s] -> (s, 0)>}> : (!tile.ref) -> f32
}

// -----

tile.kernel @k(%a: f32[M, N]) {
  // expected-error @+1 {{factors must be constants}}
  %x = "tile.load_scalar"(%a, %N) <{formula = affine_map<()[s] -> (s * s, 0)>}> : (!tile.ref, index) -> f32
}

// -----

tile.kernel @k(%a: f32[M, N]) {
  // expected-error @+1 {{a view takes a start and a size}}
  %v = "tile.view"(%a, %N) <{axis = 0}> : (!tile.ref, index) -> !tile.ref
}

// -----

tile.kernel @in_a_role(%a: f32[M, N]) {
  cta.role 4 warps from 0 {
    // expected-error @+1 {{in cta code, an offset must be a single value}}
    %x = tile.load_scalar %a[0, 0] : f32
  }
}
