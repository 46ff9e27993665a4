// Stores out = x + y twice in a `for` and twice in a `while`. All four stores write the same
// values, so `stores` counts them for each block.

#BLOCK = 128 : index
!X = !tile.of<f32, #BLOCK>

func.func @store_sum(%p: !X, %q: !X, %out: !tile.ref, %i: index, %count: index) -> index {
  %c1 = arith.constant 1 : index
  %sum = arith.addf %p, %q : !X
  tile.store %out[%i], %sum : !X
  %next = arith.addi %count, %c1 : index
  return %next : index
}

tile.kernel @add_4_times_kernel(%x: f32[N], %y: f32[N], out %out: f32[N],
                                out %stores: index[N ceildiv #BLOCK]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %size = arith.constant #BLOCK
  tile.grid (%i) to (%N) step (#BLOCK) {
    %p = tile.load %x[%i] : !X
    %q = tile.load %y[%i] : !X
    %so_far = scf.for %trip = %c0 to %c2 step %c1 iter_args(%count = %c0) -> index {
      %next = func.call @store_sum(%p, %q, %out, %i, %count)
          : (!X, !X, !tile.ref, index, index) -> index
      scf.yield %next : index
    }
    %last:2 = scf.while (%left = %c2, %count = %so_far) : (index, index) -> (index, index) {
      %more = arith.cmpi sgt, %left, %c0 : index
      scf.condition(%more) %left, %count : index, index
    } do {
    ^bb0(%left: index, %count: index):
      %next = func.call @store_sum(%p, %q, %out, %i, %count)
          : (!X, !X, !tile.ref, index, index) -> index
      %fewer = arith.subi %left, %c1 : index
      scf.yield %fewer, %next : index, index
    }
    %block = arith.divsi %i, %size : index
    tile.scatter %stores[%block], %last#1 : index at index
  }
}
