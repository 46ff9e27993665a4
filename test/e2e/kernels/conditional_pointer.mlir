// c = a @ b, except that the pointer into a stops advancing once k reaches `stop`.

!A = tensor<128x64xbf16>
!B = tensor<64x128xbf16>
!Acc = tensor<128x128xf32>

tile.kernel @conditional_pointer(%a: bf16[M, K], %b: bf16[K, N] column_major,
                                 %stop: index, out %c: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %bk = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  tile.grid (%m, %n) to (%M, %N) step (128, 128) {
    %start = tile.block_ptr %a[%m, %c0] : !A
    %acc, %end = scf.for %k = %c0 to %K step %bk
        iter_args(%sum = %zero, %p = %start) -> (!Acc, !tile.ptr<!A>) {
      %x = tile.load %p : !A
      %y = tile.load %b[%k, %n] : !B
      %next = tile.dot %x, %y, %sum : !A, !B, !Acc
      %moves = arith.cmpi slt, %k, %stop : index
      %q = scf.if %moves -> !tile.ptr<!A> {
        %moved = tile.advance %p by [%c0, %bk] : !A
        scf.yield %moved : !tile.ptr<!A>
      } else {
        scf.yield %p : !tile.ptr<!A>
      }
      scf.yield %next, %q : !Acc, !tile.ptr<!A>
    }
    tile.store %c[%m, %n], %acc : !Acc
  }
}
