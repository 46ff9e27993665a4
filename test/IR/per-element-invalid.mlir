// RUN: tilewright-opt %s --split-input-file --verify-diagnostics

// Gathers and scatters.

tile.kernel @element(%v: f32[N]) {
  %i = tile.iota : tensor<8xi32>
  // expected-error @+1 {{the tile holds 'f16', but 'v' holds 'f32'}}
  %x = tile.gather %v[%i] : tensor<8xf16> at tensor<8xi32>
}

// -----

tile.kernel @index_count(%a: f32[M, N], %x: f32) {
  // expected-error @+1 {{for each of its 2 axes, but has 1}}
  tile.scatter %a[%M], %x : f32 at index
}

// -----

tile.kernel @index_shape(%v: f32[N]) {
  %i = tile.iota : tensor<8xi32>
  // expected-error @+1 {{'tile.gather' works element by element, so 'tensor<8xi32>' must be a scalar or have the shape of 'tensor<4xf32>'}}
  %x = tile.gather %v[%i] : tensor<4xf32> at tensor<8xi32>
}

// -----

tile.kernel @tile_of_indices_for_a_scalar(%v: f32[N], %x: f32) {
  %i = tile.iota : tensor<8xi32>
  // expected-error @+1 {{'tile.scatter' works element by element, so 'tensor<8xi32>' must be a scalar}}
  tile.scatter %v[%i], %x : f32 at tensor<8xi32>
}

// -----

tile.kernel @float_index(%v: f32[N], %x: f32) {
  // expected-error @+1 {{an index is a signed integer, not 'f32'}}
  %y = tile.gather %v[%x] : f32 at f32
}

// -----

tile.kernel @boolean_index(%v: f32[N], %flag: i1) {
  // expected-error @+1 {{an index is a signed integer, not 'i1'}}
  %y = tile.gather %v[%flag] : f32 at i1
}

// -----

tile.kernel @tensor_as_index(%v: f32[N]) {
  // expected-error @+1 {{an index is a signed integer, not '!tile.ref'}}
  %y = tile.gather %v[%v] : f32 at !tile.ref
}

// -----

tile.kernel @three_axes(%v: f32[N]) {
  // expected-error @+1 {{'tile.gather' takes scalars and tiles, not 'tensor<2x2x2xf32>'}}
  %y = tile.gather %v[%N] : tensor<2x2x2xf32> at index
}

// -----

tile.kernel @mask(%v: f32[N], %flag: i1) {
  // expected-error @+1 {{the mask has an i1 for each element}}
  %x = "tile.gather"(%v, %N, %flag) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}>
      : (!tile.ref, index, i1) -> tensor<8xf32>
}

// -----

tile.kernel @padding(%v: f32[N], %pad: f16) {
  // expected-error @+1 {{the padding is one element}}
  %x = "tile.gather"(%v, %N, %pad) <{operandSegmentSizes = array<i32: 1, 1, 0, 1>}>
      : (!tile.ref, index, f16) -> tensor<8xf32>
}

// -----

// Atomics.

tile.kernel @cas_alone(%v: i32[N], %x: i32) {
  // expected-error @+1 {{'cas' needs 'expect', and no other atomic takes it}}
  tile.atomic cas %v[%N], %x : i32 at index
}

// -----

tile.kernel @add_expects(%v: i32[N], %x: i32) {
  // expected-error @+1 {{'cas' needs 'expect', and no other atomic takes it}}
  tile.atomic add %v[%N], %x expect %x : i32 at index
}

// -----

tile.kernel @expected_type(%v: i32[N], %x: i32, %y: i64) {
  // expected-error @+1 {{the expected value has the new one's type}}
  %old = "tile.atomic"(%v, %N, %x, %y)
      <{kind = 7 : i32, operandSegmentSizes = array<i32: 1, 1, 1, 1, 0>}>
      : (!tile.ref, index, i32, i64) -> i32
}

// -----

tile.kernel @atomic_element(%v: i64[N], %x: i32) {
  // expected-error @+1 {{the tile holds 'i32', but 'v' holds 'i64'}}
  tile.atomic add %v[%N], %x : i32 at index
}

// -----

tile.kernel @narrow_integer(%v: i16[N], %x: i16) {
  // expected-error @+1 {{an atomic 'add' takes i32, i64, index, f16, bf16 or f32, not 'i16'}}
  tile.atomic add %v[%N], %x : i16 at index
}

