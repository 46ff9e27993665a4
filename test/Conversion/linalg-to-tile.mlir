// RUN: tilewright-opt %s --convert-linalg-to-tile=allow-tf32 | FileCheck %s

!H = tensor<?x?xf16>
!F = tensor<?x?xf32>
!V = tensor<?xf32>

// CHECK-LABEL: tile.kernel @sizes_follow_the_maps(
// CHECK-SAME: %x: f16[M, 96], %arg1: f16[96, N], %arg2: f32[M, N], out %y: f32[M, N])
// CHECK-NOT: arith.select
// CHECK: tile.dot {{.*}} : tensor<128x64xf16>, tensor<64x128xf16>, tensor<128x128xf32>
// CHECK: tile.load %arg2
func.func @sizes_follow_the_maps(%a: !H {tile.name = "x"}, %b: tensor<96x?xf16>, %c: !F)
    -> (!F {tile.name = "y"}) {
  %r = linalg.matmul ins(%a, %b : !H, tensor<96x?xf16>) outs(%c : !F) -> !F
  return %r : !F
}

// CHECK-LABEL: @computed_operands_are_masked
// CHECK: %[[EXP:.*]] = math.exp
// CHECK: %[[A:.*]] = arith.select %{{.*}}, %[[EXP]]
// CHECK: %[[LOG:.*]] = math.log
// CHECK: %[[B:.*]] = arith.select %{{.*}}, %[[LOG]]
// CHECK: tile.dot %[[A]], %[[B]]
func.func @computed_operands_are_masked(%a: !H, %b: !H, %c: !F) -> !F {
  %x = math.exp %a : !H
  %y = math.log %b : !H
  %r = linalg.matmul ins(%x, %y : !H, !H) outs(%c : !F) -> !F
  return %r : !F
}

// CHECK-LABEL: @fp8_is_widened
// CHECK: tile.dot {{.*}} : tensor<128x64xf16>, tensor<64x128xf16>
func.func @fp8_is_widened(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?xf8E5M2>, %c: !F) -> !F {
  %r = linalg.matmul ins(%a, %b : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E5M2>) outs(%c : !F) -> !F
  return %r : !F
}

// CHECK-LABEL: @tf32_when_allowed
// CHECK: tile.dot {{.*}} : tensor<128x32xf32>, tensor<32x128xf32>
func.func @tf32_when_allowed(%a: !F, %b: !F, %c: !F) -> !F {
  %r = linalg.matmul ins(%a, %b : !F, !F) outs(%c : !F) -> !F
  return %r : !F
}

// CHECK-LABEL: @a_matrix_times_a_vector_is_a_reduction
// CHECK-NOT: tile.dot
// CHECK: tile.reduce sum
func.func @a_matrix_times_a_vector_is_a_reduction(%a: !F, %x: !V, %y: !V) -> !V {
  %r = linalg.matvec ins(%a, %x : !F, !V) outs(%y : !V) -> !V
  return %r : !V
}

// CHECK-LABEL: @a_row_is_reduced_once
// CHECK: tile.grid (%{{[^,]*}}) to (%M)
// CHECK: scf.for
// CHECK: tile.reduce max
// CHECK: scf.yield
// CHECK: scf.for
// CHECK-NOT: tile.reduce
// CHECK: tile.store
func.func @a_row_is_reduced_once(%x: !F, %start: !V) -> !F {
  %top = linalg.reduce { arith.maximumf } ins(%x : !F) outs(%start : !V) dimensions = [1]
  %tops = linalg.broadcast ins(%top : !V) outs(%x : !F) dimensions = [1]
  %r = arith.subf %x, %tops : !F
  return %r : !F
}

// CHECK-LABEL: func.func @twice
// CHECK: tile.kernel @other_code_stays
func.func @twice(%x: tensor<8xf32>) -> tensor<8xf32> {
  %r = arith.addf %x, %x : tensor<8xf32>
  return %r : tensor<8xf32>
}
tile.kernel @other_code_stays() {
  %x = arith.constant dense<1.0> : tensor<8xf32>
  %r = func.call @twice(%x) : (tensor<8xf32>) -> tensor<8xf32>
}
