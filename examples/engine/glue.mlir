// The two steps of the layer that no shipped kernel does.

!Head = tensor<128xbf16>
!X    = tensor<1024xbf16>
!F    = tensor<1024xf32>

// Writes a token's keys and values to the caches. Its position is read from the
// device, so that one graph serves every token.
tile.kernel @append(%k: bf16[G, D], %v: bf16[G, D], %position: i32[1],
                    %keys: bf16[G, N, D], %values: bf16[G, N, D]) {
  tile.grid (%g, %d) to (%G, %D) step (1, 128) {
    %stored = tile.load_scalar %position[0] : i32
    %n = arith.index_cast %stored : i32 to index
    %key = tile.load %k[%g, %d] : !Head
    %value = tile.load %v[%g, %d] : !Head
    tile.store %keys[%g, %n, %d], %key : !Head
    tile.store %values[%g, %n, %d], %value : !Head
  }
}

// y = silu(gate) * up
tile.kernel @swiglu(%gate: bf16[N], %up: bf16[N], out %y: bf16[N]) {
  %one = arith.constant dense<1.0> : !F
  tile.grid (%n) to (%N) step (1024) {
    %narrow_gate = tile.load %gate[%n] : !X
    %narrow_up = tile.load %up[%n] : !X
    %g = tile.convert %narrow_gate : !X to !F
    %u = tile.convert %narrow_up : !X to !F
    %minus = arith.negf %g : !F
    %power = math.exp %minus : !F
    %bottom = arith.addf %power, %one : !F
    %silu = arith.divf %g, %bottom : !F
    %product = arith.mulf %silu, %u : !F
    %out = tile.convert %product : !F to !X
    tile.store %y[%n], %out : !X
  }
}
