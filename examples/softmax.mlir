// y[m, :] = T(softmax(x[m, :])), in f32.
// The first BN columns of a row stay in registers. Any others are read thrice.

!T  = bf16  // or f16, f32
#BN = #tile.any_of<4096, 1024, 2048, 8192, 16384>

!X = !tile.of<!T, #BN>
!F = !tile.of<f32, #BN>

// Past the row's end stands minus infinity, which adds nothing.
func.func @read(%x: !tile.ref, %m: index, %n: index) -> !F {
  %lowest = arith.constant 0xFF800000 : f32
  %pad = tile.convert %lowest : f32 to !T
  %t = tile.load %x[%m, %n] pad %pad : !X
  %wide = tile.convert %t : !X to !F
  return %wide : !F
}

func.func @exp_below(%t: !F, %top: f32) -> !F {
  %log2e = arith.constant 1.44269504 : f32
  %tops = tile.broadcast %top : f32 to !F
  %gap = arith.subf %t, %tops : !F
  %power = tile.scale %gap by %log2e : !F, f32
  %e = math.exp2 %power fastmath<afn> : !F
  return %e : !F
}

func.func @write(%y: !tile.ref, %m: index, %n: index, %e: !F, %factor: f32) {
  %p = tile.scale %e by %factor : !F, f32
  %out = tile.convert %p : !F to !X
  tile.store %y[%m, %n], %out : !X
  return
}

tile.kernel @softmax(%x: !T[M, N], out %y: !T[M, N]) {
  %c0 = arith.constant 0 : index
  %bn = arith.constant #BN
  %one = arith.constant 1.0 : f32
  tile.grid (%m) to (%M) step (1) {
    %head = func.call @read(%x, %m, %c0) : (!tile.ref, index, index) -> !F
    %head_top = tile.reduce max %head : !F to f32
    %top = scf.for %n = %bn to %N step %bn iter_args(%sofar = %head_top) -> f32 {
      %t = func.call @read(%x, %m, %n) : (!tile.ref, index, index) -> !F
      %own = tile.reduce max %t : !F to f32
      %next = arith.maximumf %sofar, %own : f32
      scf.yield %next : f32
    }

    %head_e = func.call @exp_below(%head, %top) : (!F, f32) -> !F
    %head_sum = tile.reduce sum %head_e : !F to f32
    %sum = scf.for %n = %bn to %N step %bn iter_args(%sofar = %head_sum) -> f32 {
      %t = func.call @read(%x, %m, %n) : (!tile.ref, index, index) -> !F
      %e = func.call @exp_below(%t, %top) : (!F, f32) -> !F
      %own = tile.reduce sum %e : !F to f32
      %next = arith.addf %sofar, %own : f32
      scf.yield %next : f32
    }

    %factor = arith.divf %one, %sum : f32
    func.call @write(%y, %m, %c0, %head_e, %factor) : (!tile.ref, index, index, !F, f32) -> ()
    scf.for %n = %bn to %N step %bn {
      %t = func.call @read(%x, %m, %n) : (!tile.ref, index, index) -> !F
      %e = func.call @exp_below(%t, %top) : (!F, f32) -> !F
      func.call @write(%y, %m, %n, %e, %factor) : (!tile.ref, index, index, !F, f32) -> ()
    }
  }
}
