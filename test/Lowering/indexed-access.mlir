// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

// An unsigned comparison keeps out indices on both sides of the tensor.
// CHECK-LABEL: @tw_gather
// CHECK: %[[INDEX:.+]] = llvm.sext %arg{{[0-9]+}} : i32 to i64
// CHECK: llvm.icmp "ult" %[[INDEX]]
// CHECK: ld.global.b32
tile.kernel @gather(%x: f32[N], %y: f32[N], %i: i32) {
  %v = tile.gather %x[%i] : f32 at i32
  tile.scatter %y[%i], %v : f32 at i32
}

// An update whose result is unused does not wait for it, and one with no instruction swaps.
// CHECK-LABEL: @tw_atomics
// CHECK: red.relaxed.gpu.global.add.f32
// CHECK: atom.relaxed.gpu.global.add.f32
// CHECK: max.NaN.f32 {{.*}}atom.relaxed.gpu.global.cas.b32
tile.kernel @atomics(%y: f32[N], %i: i32, %v: f32) {
  tile.atomic add %y[%i], %v : f32 at i32
  %old = tile.atomic add %y[%i], %v : f32 at i32
  tile.atomic max %y[%i], %old : f32 at i32
}
