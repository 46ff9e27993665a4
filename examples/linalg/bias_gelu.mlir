// ../bias_gelu.mlir in linalg. To expect b as that does, compile the kernel
// with -D layout.b=column_major.

!Narrow = tensor<?x?xbf16>
!Wide   = tensor<?x?xf32>
#each   = affine_map<(m, n) -> (m, n)>
#column = affine_map<(m, n) -> (n)>

func.func @bias_gelu(%a: !Narrow {tile.name = "a"}, %b: !Narrow {tile.name = "b"},
                     %bias: tensor<?xbf16> {tile.name = "bias"})
    -> (!Narrow {tile.name = "c"}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %half = arith.constant 0.5 : f32
  %rsqrt2 = arith.constant 0.70710678 : f32
  %m = tensor.dim %a, %c0 : !Narrow
  %n = tensor.dim %b, %c1 : !Narrow
  %wide = tensor.empty(%m, %n) : !Wide
  %zeros = linalg.fill ins(%zero : f32) outs(%wide : !Wide) -> !Wide
  %product = linalg.matmul ins(%a, %b : !Narrow, !Narrow) outs(%zeros : !Wide) -> !Wide
  %narrow = tensor.empty(%m, %n) : !Narrow
  %c = linalg.generic {indexing_maps = [#each, #column, #each],
                       iterator_types = ["parallel", "parallel"]}
      ins(%product, %bias : !Wide, tensor<?xbf16>) outs(%narrow : !Narrow) {
  ^bb0(%sum: f32, %v: bf16, %unused: bf16):
    %w = arith.extf %v : bf16 to f32
    %p = arith.addf %sum, %w : f32
    %z = arith.mulf %p, %rsqrt2 : f32
    %erf = math.erf %z : f32
    %h = arith.mulf %p, %half : f32
    %gelu = math.fma %h, %erf, %h : f32
    %out = arith.truncf %gelu : f32 to bf16
    linalg.yield %out : bf16
  } -> !Narrow
  return %c : !Narrow
}
