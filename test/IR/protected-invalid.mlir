// RUN: tilewright-opt %s --split-input-file --verify-diagnostics --tile-inline

tile.kernel @k(%a: i32) {
  // expected-error @+1 {{must name an elementwise op of arith or math, not "scf.for"}}
  %r = tile.protected "scf.for"(%a) : (i32) -> i32
}

// -----

tile.kernel @k(%a: f32) {
  // expected-error @+1 {{attribute 'fastmath' failed to satisfy constraint}}
  %r = tile.protected "arith.negf"(%a) {fastmath = 1} : (f32) -> f32
}

// -----

tile.kernel @k(%a: i32) {
  // expected-error @+1 {{'arith.divsi' op expected 2 operands}}
  %r = tile.protected "arith.divsi"(%a) : (i32) -> i32
}
