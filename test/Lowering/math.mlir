// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// Each function is inline, so that users need no libdevice.
// CHECK-LABEL: @tw_functions
// CHECK-NOT: llvm.call @
// CHECK: ex2.approx
// CHECK-NOT: llvm.call @
// CHECK: rsqrt.approx
// CHECK-NOT: llvm.call @
tile.kernel @functions(%y: f32[N], %x: f32) {
  %a = math.exp %x : f32
  %b = math.log %a : f32
  %c = math.tanh %b : f32
  %d = math.erf %c : f32
  %e = math.rsqrt %d : f32
  tile.scatter %y[%N], %e : f32 at index
}

// Denormals are flushed only on request.
// CHECK-LABEL: @tw_denormals
// CHECK: ex2.approx.f32
// CHECK: ex2.approx.ftz.f32
tile.kernel @denormals(%y: f32[N], %x: f32) {
  %a = math.exp2 %x : f32
  %b = math.exp2 %a fastmath<afn> : f32
  tile.scatter %y[%N], %b : f32 at index
}

// No fastmath flag coarsens a tanh.
// CHECK-LABEL: @tw_coarse
// CHECK-NOT: tanh.approx
// CHECK: rcp.approx
// CHECK: tanh.approx.f32
tile.kernel @coarse(%y: f32[N], %x: f32) {
  %a = math.tanh %x fastmath<fast> : f32
  %b = math.tanh %a {fast = true} : f32
  tile.scatter %y[%N], %b : f32 at index
}
