// RUN: tilewright-opt %s --canonicalize --canonicalize | FileCheck %s --implicit-check-not=tile.protected
// RUN: tilewright-opt %s --emit-bytecode | tilewright-opt --canonicalize | FileCheck %s
// RUN: tilewright-opt %s --pass-pipeline='builtin.module(any(canonicalize))' | FileCheck %s
// RUN: tilewright-opt %s --log-actions-to=%t 2>&1 | FileCheck %s --check-prefix=TAKEN

// TAKEN: warning: the context already has an action handler

// Upstream would make zero of each of these products, though %x may be NaN.

// CHECK-LABEL: @computes
// CHECK: arith.mulf
// CHECK-NOT: arith.negf
tile.kernel @computes(%x: f32) {
  %zero = arith.constant 0.0 : f32
  %product = arith.mulf %x, %zero fastmath<fast> : f32
  %minus = arith.negf %product : f32
  %plus = arith.negf %minus : f32
  %more = func.call @calls(%plus) : (f32) -> f32
  tile.print "x", %more : f32
}

func.func @calls(%x: f32) -> f32 {
  %y = func.call @is_called(%x) : (f32) -> f32
  return %y : f32
}

// CHECK-LABEL: func.func @is_called
// CHECK: arith.mulf
func.func @is_called(%x: f32) -> f32 {
  %zero = arith.constant 0.0 : f32
  %product = arith.mulf %x, %zero fastmath<fast> : f32
  return %product : f32
}

// CHECK-LABEL: @is_no_kernels
// CHECK-NOT: arith.mulf
func.func @is_no_kernels(%x: f32) -> f32 {
  %zero = arith.constant 0.0 : f32
  %product = arith.mulf %x, %zero fastmath<fast> : f32
  return %product : f32
}

!V = tensor<8xf32>

// CHECK-LABEL: @chooses_a_pointer
// CHECK: scf.if
// CHECK-NEXT: scf.yield
tile.kernel @chooses_a_pointer(%x: f32[N], %first: i1) {
  %p = tile.block_ptr %x[0] : !V
  %q = tile.block_ptr %x[8] : !V
  %chosen = scf.if %first -> !tile.ptr<!V> {
    scf.yield %p : !tile.ptr<!V>
  } else {
    scf.yield %q : !tile.ptr<!V>
  }
  %t = tile.load %chosen : !V
  tile.store %p, %t : !V
}
