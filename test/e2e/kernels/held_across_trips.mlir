// c = bf16(a @ transpose(b)) @ b, with the first trip's scores negated. Threads hold a's
// tile for the whole loop, and each trip makes another operand of the same size.

!X = tensor<128x128xbf16>
!Acc = tensor<128x128xf32>

tile.kernel @held_across_trips(%a: bf16[M, 128], %b: bf16[N, 128], out %c: f32[M, 128]) {
  %c0 = arith.constant 0 : index
  %bn = arith.constant 128 : index
  %zero = arith.constant dense<0.0> : !Acc
  tile.grid (%m) to (%M) step (128) {
    %x = tile.load %a[%m, %c0] : !X
    %acc = scf.for %n = %c0 to %N step %bn iter_args(%sum = %zero) -> !Acc {
      %y = tile.load %b[%n, %c0] : !X
      %turned = tile.transpose %y : !X to !X
      %scores = tile.dot %x, %turned, %zero : !X, !X, !Acc
      %is_first = arith.cmpi eq, %n, %c0 : index
      %signed = scf.if %is_first -> !Acc {
        %negated = arith.negf %scores : !Acc
        scf.yield %negated : !Acc
      } else {
        scf.yield %scores : !Acc
      }
      %p = arith.truncf %signed : !Acc to !X
      %next = tile.dot %p, %y, %sum : !X, !X, !Acc
      scf.yield %next : !Acc
    }
    tile.store %c[%m, %c0], %acc : !Acc
  }
}
