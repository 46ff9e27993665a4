// Multiplies the first `rows` rows of each tile of a, from `start` along K, by b. The view of a
// differs from one tile to the next, and each operand has a depth of its own.

!Acc = tensor<128x128xf32>

tile.kernel @view_dot(%a: bf16[M, K], %b: bf16[K, N] column_major, %rows: index,
                      %start: index, %a_depth: index, %b_depth: index, out %c: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %rhs = tile.view %b along 0 from %start size %b_depth
  tile.grid (%m, %n) to (%M, %N) step (128, 128) {
    %band = tile.view %a along 0 from %m size %rows
    %lhs = tile.view %band along 1 from %start size %a_depth
    %acc = tile.matmul %lhs[%c0, *], %rhs[*, %n] step 64 : !Acc
    tile.store %c[%m, %n], %acc : !Acc
  }
}
