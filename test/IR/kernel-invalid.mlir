// RUN: tilewright-opt %s --split-input-file --verify-diagnostics

// A kernel's signature, and what its body may hold.

// expected-error @+1 {{argument 'a' cannot hold 'f64'; the element types are i1, i8}}
tile.kernel @element(%a: f64[M]) {}

// -----

// expected-error @+1 {{argument 'a' cannot hold 'ui8'}}
tile.kernel @unsigned(%a: ui8) {}

// -----

// expected-error @+1 {{argument 'a' has 6 axes; the limit is 5}}
tile.kernel @rank(%a: f32[M, M, M, M, M, M]) {}

// -----

// expected-error @+1 {{argument 'a' is a scalar, so it cannot be 'out'}}
tile.kernel @out_scalar(out %a: f32) {}

// -----

// expected-error @+1 {{argument 'a' needs two axes to be 'column_major'}}
tile.kernel @order(%a: f32[M] column_major) {}

// -----

// expected-error @+1 {{argument 'a' has the negative size -3}}
tile.kernel @negative(%a: f32[2 - 5]) {}

// -----

// expected-error @+1 {{argument 'a' has no axis 1 to be contiguous}}
tile.kernel @facts(%a: f32[M]) attributes {
  facts = {a = #tile.facts<contiguous = 1, aligned = true, wholeRows = true>}} {}

// -----

#a = #tile.argument<name = "a", elementType = f32, shape = affine_map<() -> ()>,
                    out = false, columnMajor = false>
"tile.kernel"() <{sym_name = "generic", dims = [], signature = [#a]}> ({
// expected-error @+1 {{argument 'a' does not match the kernel's block or dimensions}}
^bb0(%a: i32):
}) : () -> ()

// -----

// expected-error @+1 {{needs a block argument for each argument and dimension}}
"tile.kernel"() <{sym_name = "generic", dims = ["M"], signature = []}> ({
^bb0:
}) : () -> ()

// -----

// expected-error @+1 {{the name 'my-kernel' must be a letter followed by letters, digits and underscores}}
tile.kernel @"my-kernel"() {}

// -----

// expected-error @+1 {{the name 'a.b' must be a letter}}
tile.kernel @argument_name(%a.b: f32) {}

// -----

// expected-error @+1 {{the name '_M' must be a letter}}
tile.kernel @dimension_name(%a: f32[_M]) {}

// -----

// expected-error @+1 {{dimension 'M' must stand alone in some argument's shape}}
tile.kernel @unbound(%a: f32[2 * M]) {}

// -----

tile.kernel @scalar_type() {
  // expected-error @+1 {{a kernel cannot compute with 'f64'}}
  %x = arith.constant 0.0 : f64
}

// -----

tile.kernel @three_axes() {
  // expected-error @+1 {{a kernel cannot compute with 'tensor<2x2x2xf32>'}}
  %x = arith.constant dense<0.0> : tensor<2x2x2xf32>
}

// -----

tile.kernel @empty_tile() {
  // expected-error @+1 {{a tile must have from 1 to 1048576 elements, unlike 'tensor<0xf32>'}}
  %x = arith.constant dense<0.0> : tensor<0xf32>
}

// -----

tile.kernel @large_tile() {
  // expected-error @+1 {{a tile must have from 1 to 1048576 elements}}
  %x = arith.constant dense<0.0> : tensor<1024x1025xf32>
}

// -----

tile.kernel @unsupported(%x: f32) {
  // expected-error @+1 {{'math.atan' is not supported in a kernel}}
  %y = math.atan %x : f32
}

// -----

tile.kernel @rounding(%x: f32) {
  // expected-error @+1 {{a kernel can only round to nearest even}}
  %y = arith.truncf %x toward_zero : f32 to f16
}

// -----

tile.kernel @unsigned_loop(%n: i32) {
  // expected-error @+1 {{a loop in a kernel must count in a signed type}}
  scf.for unsigned %i = %n to %n step %n : i32 {}
}

// -----

tile.kernel @backward_loop(%n: index) {
  %back = arith.constant -1 : index
  // expected-error @+1 {{a loop's step must be positive}}
  scf.for %i = %n to %n step %back {}
}

// -----

tile.kernel @selected_pointer(%a: f32[M], %which: i1) {
  %p = tile.block_ptr %a[%M] : tensor<8xf32>
  // expected-error @+1 {{only a block pointer can be chosen at run time, and only by scf.for or scf.if}}
  %q = arith.select %which, %p, %p : !tile.ptr<tensor<8xf32>>
}

// -----

tile.kernel @chosen_tensor(%a: f32[M], %b: f32[M], %which: i1) {
  // expected-error @+1 {{only a block pointer can be chosen at run time}}
  %t = scf.if %which -> !tile.ref {
    scf.yield %a : !tile.ref
  } else {
    scf.yield %b : !tile.ref
  }
}

// -----

tile.kernel @branch_changes_tensor(%a: f32[M], %b: f32[M], %which: i1) {
  %p = tile.block_ptr %a[%M] : tensor<8xf32>
  %q = tile.block_ptr %b[%M] : tensor<8xf32>
  // expected-error @+1 {{a block pointer must stay with one tensor}}
  %r = scf.if %which -> !tile.ptr<tensor<8xf32>> {
    scf.yield %p : !tile.ptr<tensor<8xf32>>
  } else {
    scf.yield %q : !tile.ptr<tensor<8xf32>>
  }
}

// -----

tile.kernel @loop_changes_tensor(%a: f32[M], %b: f32[M]) {
  %p = tile.block_ptr %a[%M] : tensor<8xf32>
  %q = tile.block_ptr %b[%M] : tensor<8xf32>
  // expected-error @+1 {{a block pointer must stay with one tensor}}
  %r = scf.for %i = %M to %M step %M iter_args(%s = %p) -> !tile.ptr<tensor<8xf32>> {
    scf.yield %q : !tile.ptr<tensor<8xf32>>
  }
}

// -----

tile.kernel @two_grids(%n: index) {
  tile.grid (%i) to (%n) step (1) {}
  // expected-error @+1 {{a kernel has at most one grid}}
  tile.grid (%i) to (%n) step (1) {}
}

// -----

tile.kernel @store_outside(%a: f32[M]) {
  %x = arith.constant dense<0.0> : tensor<8xf32>
  tile.grid (%i) to (%M) step (8) {}
  // expected-error @+1 {{a store must be inside the kernel's grid}}
  tile.store %a[%M], %x : tensor<8xf32>
}

// -----

tile.kernel @load_outside(%a: f32[M]) {
  // expected-error @+1 {{a load of a tensor that the kernel writes must be inside the kernel's grid}}
  %x = tile.load %a[%M] : tensor<8xf32>
  tile.grid (%i) to (%M) step (8) {
    tile.store %a[%i], %x : tensor<8xf32>
  }
}

// -----

// expected-error @+1 {{'N' names both a dimension and an argument}}
tile.kernel @name_clash(%a: f32[N], %N: index) {}

// -----

// expected-error @+1 {{'b' in 'facts' must name an argument, and be a #tile.facts}}
tile.kernel @facts_name(%a: f32[N]) attributes {facts = {b = #tile.facts<contiguous = 0, aligned = true, wholeRows = true>}} {}

// -----

tile.kernel @encoding() {
  // expected-error @+1 {{a tile cannot have the encoding "sparse"}}
  %x = arith.constant dense<0.0> : tensor<8xf32, "sparse">
}

// -----

// expected-error @+1 {{expected true or false, not "yes"}}
tile.kernel @flag_type(%a: f32[N] if "yes") {}

// -----

tile.kernel @dropped_tensor(%a: f32[N], %bias: f32[N] if false) {
  // expected-error @+1 {{a parameter has dropped 'bias', so it can be used only under an scf.if on a constant that is then false}}
  %x = tile.load %bias[%N] : tensor<8xf32>
}

// -----

tile.kernel @dropped_under_run_time_branch(%wanted: i1, %alpha: f32 if false) {
  scf.if %wanted {
    // expected-error @+1 {{a parameter has dropped 'alpha'}}
    %x = arith.negf %alpha : f32
  }
}

// -----

tile.kernel @dropped_dimension(%b: f32[P] if false, %a: f32[N]) {
  %fine = arith.addi %N, %N : index
  // expected-error @+1 {{a parameter has dropped 'P'}}
  %x = arith.addi %P, %N : index
}

// -----

// Only the generic form can say this.
#k = #tile.argument<name = "K", elementType = f32, shape = affine_map<()[s0] -> (s0)>,
                    out = false, columnMajor = false>
// expected-error @+1 {{the signature uses the name 'K' twice}}
"tile.kernel"() <{dims = ["K"], signature = [#k], sym_name = "twice"}> ({
^bb0(%x: !tile.ref, %k: index):
}) : () -> ()

// -----

#x = #tile.argument<name = "x", elementType = f32, shape = affine_map<() -> (4294967296)>,
                    out = false, columnMajor = false>
"tile.kernel"() <{dims = [], signature = [#x], sym_name = "huge"}> ({
// expected-error @+1 {{argument 'x' has an invalid size: a number in a size is limited to 2^31}}
^bb0(%x: !tile.ref):
}) : () -> ()

// -----

#x = #tile.argument<name = "x", elementType = f32, shape = affine_map<()[s0] -> (s0, s0 * s0)>,
                    out = false, columnMajor = false>
"tile.kernel"() <{dims = ["N"], signature = [#x], sym_name = "square"}> ({
// expected-error @+1 {{argument 'x' has an invalid size: a size's factors must be constants}}
^bb0(%x: !tile.ref, %n: index):
}) : () -> ()

// -----

#x = #tile.argument<name = "x", elementType = f32, shape = affine_map<()[s0] -> (s0)>,
                    out = false, columnMajor = false>
// expected-error @+1 {{a dimension is an index, not 'i1'}}
"tile.kernel"() <{dims = ["N"], signature = [#x], sym_name = "narrow"}> ({
^bb0(%x: !tile.ref, %n: i1):
}) : () -> ()
