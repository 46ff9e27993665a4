// The experts of a mixture, in one launch. The rows of a are sorted by group, and
// group g has sizes[g] of them: c[rows of g] = OUT(a[rows of g] @ transpose(b[g])).
// A group may be empty; a negative size counts as zero. Rows past the last group
// are left as they were, and a group that passes row M is cut short there.

!T    = bf16   // or f16, f8E4M3FN, f8E5M2, f32
!OUT  = !tile.if<#tile.is<!T, f8E4M3FN, f8E5M2>, bf16, !T>
#FAST = false  // true leaves fp8 sums in the tensor cores
#TF32 = false  // true rounds f32 operands to TF32
#BM   = #tile.any_of<128, 16, 32, 64>
#BN   = #tile.any_of<128, 64, 192, 208, 256>
#BK   = #tile.index<128 floordiv bytes(!T)>

!Acc = !tile.of<f32, #BM, #BN>
!C   = !tile.of<!OUT, #BM, #BN>

tile.kernel @grouped_gemm(%a: !T[M, K], %b: !T[G, N, K], %sizes: i32[G],
                          out %c: !OUT[M, N]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %bm = arith.constant #BM

  // The grid runs over the groups laid end to end, each padded to whole tiles.
  %padded_rows, %all_rows = scf.for %g = %c0 to %G step %c1
      iter_args(%padded = %c0, %start = %c0) -> (index, index) {
    %stored = tile.load_scalar %sizes[%g] : i32
    %asked = arith.index_cast %stored : i32 to index
    %room = arith.subi %M, %start : index
    %capped = arith.minsi %asked, %room : index
    %rows = arith.maxsi %capped, %c0 : index
    %tiles = arith.ceildivsi %rows, %bm : index
    %span = arith.muli %tiles, %bm : index
    %next_padded = arith.addi %padded, %span : index
    %next_start = arith.addi %start, %rows : index
    scf.yield %next_padded, %next_start : index, index
  }

  tile.grid (%position, %n) to (%padded_rows, %N) step (#BM, #BN) schedule {swizzle = 4} {
    // Step over the groups that end at or before this position.
    %group, %first, %m = scf.for %g = %c0 to %G step %c1
        iter_args(%at = %c0, %start = %c0, %rest = %position) -> (index, index, index) {
      %stored = tile.load_scalar %sizes[%g] : i32
      %asked = arith.index_cast %stored : i32 to index
      %rows = arith.maxsi %asked, %c0 : index
      %tiles = arith.ceildivsi %rows, %bm : index
      %span = arith.muli %tiles, %bm : index
      %searching = arith.cmpi eq, %at, %g : index
      %beyond = arith.cmpi sge, %rest, %span : index
      %skip = arith.andi %searching, %beyond : i1
      %next:3 = scf.if %skip -> (index, index, index) {
        %next_at = arith.addi %at, %c1 : index
        %next_start = arith.addi %start, %rows : index
        %next_rest = arith.subi %rest, %span : index
        scf.yield %next_at, %next_start, %next_rest : index, index, index
      } else {
        scf.yield %at, %start, %rest : index, index, index
      }
      scf.yield %next#0, %next#1, %next#2 : index, index, index
    }

    // The tile may take in rows of the next group. The view keeps them out of c.
    %row = arith.addi %first, %m : index
    %acc = tile.matmul %a[%row, *], %b[%group, %n, *] step #BK {fast = #FAST, tf32 = #TF32} : !Acc
    %out = tile.convert %acc : !Acc to !C
    %stored = tile.load_scalar %sizes[%group] : i32
    %rows = arith.index_cast %stored : i32 to index
    %own = tile.view %c along 0 from %first size %rows
    %offset = arith.maxsi %m, %c0 : index
    tile.store %own[%offset, %n], %out : !C
  }
}
