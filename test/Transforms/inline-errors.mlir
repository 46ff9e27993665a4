// RUN: tilewright-opt %s --tile-inline --split-input-file --verify-diagnostics

func.func private @elsewhere()

tile.kernel @no_body() {
  // expected-error @below {{'elsewhere' must have a body of one block in this file}}
  func.call @elsewhere() : () -> ()
}

// -----

func.func @blocks() {
  return
^unreached:
  return
}

tile.kernel @two_blocks() {
  // expected-error @below {{'blocks' must have a body of one block in this file}}
  func.call @blocks() : () -> ()
}

// -----

func.func @ping() {
  func.call @pong() : () -> ()
  return
}

func.func @pong() {
  // expected-error @below {{'ping' calls itself, and a kernel cannot recurse}}
  func.call @ping() : () -> ()
  return
}

tile.kernel @recursion() {
  func.call @ping() : () -> ()
}

// -----

func.func @read(%from: !tile.ref, %n: index) {
  // expected-error @below {{the tile holds 'f32', but 'b' holds 'f16'}}
  %t = tile.load %from[%n] : tensor<8xf32>
  return
}

tile.kernel @each_call_is_checked(%a: f32[N], %b: f16[N]) {
  func.call @read(%a, %N) : (!tile.ref, index) -> ()
  func.call @read(%b, %N) : (!tile.ref, index) -> ()
}

// -----

func.func @sine(%x: f32) {
  // expected-error @below {{'math.atan' is not supported in a kernel}}
  %y = math.atan %x : f32
  return
}

tile.kernel @unsupported_op(%x: f32) {
  func.call @sine(%x) : (f32) -> ()
}

// -----

func.func @greet() {
  // expected-error @below {{'tile.print' has an effect, so it must be inside the kernel's grid}}
  tile.print "hello"
  return
}

tile.kernel @effect_before_the_grid(%a: f32[N]) {
  func.call @greet() : () -> ()
  tile.grid (%n) to (%N) step (1) {}
}
