!H = tensor<?x?xf16>
!F = tensor<?x?xf32>
!V = tensor<?xf32>

// The largest element in each row of c + a @ b, or `least` if that is larger.
func.func @row_tops(%a: !H, %b: !H, %c: !F, %least: !V) -> (!V {tile.name = "tops"}) {
  %sum = linalg.matmul ins(%a, %b : !H, !H) outs(%c : !F) -> !F
  %tops = linalg.reduce { arith.maximumf } ins(%sum : !F) outs(%least : !V) dimensions = [1]
  return %tops : !V
}
