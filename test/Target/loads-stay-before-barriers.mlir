// RUN: tilewright compile %s --emit ptx -o - | FileCheck %s

// The slice and the sum take turns in one buffer. Only a branch uses the slice,
// and LLVM must not sink its load in there, past the barrier that frees the buffer.
// CHECK: st.shared
// CHECK: bar.sync
// CHECK-NOT: bar.sync
// CHECK: ld.shared
// CHECK: bar.sync
// CHECK: st.shared
// CHECK: bar.sync
// CHECK: ld.shared
tile.kernel @slice_then_sum(%y: f8E4M3FN[M]) {
  %ones = arith.constant dense<1.0> : tensor<16x3xf32>
  %column = tile.slice %ones[0, 1] : tensor<16x3xf32> to tensor<16x1xf32>
  %sums = tile.reduce sum %column by rows : tensor<16x1xf32> to tensor<16xf32>
  %narrow = arith.truncf %sums : tensor<16xf32> to tensor<16xf8E4M3FN>
  tile.store %y[0], %narrow : tensor<16xf8E4M3FN>
}
