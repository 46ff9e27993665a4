// Rotary position embedding of queries and keys. For each head x of token m in batch l, in f32:
//   T(x * cos[l, m] + turn(x) * sin[l, m]),  where turn([a, b]) = [-b, a]
// That applies to the first ROTARY columns, of which a and b are the halves. The rest are copied.
// BACKWARD applies the transpose of that map, which takes the results' gradients to the inputs'.

!T        = bf16  // or f16, f32
!TABLE    = !T
#ROTARY   = 128 : index
#BACKWARD = false
#BH       = 16 : index

#Half = #tile.index<#ROTARY floordiv 2>
!X    = !tile.of<!T, #BH, #Half>
!F    = !tile.of<f32, #BH, #Half>
!Row  = !tile.of<!TABLE, #Half>

func.func @times(%t: !X, %factors: !Row) -> !F {
  %wide = tile.convert %t : !X to !F
  %product = tile.rowvec mul %wide, %factors : !F, !Row
  return %product : !F
}

// The halves a and b of each head become a * aa + b * ba and a * ab + b * bb.
func.func @rotate(%x: !tile.ref, %y: !tile.ref, %l: index, %m: index,
                  %aa: !Row, %ba: !Row, %ab: !Row, %bb: !Row) {
  %c0 = arith.constant 0 : index
  %bh = arith.constant #BH
  %half = arith.constant #Half
  %rotary = arith.constant #tile.index<2 * #Half>
  %heads = tile.dim %x along 2
  %width = tile.dim %x along 3
  scf.for %h = %c0 to %heads step %bh {
    %a = tile.load %x[%l, %m, %h, 0] : !X
    %b = tile.load %x[%l, %m, %h, #Half] : !X
    %a_to_a = func.call @times(%a, %aa) : (!X, !Row) -> !F
    %b_to_a = func.call @times(%b, %ba) : (!X, !Row) -> !F
    %a_to_b = func.call @times(%a, %ab) : (!X, !Row) -> !F
    %b_to_b = func.call @times(%b, %bb) : (!X, !Row) -> !F
    %a_sum = arith.addf %a_to_a, %b_to_a : !F
    %b_sum = arith.addf %a_to_b, %b_to_b : !F
    %a_out = tile.convert %a_sum : !F to !X
    %b_out = tile.convert %b_sum : !F to !X
    tile.store %y[%l, %m, %h, 0], %a_out : !X
    tile.store %y[%l, %m, %h, #Half], %b_out : !X
    scf.for %n = %rotary to %width step %half {
      %rest = tile.load %x[%l, %m, %h, %n] : !X
      tile.store %y[%l, %m, %h, %n], %rest : !X
    }
  }
  return
}

tile.kernel @rope(%cos: !TABLE[L, M, 2 * #Half], %sin: !TABLE[L, M, 2 * #Half],
                  %q: !T[L, M, H, N], %k: !T[L, M, G, N],
                  out %q_out: !T[L, M, H, N], out %k_out: !T[L, M, G, N]) {
  %backward = arith.constant #BACKWARD
  tile.grid (%l, %m) to (%L, %M) step (1, 1) {
    %aa = tile.load %cos[%l, %m, 0] : !Row
    %bb = tile.load %cos[%l, %m, #Half] : !Row
    %sin_a = tile.load %sin[%l, %m, 0] : !Row
    %sin_b = tile.load %sin[%l, %m, #Half] : !Row
    %minus_sin_a = arith.negf %sin_a : !Row
    %ba = arith.select %backward, %sin_b, %minus_sin_a : !Row
    %ab = arith.select %backward, %minus_sin_a, %sin_b : !Row
    func.call @rotate(%q, %q_out, %l, %m, %aa, %ba, %ab, %bb)
        : (!tile.ref, !tile.ref, index, index, !Row, !Row, !Row, !Row) -> ()
    func.call @rotate(%k, %k_out, %l, %m, %aa, %ba, %ab, %bb)
        : (!tile.ref, !tile.ref, index, index, !Row, !Row, !Row, !Row) -> ()
  }
}
