// RUN: tilewright-opt %s --tile-to-nvvm --split-input-file | FileCheck %s

!V = tensor<128xf32>

// CHECK-LABEL: @tw_afn_division_is_approximate
// CHECK-NOT: llvm.fdiv
// CHECK: div.full.f32
tile.kernel @afn_division_is_approximate(%a: f32[N], %c: f32[N]) {
  tile.grid (%n) to (%N) step (128) {
    %x = tile.load %a[%n] : !V
    %y = tile.load %c[%n] : !V
    %q = arith.divf %x, %y fastmath<afn> : !V
    tile.store %c[%n], %q : !V
  }
}

// CHECK-LABEL: @tw_other_flags_change_nothing
// CHECK-NOT: div.full
// CHECK: llvm.fdiv %{{[0-9]+}}, %{{[0-9]+}} : f32
tile.kernel @other_flags_change_nothing(%a: f32[N], %c: f32[N]) {
  tile.grid (%n) to (%N) step (128) {
    %x = tile.load %a[%n] : !V
    %y = tile.load %c[%n] : !V
    %q = arith.divf %x, %y fastmath<arcp,nnan> : !V
    tile.store %c[%n], %q : !V
  }
}

// LLVM never sees a division by zero, or a shift that it could fold wrongly.
// CHECK-LABEL: @tw_defined
// CHECK: %[[DIVISOR:.+]] = llvm.select %{{.*}} : i1, i64
// CHECK: llvm.udiv %{{[^ ]+}}, %[[DIVISOR]] : i64
// CHECK: "shl.b64 $0, $1, $2;"
tile.kernel @defined(%y: i64[N], %a: i64, %b: i64) {
  %q = arith.divui %a, %b : i64
  %s = arith.shli %q, %b : i64
  tile.scatter %y[%N], %s : i64 at index
}

// A thread's two elements are narrowed together.
// CHECK-LABEL: @tw_pairs
// CHECK: "cvt.rn.bf16x2.f32 $0, $1, $2;"
// CHECK-NOT: {{cvt.rn|llvm.fptrunc}}
tile.kernel @pairs(%x: f32[N], %y: bf16[N]) {
  tile.grid (%n) to (%N) step (256) {
    %t = tile.load %x[%n] : tensor<256xf32>
    %r = arith.truncf %t : tensor<256xf32> to tensor<256xbf16>
    tile.store %y[%n], %r : tensor<256xbf16>
  }
}
