// RUN: tilewright-opt %s | tilewright-opt | FileCheck %s
// RUN: tilewright-opt %s --mlir-print-op-generic | tilewright-opt | FileCheck %s

!X = tensor<4x8xf32>

// CHECK-LABEL: @offsets
tile.kernel @offsets(%a: f32[L, M, N], %pad: f32) {
  // CHECK: %[[X:.*]] = tile.load %a[%L, %M, %N] : tensor<4x8xf32>
  %x = tile.load %a[%L, %M, %N] : !X
  // CHECK: tile.load %a[%L, %M, %N] pad %pad {note} : tensor<8xf32>
  %row = tile.load %a[%L, %M, %N] pad %pad {note} : tensor<8xf32>
  // CHECK: tile.store %a[%L, %N, %M], %[[X]] {note} : tensor<4x8xf32>
  tile.store %a[%L, %N, %M], %x {note} : !X
}

// CHECK-LABEL: @descriptor
tile.kernel @descriptor(%a: f32[M, N]) {
  // CHECK: %[[D:.*]] = tile.descriptor %a : tensor<4x8xf32>
  %d = tile.descriptor %a : !X
  // CHECK: tile.load %[[D]][%M, %N]
  %x = tile.load %d[%M, %N] : !X
}

// CHECK-LABEL: @carried_pointer
tile.kernel @carried_pointer(%a: f32[M, N], %pad: f32) {
  // CHECK: %[[START:.*]] = tile.block_ptr %a[%M, %N] : tensor<4x8xf32>
  %start = tile.block_ptr %a[%M, %N] : !X
  // CHECK: %[[END:.*]] = scf.for {{.*}} iter_args(%[[P:.*]] = %[[START]]) -> (!tile.ptr<tensor<4x8xf32>>)
  %end = scf.for %i = %M to %N step %N iter_args(%p = %start) -> !tile.ptr<!X> {
    // CHECK: tile.advance %[[P]] by [%N, %M] : tensor<4x8xf32>
    %next = tile.advance %p by [%N, %M] : !X
    scf.yield %next : !tile.ptr<!X>
  }
  // CHECK: %[[X:.*]] = tile.load %[[END]] pad %pad : tensor<4x8xf32>
  %x = tile.load %end pad %pad : !X
  // CHECK: tile.store %[[START]], %[[X]] : tensor<4x8xf32>
  tile.store %start, %x : !X
}

// CHECK-LABEL: @views
tile.kernel @views(%a: f32[M, N], %start: index) {
  // CHECK: %[[ROWS:.*]] = tile.view %a along 0 from %start size %M
  %rows = tile.view %a along 0 from %start size %M
  // CHECK: %[[BOTH:.*]] = tile.view %[[ROWS]] along 1 from %start size %N
  %both = tile.view %rows along 1 from %start size %N
  // CHECK: tile.dim %[[BOTH]] along 1
  %size = tile.dim %both along 1
  // CHECK: tile.in_bounds %[[BOTH]][%M, %N] : tensor<4x8xi1>
  %inside = tile.in_bounds %both[%M, %N] : tensor<4x8xi1>
  // CHECK: tile.load_scalar %[[BOTH]][%M, %N] : f32
  %one = tile.load_scalar %both[%M, %N] : f32
}
