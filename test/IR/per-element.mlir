// RUN: tilewright-opt %s | tilewright-opt | FileCheck %s
// RUN: tilewright-opt %s --mlir-print-op-generic | tilewright-opt | FileCheck %s

!V = tensor<8xf32>
!I = tensor<8xi32>

// CHECK-LABEL: @gather_and_scatter
tile.kernel @gather_and_scatter(%a: f32[M, N], %pad: f32, %byte: i8, %flag: i1) {
  // CHECK: %[[I:.*]] = tile.iota
  %i = tile.iota : !I
  // CHECK: %[[ON:.*]] = tile.broadcast
  %on = tile.broadcast %flag : i1 to tensor<8xi1>
  // CHECK: %[[X:.*]] = tile.gather %a[%M, %[[I]]] : tensor<8xf32> at index, tensor<8xi32>
  %x = tile.gather %a[%M, %i] : !V at index, !I
  // CHECK: tile.gather %a[%[[I]], %byte] if %[[ON]] pad %pad {note} : tensor<8xf32> at tensor<8xi32>, i8
  %y = tile.gather %a[%i, %byte] if %on pad %pad {note} : !V at !I, i8
  // CHECK: tile.gather %a[%M, %N] pad %pad : f32 at index, index
  %one = tile.gather %a[%M, %N] pad %pad : f32 at index, index
  // CHECK: tile.scatter %a[%[[I]], %N], %[[X]] if %[[ON]] {note} : tensor<8xf32> at tensor<8xi32>, index
  tile.scatter %a[%i, %N], %x if %on {note} : !V at !I, index
  // CHECK: tile.scatter %a[%M, %N], %pad if %flag : f32 at index, index
  tile.scatter %a[%M, %N], %pad if %flag : f32 at index, index
}

// CHECK-LABEL: @atomics
tile.kernel @atomics(%n: i32[N], %h: bf16[N], %f: f32[N], %x: i32, %y: i32, %half: bf16, %real: f32, %flag: i1) {
  // CHECK: %[[I:.*]] = tile.iota
  %i = tile.iota : !I
  // CHECK: tile.atomic add %n[%[[I]]], %[[I]] {note} : tensor<8xi32> at tensor<8xi32>
  tile.atomic add %n[%i], %i {note} : !I at !I
  // CHECK: tile.atomic max %h[%N], %half : bf16 at index
  tile.atomic max %h[%N], %half : bf16 at index
  // CHECK: tile.atomic min %f[%N], %real if %flag : f32 at index
  tile.atomic min %f[%N], %real if %flag : f32 at index
  // CHECK: tile.atomic and %n
  tile.atomic and %n[%N], %x : i32 at index
  // CHECK: tile.atomic or %n
  tile.atomic or %n[%N], %x : i32 at index
  // CHECK: tile.atomic xor %n
  tile.atomic xor %n[%N], %x : i32 at index
  // CHECK: tile.atomic exchange %f
  tile.atomic exchange %f[%N], %real : f32 at index
  // CHECK: tile.atomic cas %n[%N], %x expect %y if %flag : i32 at index
  %old = tile.atomic cas %n[%N], %x expect %y if %flag : i32 at index
}

// CHECK-LABEL: @ptx
tile.kernel @ptx(%x: f32, %flag: i1) {
  // CHECK: %[[I:.*]] = tile.iota
  %i = tile.iota : !I
  // CHECK: tile.ptx pure ["mov.b32 $0, $3;", "mov.pred $1, $4;"] (%[[I]], %x, %flag) {note}
  // CHECK-SAME: : (tensor<8xi32>, f32, i1) -> (tensor<8xf32>, tensor<8xi1>)
  %r:2 = tile.ptx pure ["mov.b32 $0, $3;", "mov.pred $1, $4;"] (%i, %x, %flag) {note}
      : (!I, f32, i1) -> (!V, tensor<8xi1>)
  // CHECK: tile.ptx ["$$L: nanosleep.u32 10;"] () : () -> ()
  tile.ptx ["$$L: nanosleep.u32 10;"] () : () -> ()
}

// CHECK-LABEL: @print
tile.kernel @print(%x: f32) {
  // CHECK: %[[I:.*]] = tile.iota
  %i = tile.iota : !I
  // CHECK: tile.print "both", %x, %[[I]] : f32, tensor<8xi32> {note}
  tile.print "both", %x, %i : f32, !I {note}
  // CHECK: tile.print "alone"{{$}}
  tile.print "alone"
}

// CHECK-LABEL: @quantize
tile.kernel @quantize(%top: f32) {
  // CHECK: %[[X:.*]] = arith.constant
  %x = arith.constant dense<1.0> : tensor<4x8xf16>
  // CHECK: %[[V:.*]] = arith.constant
  %v = arith.constant dense<1.0> : !V
  // CHECK: tile.quantize %[[X]] by %top : tensor<4x8xf16>, f32 to tensor<4x8xi8>
  %all = tile.quantize %x by %top : tensor<4x8xf16>, f32 to tensor<4x8xi8>
  // CHECK: tile.quantize %[[X]] by columns %[[V]] : tensor<4x8xf16>, tensor<8xf32> to tensor<4x8xi8>
  %each = tile.quantize %x by columns %v : tensor<4x8xf16>, !V to tensor<4x8xi8>
}

// The pointers change places on their way through the condition.
// CHECK-LABEL: @while_passes_pointers_on
tile.kernel @while_passes_pointers_on(%a: f32[N], %b: i32[N], %go: i1) {
  %a0 = tile.block_ptr %a[%N] : !V
  %b0 = tile.block_ptr %b[%N] : !I
  // CHECK: %[[END:.*]]:2 = scf.while
  %end:2 = scf.while (%p = %a0, %q = %b0)
      : (!tile.ptr<!V>, !tile.ptr<!I>) -> (!tile.ptr<!I>, !tile.ptr<!V>) {
    scf.condition(%go) %q, %p : !tile.ptr<!I>, !tile.ptr<!V>
  } do {
  ^bb0(%q: !tile.ptr<!I>, %p: !tile.ptr<!V>):
    %x = tile.load %q : !I
    scf.yield %p, %q : !tile.ptr<!V>, !tile.ptr<!I>
  }
  // CHECK: tile.load %[[END]]#1 : tensor<8xf32>
  %y = tile.load %end#1 : !V
}
