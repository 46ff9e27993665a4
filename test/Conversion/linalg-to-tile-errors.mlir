// RUN: tilewright-opt %s --convert-linalg-to-tile --verify-diagnostics

!H = tensor<?x?xf16>
!F = tensor<?x?xf32>
!I = tensor<?x?xi32>
!V = tensor<?xf32>

func.func @narrow_sum(%a: !H) -> !H {
  // expected-error @below {{this rounds its sum to 'f16' at each step}}
  %r = linalg.matmul ins(%a, %a : !H, !H) outs(%a : !H) -> !H
  return %r : !H
}

func.func @wide_integers(%a: !I) -> !I {
  // expected-error @below {{must multiply i8 operands that are sign-extended}}
  %r = linalg.matmul ins(%a, %a : !I, !I) outs(%a : !I) -> !I
  return %r : !I
}

func.func @unsigned_integers(%a: tensor<?x?xi8>, %c: !I) -> !I {
  // expected-error @below {{must multiply i8 operands that are sign-extended}}
  %r = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
      ins(%a, %a : tensor<?x?xi8>, tensor<?x?xi8>) outs(%c : !I) -> !I
  return %r : !I
}

func.func @chained(%a: !H, %c: !F) -> !F {
  %p = linalg.matmul ins(%a, %a : !H, !H) outs(%c : !F) -> !F
  %h = arith.truncf %p : !F to !H
  // expected-error @below {{an operand of this matmul comes from another}}
  %r = linalg.matmul ins(%h, %a : !H, !H) outs(%c : !F) -> !F
  return %r : !F
}

func.func @unfilled(%a: !H) -> tensor<8x8xf32> {
  // expected-note @below {{it is made here}}
  %e = tensor.empty() : tensor<8x8xf32>
  // expected-error @below {{elements have no value; give them one with linalg.fill}}
  %r = linalg.matmul ins(%a, %a : !H, !H) outs(%e : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %r : tensor<8x8xf32>
}

func.func @unequal_sizes(%a: tensor<4xf32>) -> tensor<5xf32> {
  %any = tensor.cast %a : tensor<4xf32> to !V
  // expected-error @below {{one size would have to be both 4 and 5}}
  %r = tensor.cast %any : !V to tensor<5xf32>
  return %r : tensor<5xf32>
}

func.func @computed_size(%n: index) -> !V {
  // expected-error @below {{each size must be a tensor.dim, or a constant}}
  %r = tensor.empty(%n) : !V
  return %r : !V
}

func.func @window(%x: !V, %w: !V, %y: !V) -> !V {
  // expected-error @below {{each index must be one loop's, or 0}}
  %r = linalg.conv_1d ins(%x, %w : !V, !V) outs(%y : !V) -> !V
  return %r : !V
}

func.func @overwrites(%x: !F, %y: !V) -> !V {
  // expected-error @below {{an output must be indexed once by each parallel loop}}
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
                       iterator_types = ["parallel", "parallel"]}
      ins(%x : !F) outs(%y : !V) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> !V
  return %r : !V
}

func.func @product(%x: !F, %y: !V) -> !V {
  // expected-error @below {{a reduction must end by combining its output with a value}}
  %r = linalg.reduce { arith.mulf } ins(%x : !F) outs(%y : !V) dimensions = [1]
  return %r : !V
}

func.func @recurrence(%x: !F, %y: !V) -> !V {
  // expected-error @below {{can use an output only to combine it, once}}
  %r = linalg.reduce ins(%x : !F) outs(%y : !V) dimensions = [1]
    (%in: f32, %out: f32) {
      %p = arith.mulf %in, %out : f32
      %s = arith.addf %p, %out : f32
      linalg.yield %s : f32
    }
  return %r : !V
}

func.func @unknown_math(%x: !V) -> !V {
  // expected-error @below {{'math.round' cannot be part of a kernel}}
  %r = linalg.round ins(%x : !V) outs(%x : !V) -> !V
  return %r : !V
}

func.func @unknown_op(%x: !F) -> !V {
  // expected-error @below {{'tensor.collapse_shape' cannot be part of a kernel}}
  %r = tensor.collapse_shape %x [[0, 1]] : !F into !V
  return %r : !V
}

func.func @to_fp8(%x: !V) -> tensor<?xf8E5M2> {
  // expected-error @below {{a kernel saturates when it rounds to 'f8E5M2'}}
  %r = arith.truncf %x : !V to tensor<?xf8E5M2>
  return %r : tensor<?xf8E5M2>
}

func.func @rounding(%x: !F) -> !H {
  // expected-error @below {{can only round to nearest even}}
  %r = arith.truncf %x downward : !F to !H
  return %r : !H
}

func.func @table() -> tensor<2xi32> {
  // expected-error @below {{a constant tensor must repeat one value}}
  %r = arith.constant dense<[1, 2]> : tensor<2xi32>
  return %r : tensor<2xi32>
}

func.func @scalar_result(%x: f32) -> f32 {
  // expected-error @below {{a result must be a tensor with at least one axis}}
  return %x : f32
}

func.func @unrelated(%x: !V, %y: !V) -> (!V, !V) {
  // expected-error @below {{the results have no axis in common}}
  return %x, %y : !V, !V
}

// expected-error @below {{a kernel cannot hold 'tensor<?xf64>'}}
func.func @doubles(%x: tensor<?xf64>) -> tensor<?xf64> {
  return %x : tensor<?xf64>
}

// expected-error @below {{a kernel cannot hold 'memref<?xf32>'}}
func.func @buffers(%x: !V, %y: memref<?xf32>) -> !V {
  return %x : !V
}

// expected-error @below {{argument 'arg1' has 6 axes; the limit is 5}}
func.func @six_axes(%x: !V, %y: tensor<?x?x?x?x?x?xf32>) -> !V {
  return %x : !V
}

// expected-error @below {{a tile.name is a string of a letter}}
func.func @bad_name(%x: !V {tile.name = "a b"}) -> !V {
  return %x : !V
}

// expected-error @below {{uses the name 'result0' twice}}
func.func @same_name(%x: !V {tile.name = "result0"}) -> !V {
  return %x : !V
}

func.func private @called(%x: !V) -> !V {
  %r = linalg.exp ins(%x : !V) outs(%x : !V) -> !V
  return %r : !V
}
func.func private @caller(%x: !V) {
  // expected-error @below {{which cannot be called; run --inline first}}
  %r = call @called(%x) : (!V) -> !V
  return
}
