// RUN: tilewright-opt %s | tilewright-opt | FileCheck %s
// RUN: tilewright-opt %s --mlir-print-op-generic | tilewright-opt | FileCheck %s

// CHECK-LABEL: tile.kernel @empty() {
tile.kernel @empty() {}

// CHECK-LABEL: @signature
// CHECK-SAME: (%a: f16[M, K], %b: i8[L, K, N] column_major, %alpha: f32, %n: index, out %c: i1[M, N])
tile.kernel @signature(%a: f16[M, K], %b: i8[L, K, N] column_major, %alpha: f32,
                       %n: index, out %c: i1[M, N]) {
  // CHECK: arith.muli %L, %K : index
  %size = arith.muli %L, %K : index
}

// CHECK-LABEL: @facts
// CHECK-SAME: facts = {a = #tile.facts<contiguous = -1, aligned = false, wholeRows = false>}
tile.kernel @facts(%a: f32[M]) attributes {
  facts = {a = #tile.facts<contiguous = -1, aligned = false, wholeRows = false>}} {}

// CHECK-LABEL: @store_needs_no_grid
tile.kernel @store_needs_no_grid(%a: f32[M]) {
  %x = tile.load %a[%M] : tensor<8xf32>
  // CHECK: tile.store %a[%M]
  tile.store %a[%M], %x : tensor<8xf32>
}

#YES = true
#NO = false

// CHECK-LABEL: @optional_arguments
// CHECK-SAME: (%kept: f32[N], %last: f32) {
tile.kernel @optional_arguments(%kept: f32[N] if #YES, %dropped: f32[N] if #NO, %last: f32) {
  // CHECK: %[[DROPPED:.*]] = tile.absent(#tile.argument<name = "dropped"
  %wanted = arith.constant #NO
  scf.if %wanted {
    // CHECK: tile.load %[[DROPPED]][%N] pad %last
    %x = tile.load %dropped[%N] pad %last : tensor<8xf32>
  }
}
