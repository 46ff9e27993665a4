// RUN: tilewright-opt %s | tilewright-opt | FileCheck %s
// RUN: tilewright-opt %s --mlir-print-op-generic | tilewright-opt | FileCheck %s

!X = tensor<4x8xf32>

// CHECK-LABEL: @dot
tile.kernel @dot() {
  // CHECK: %[[A:.*]] = arith.constant
  %a = arith.constant dense<1> : tensor<4x8xi8>
  // CHECK: %[[B:.*]] = tile.transpose %[[A]] : tensor<4x8xi8> to tensor<8x4xi8>
  %b = tile.transpose %a : tensor<4x8xi8> to tensor<8x4xi8>
  // CHECK: %[[C:.*]] = arith.constant
  %c = arith.constant dense<0> : tensor<4x4xi32>
  // CHECK: tile.dot %[[A]], %[[B]], %[[C]] : tensor<4x8xi8>, tensor<8x4xi8>, tensor<4x4xi32>
  %r = tile.dot %a, %b, %c : tensor<4x8xi8>, tensor<8x4xi8>, tensor<4x4xi32>
}

// CHECK-LABEL: @broadcast
tile.kernel @broadcast(%s: f32) {
  // CHECK: %[[V:.*]] = tile.broadcast %s : f32 to tensor<4xf32>
  %v = tile.broadcast %s : f32 to tensor<4xf32>
  // CHECK: tile.broadcast %[[V]] by rows : tensor<4xf32> to tensor<4x8xf32>
  %r = tile.broadcast %v by rows : tensor<4xf32> to !X
  // CHECK: tile.broadcast %[[V]] by columns : tensor<4xf32> to tensor<8x4xf32>
  %c = tile.broadcast %v by columns : tensor<4xf32> to tensor<8x4xf32>
}

// CHECK-LABEL: @convert
tile.kernel @convert(%s: f16) {
  // CHECK: tile.convert %s : f16 to bf16
  %b = tile.convert %s : f16 to bf16
  %x = arith.constant dense<1.0> : !X
  // CHECK: tile.convert %{{.*}} : tensor<4x8xf32> to tensor<4x8xf32>
  %same = tile.convert %x : !X to !X
}

// CHECK-LABEL: @scale_and_rowvec
tile.kernel @scale_and_rowvec(%s: f16) {
  // CHECK: %[[X:.*]] = arith.constant
  %x = arith.constant dense<1.0> : !X
  // CHECK: %[[V:.*]] = arith.constant
  %v = arith.constant dense<2.0> : tensor<8xbf16>
  // CHECK: tile.scale %[[X]] by %s : tensor<4x8xf32>, f16
  %a = tile.scale %x by %s : !X, f16
  // CHECK: tile.scale %[[X]] by columns %[[V]] : tensor<4x8xf32>, tensor<8xbf16>
  %b = tile.scale %x by columns %v : !X, tensor<8xbf16>
  // CHECK: tile.rowvec add %[[X]], %[[V]] : tensor<4x8xf32>, tensor<8xbf16>
  %c = tile.rowvec add %x, %v : !X, tensor<8xbf16>
  // CHECK: tile.rowvec mul %[[X]], %[[V]]
  %d = tile.rowvec mul %x, %v : !X, tensor<8xbf16>
}

// CHECK-LABEL: @slice
tile.kernel @slice() {
  // CHECK: %[[X:.*]] = arith.constant
  %x = arith.constant dense<1.0> : !X
  // CHECK: tile.slice %[[X]][2, 4] : tensor<4x8xf32> to tensor<2x4xf32>
  %corner = tile.slice %x[2, 8 floordiv 2] : !X to tensor<2x4xf32>
  // CHECK: tile.slice %[[X]][0, 1] step [1, 2] : tensor<4x8xf32> to tensor<4x4xf32>
  %odd = tile.slice %x[0, 1] step [1, 2] : !X to tensor<4x4xf32>
}

// CHECK-LABEL: @iota_and_reshape
tile.kernel @iota_and_reshape() {
  // CHECK: tile.iota : tensor<8xindex>
  %from_zero = tile.iota : tensor<8xindex>
  // CHECK: %[[LATER:.*]] = tile.iota from -3 : tensor<8xi32>
  %later = tile.iota from -3 : tensor<8xi32>
  // CHECK: tile.reshape %[[LATER]] : tensor<8xi32> to tensor<2x4xi32>
  %matrix = tile.reshape %later : tensor<8xi32> to tensor<2x4xi32>
}