// -----

tile.kernel @fp8(%v: f8E5M2[N], %x: f8E5M2) {
  // expected-error @+1 {{an atomic 'max' takes i32, i64, index, f16, bf16 or f32, not 'f8E5M2'}}
  tile.atomic max %v[%N], %x : f8E5M2 at index
}

// -----

tile.kernel @exchange_of_halves(%v: f16[N], %x: f16) {
  // expected-error @+1 {{an atomic 'exchange' takes i32, i64, index or f32, not 'f16'}}
  tile.atomic exchange %v[%N], %x : f16 at index
}

// -----

tile.kernel @cas_of_floats(%v: f32[N], %x: f32) {
  // expected-error @+1 {{an atomic 'cas' takes i32, i64, index, not 'f32'}}
  tile.atomic cas %v[%N], %x expect %x : f32 at index
}

// -----

// Inline PTX and prints.

tile.kernel @number(%x: i32) {
  // expected-error @+1 {{each $ must be doubled, or be followed by a number below 2, the count of results and operands}}
  %y = tile.ptx ["mov.b32 $0, $2;"] (%x) : (i32) -> i32
}

// -----

tile.kernel @lone_dollar() {
  // expected-error @+1 {{in "bra $L;", each $ must be doubled}}
  tile.ptx ["bra $L;"] () : () -> ()
}

// -----

tile.kernel @last_dollar() {
  // expected-error @+1 {{each $ must be doubled}}
  tile.ptx ["$$$"] () : () -> ()
}

// -----

tile.kernel @not_ascii() {
  // expected-error @+1 {{PTX must be printable ASCII}}
  tile.ptx ["\C3\A9"] () : () -> ()
}

// -----

tile.kernel @bytes(%x: i8) {
  // expected-error @+1 {{PTX has no registers for 'i8'; widen it to 16 bits}}
  tile.ptx [""] (%x) : (i8) -> ()
}

// -----

tile.kernel @scalar_from_tiles() {
  %i = tile.iota : tensor<8xi32>
  // expected-error @+1 {{PTX on tiles gives tiles, not scalars}}
  %y = tile.ptx ["mov.b32 $0, $1;"] (%i) : (tensor<8xi32>) -> i32
}

// -----

tile.kernel @ptx_shapes() {
  %i = tile.iota : tensor<8xi32>
  // expected-error @+1 {{'tile.ptx' works element by element}}
  %y = tile.ptx ["mov.b32 $0, $1;"] (%i) : (tensor<8xi32>) -> tensor<4xi32>
}

// -----

tile.kernel @print_shapes() {
  %i = tile.iota : tensor<8xi32>
  %j = tile.iota : tensor<4xi32>
  // expected-error @+1 {{'tile.print' works element by element}}
  tile.print "x", %i, %j : tensor<8xi32>, tensor<4xi32>
}

// -----

tile.kernel @print_of_a_tensor(%v: f32[N]) {
  // expected-error @+1 {{'tile.print' takes scalars and tiles, not '!tile.ref'}}
  tile.print "x", %v : !tile.ref
}

// -----

tile.kernel @null_in_label() {
  // expected-error @+1 {{a label cannot hold a null character}}
  tile.print "a\00b"
}

// -----

tile.kernel @too_many_values(%x: i1) {
  // expected-error @+1 {{a print takes up to 30 values}}
  tile.print "x", %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x,
      %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x
      : i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1,
        i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1
}

// -----

// Ops before the grid.

tile.kernel @scatter_outside(%v: f32[N], %x: f32) {
  // expected-error @+1 {{'tile.scatter' has an effect, so it must be inside the kernel's grid}}
  tile.scatter %v[%N], %x : f32 at index
  tile.grid (%n) to (%N) step (1) {}
}

// -----

tile.kernel @atomic_outside(%v: f32[N], %x: f32) {
  // expected-error @+1 {{'tile.atomic' has an effect}}
  tile.atomic add %v[%N], %x : f32 at index
  tile.grid (%n) to (%N) step (1) {}
}

// -----

tile.kernel @ptx_outside(%v: f32[N], %x: f32) {
  // expected-error @+1 {{'tile.ptx' has an effect}}
  tile.ptx ["trap;"] () : () -> ()
  tile.grid (%n) to (%N) step (1) {}
}

// -----

