// RUN: tilewright-opt %s | tilewright-opt | FileCheck %s
// RUN: tilewright-opt %s --mlir-print-op-generic | tilewright-opt | FileCheck %s

#Half = 32 : index
!X = tensor<64x64xf32>

// CHECK-LABEL: @everywhere
tile.kernel @everywhere(%a: f32[M, N]) {
  // CHECK: tile.view %a along 0 from 1 size %M + -1
  %view = tile.view %a along 0 from 1 size %M - 1
  // CHECK: tile.load_scalar %a[0, %N + -1] : f32
  %last = tile.load_scalar %a[0, %N - 1] : f32
  // CHECK: tile.in_bounds %a[%M + %N, 32] :
  %inside = tile.in_bounds %a[%M + %N, #Half] : tensor<64x64xi1>
  // CHECK: tile.block_ptr %a[%M floordiv 2, 0] :
  %p = tile.block_ptr %a[%M floordiv 2, 0] : !X
  // CHECK: tile.advance %{{.*}} by [-32, %N * -1] :
  %q = tile.advance %p by [-#Half, -%N] : !X
  // CHECK: tile.matmul %a[%M + 64, *], %a[*, 0] step 8
  %ab = tile.matmul %a[%M + 2 * #Half, *], %a[*, 0] step 8 : !X
}

// CHECK-LABEL: @in_a_grid
tile.kernel @in_a_grid(%a: f32[M, N], %b: f32[M, N]) {
  // CHECK: to (%M + 1, 4) step
  tile.grid (%m, %n) to (%M + 1, 4) step (64, 1) {
    // CHECK: %[[X:.*]] = tile.load %a[0, 0] :
    %x = tile.load %a[0, 0] : !X
    // CHECK: tile.store %b[%{{.*}}, (%{{.*}} * 64) + %N], %[[X]] :
    tile.store %b[%m, %n * 64 + %N], %x : !X
  }
}
