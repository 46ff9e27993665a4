// out = x + y. There are no imports; aliases and functions give things short names instead.

#BLOCK = 128 : index
!X = !tile.of<f32, #BLOCK>
!Ref = !tile.ref

func.func @load(%from: !Ref, %i: index) -> !X {
  %p = tile.load %from[%i] : !X
  return %p : !X
}

func.func @store(%to: !Ref, %i: index, %p: !X) {
  tile.store %to[%i], %p : !X
  return
}

tile.kernel @add_kernel_with_import(%x: f32[N], %y: f32[N], out %out: f32[N]) {
  tile.grid (%i) to (%N) step (#BLOCK) {
    %p = func.call @load(%x, %i) : (!Ref, index) -> !X
    %q = func.call @load(%y, %i) : (!Ref, index) -> !X
    %sum = arith.addf %p, %q : !X
    func.call @store(%out, %i, %sum) : (!Ref, index, !X) -> ()
  }
}