tile.kernel @print_outside(%v: f32[N], %x: f32) {
  // expected-error @+1 {{'tile.print' has an effect}}
  tile.print "x"
  tile.grid (%n) to (%N) step (1) {}
}

// -----

tile.kernel @gather_outside(%v: f32[N], %x: f32) {
  // expected-error @+1 {{a load of a tensor that the kernel writes must be inside the kernel's grid}}
  %y = tile.gather %v[%N] : f32 at index
  tile.grid (%n) to (%N) step (1) {
    tile.atomic add %v[%n], %y : f32 at index
  }
}

// -----

// tile.quantize.

tile.kernel @integer_tile(%top: f32) {
  %i = tile.iota : tensor<8xi32>
  // expected-error @+1 {{a tile and its absmax must hold floats to be quantised}}
  %q = tile.quantize %i by %top : tensor<8xi32>, f32 to tensor<8xi8>
}

// -----

tile.kernel @integer_absmax(%top: i32) {
  %x = arith.constant dense<1.0> : tensor<4x8xf32>
  // expected-error @+1 {{a tile and its absmax must hold floats to be quantised}}
  %q = tile.quantize %x by %top : tensor<4x8xf32>, i32 to tensor<4x8xi8>
}

// -----

tile.kernel @quantized_type(%top: f32) {
  %x = arith.constant dense<1.0> : tensor<4x8xf32>
  // expected-error @+1 {{quantising gives 'tensor<4x8xi8>', not 'tensor<4x8xi16>'}}
  %q = tile.quantize %x by %top : tensor<4x8xf32>, f32 to tensor<4x8xi16>
}

// -----

tile.kernel @absmax_count() {
  %x = arith.constant dense<1.0> : tensor<4x8xf32>
  %top = arith.constant dense<1.0> : tensor<8xf32>
  // expected-error @+1 {{the tile has 4 rows, but the vector has 8 elements}}
  %q = tile.quantize %x by rows %top : tensor<4x8xf32>, tensor<8xf32> to tensor<4x8xi8>
}

// -----

// scf.while.

tile.kernel @carried_tensor(%v: f32[N], %go: i1) {
  // expected-error @+1 {{a loop can carry a block pointer, but no tensor}}
  scf.while (%t = %v) : (!tile.ref) -> () {
    scf.condition(%go)
  } do {
    scf.yield %v : !tile.ref
  }
}

// -----

tile.kernel @tensor_from_the_condition(%v: f32[N], %go: i1) {
  // expected-error @+1 {{a loop can carry a block pointer, but no tensor}}
  %r = scf.while : () -> !tile.ref {
    scf.condition(%go) %v : !tile.ref
  } do {
  ^bb0(%t: !tile.ref):
    scf.yield
  }
}

// -----

tile.kernel @pointer_changes_tensor(%v: f32[N], %w: f32[N], %go: i1) {
  %p = tile.block_ptr %v[%N] : tensor<8xf32>
  %q = tile.block_ptr %w[%N] : tensor<8xf32>
  // expected-error @+1 {{a block pointer must stay with one tensor}}
  scf.while (%at = %p) : (!tile.ptr<tensor<8xf32>>) -> () {
    scf.condition(%go)
  } do {
    scf.yield %q : !tile.ptr<tensor<8xf32>>
  }
}

// -----

tile.kernel @while_in_a_condition(%go: i1) {
  // expected-error @+1 {{the condition of an scf.while cannot hold another}}
  scf.while : () -> () {
    scf.while : () -> () {
      scf.condition(%go)
    } do {
      scf.yield
    }
    scf.condition(%go)
  } do {
    scf.yield
  }
}

// -----

tile.kernel @run_before_the_tile(%a: f32[M, N]) {
  // expected-error @+1 {{a run starts from a scalar, and stands in one of the last places}}
  %r = tile.gather %a[%M:, %N:] : tensor<8xf32> at index, index
}

// -----

tile.kernel @short_vector(%a: f32[M, N]) {
  %i = tile.iota : tensor<4xi32>
  // expected-error @+1 {{has an index for each of the tile's 8 rows, unlike 'tensor<4xi32>'}}
  %r = tile.gather %a[%i, %N:] : tensor<8x4xf32> at tensor<4xi32>, index
}

// -----

tile.kernel @assert_a_number(%x: i32) {
  // expected-error @+1 {{a condition is i1 or a tile of i1, not 'i32'}}
  tile.assert %x, "nonzero" : i32
}
