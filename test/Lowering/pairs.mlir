// RUN: tilewright-opt %s --tile-to-nvvm | FileCheck %s --implicit-check-not=llvm.sitofp

// Each thread holds two elements, so each op is one instruction.
// CHECK-LABEL: @tw_bytes_are_widened_and_scaled
// CHECK-COUNT-1: llvm.fsub {{.*}} : vector<2xbf16>
// CHECK-COUNT-1: llvm.intr.fma{{.*}} -> vector<2xbf16>
// CHECK-NOT: llvm.intr.fma
tile.kernel @bytes_are_widened_and_scaled(%q: i8[256], %y: bf16[256]) {
  %bytes = tile.load %q[0] : tensor<256xi8>
  %x = arith.sitofp %bytes : tensor<256xi8> to tensor<256xbf16>
  %r = math.fma %x, %x, %x : tensor<256xbf16>
  tile.store %y[0], %r : tensor<256xbf16>
}

// CHECK-LABEL: @tw_each_half_is_widened_where_it_lies
// CHECK: shl.b32 $0, $1, 16
// CHECK: and.b32 $0, $1, 0xffff0000
// CHECK-NOT: llvm.fpext
tile.kernel @each_half_is_widened_where_it_lies(%x: bf16[256], %y: f32[256]) {
  %t = tile.load %x[0] : tensor<256xbf16>
  %r = arith.extf %t : tensor<256xbf16> to tensor<256xf32>
  tile.store %y[0], %r : tensor<256xf32>
}
