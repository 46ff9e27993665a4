// RUN: tilewright-opt %s --split-input-file --verify-diagnostics

// Size expressions, `!tile.of` and `#tile.index`.

// expected-error @+1 {{a number in a size is limited to 2^31}}
#big = #tile.index<2147483649>

// -----

// expected-error @+1 {{a number in a size is limited to 2^31}}
#product = #tile.index<65536 * 65536>

// -----

// expected-error @+1 {{a number in a size is limited to 2^31}}
#sum = #tile.index<2147483648 + 1>

// -----

// expected-error @+1 {{a size is limited to 64 parts}}
#deep = #tile.index<((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((1))))))))))))))))))))))))))))))))))))))))))))))))))))))))))))))))>

// -----

// expected-error @+1 {{this size must be a constant, but names 'BM'; a parameter is written #BM}}
!A = !tile.of<f32, BM>

// -----

#BM = 1.5 : f32
// expected-error @+1 {{a size must be an integer}}
!A = !tile.of<f32, #BM>

// -----

#BM = "128"
// expected-error @+1 {{a size must be an integer}}
!A = !tile.of<f32, #BM>

// -----

// expected-error @+1 {{one side of '*' must be a constant}}
tile.kernel @square(%a: f32[M, N, M * N]) {}

// -----

// expected-error @+1 {{'floordiv' needs a positive constant divisor}}
tile.kernel @by_dimension(%a: f32[M, N, M floordiv N]) {}

// -----

// expected-error @+1 {{'ceildiv' needs a positive constant divisor}}
#zero = #tile.index<8 ceildiv 0>

// -----

// expected-error @+1 {{'mod' needs a positive constant divisor}}
#negative = #tile.index<8 mod -2>

// -----

// expected-error @+1 {{a tile cannot hold 'f64'}}
!A = !tile.of<f64, 8>

// -----

// expected-error @+1 {{a tile's size must be positive, but is 0}}
!A = !tile.of<f32, 8, 4 - 4>

// -----

// expected-error @+1 {{unknown type '!tile.off'}}
!A = !tile.off<f32, 8>

// -----

// expected-error @+1 {{unknown attribute '#tile.size'}}
#BM = #tile.size<8>

// -----

// expected-error @+1 {{'bytes' takes one of i1, i8}}
#Bytes = #tile.index<bytes(f64)>

// -----

// expected-error @+1 {{"tanh" is not one of "relu", "gelu"}}
#Act = #tile.one_of<"tanh", "relu", "gelu">

// -----

// expected-error @+1 {{expected true or false, not 1}}
!T = !tile.if<1, f16, f32>
