//===- Algorithms.td - Random numbers, ranks and scans -----*- tablegen -*-===//
//
// tile-expand builds each of these ops from simpler ones. The examples are
// tested as those of TileOps.td are.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TILE_ALGORITHMS_TD
#define TILEWRIGHT_TILE_ALGORITHMS_TD

include "Tile/TileDialect.td"
include "Tile/TileEnums.td"
include "Tile/TileInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_RandomOp : Tile_Op<"random", [Replaced, Pure]> {
  let summary = "A random number for each counter";
  let description = [{
    Each result depends only on the `i64` seed and on its own counter, so no tile
    size or schedule changes it, and a backward pass can draw it again. Counters
    are `i32`, `i64` or `index`, in a tile or a scalar. `bits` gives `i32` or `i64`;
    `uniform`, in [0, 1), and `normal` give `f32`. The generator is
    [Philox 4x32-10](arithmetic.md#random-numbers).

    ```mlir
    %seed = arith.constant 42 : i64
    %i = tile.iota : tensor<128xi64>
    %r = tile.random uniform %seed, %i : tensor<128xi64> to tensor<128xf32>
    %one = tile.random bits %seed, %m : index to i32
    ```
  }];
  let arguments = (ins Tile_Distribution:$kind, I64:$seed, AnyType:$counters);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $kind $seed `,` $counters attr-dict `:` type($counters) `to` type($result)
  }];
}

def Tile_ArgOp : Tile_Op<"arg", [Replaced, Pure]> {
  let summary = "Where each row or column, or a vector, has its extreme";
  let description = [{
    Gives the first position of the `max` or the `min`, as an `i32`, in the shape
    that `tile.reduce` gives. Integers are signed, and the two zeros are equal. A
    NaN wins either way, as in NumPy and PyTorch.

    ```mlir
    %x = tile.load %c[%m, %n] : tensor<128x64xf32>
    %best = tile.arg max %x by rows : tensor<128x64xf32> to tensor<128xi32>
    %least = tile.arg min %best : tensor<128xi32> to i32
    ```
  }];
  let arguments = (ins Tile_Extreme:$kind, Tile_Tile:$source,
                       OptionalAttr<Tile_Axis>:$axis);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $kind $source (`by` $axis^)? attr-dict `:` type($source) `to` type($result)
  }];
}

def Tile_TopOp : Tile_Op<"top", [Replaced, Pure]> {
  let summary = "The largest elements of each row or column, or of a vector";
  let description = [{
    Gives as many as the results have room for, from the largest down, and their
    positions as `i32`. Equal elements come in the order of their positions, and
    no position comes twice. Integers are signed. NaN is the largest float, and
    -0 is read as +0. The work is two reductions for each element that is taken, or
    a sort where that is less.

    ```mlir
    %x = tile.load %c[%m, %n] : tensor<128x64xf32>
    %values, %positions = tile.top %x by rows
        : tensor<128x64xf32> to tensor<128x8xf32>, tensor<128x8xi32>
    ```
  }];
  let arguments = (ins Tile_Tile:$source, OptionalAttr<Tile_Axis>:$axis);
  let results = (outs Tile_Tile:$values, Tile_Tile:$positions);
  let assemblyFormat = [{
    $source (`by` $axis^)? attr-dict `:` type($source) `to` type($values) `,`
    type($positions)
  }];
}

def Tile_SortOp : Tile_Op<"sort", [
    Replaced, Pure, AllTypesMatch<["source", "values"]>]> {
  let summary = "Each row or column, or a vector, in order";
  let description = [{
    Gives the elements from the least up, or with `descending` from the largest
    down, and the position of each in `source`, as an `i32`. Elements compare as
    for `tile.top`, and equal ones keep their order. A tile may have up to 8192
    elements. Positions that nothing uses cost nothing.

    ```mlir
    %x = tile.load %c[%m, %n] : tensor<16x64xf32>
    %values, %positions = tile.sort descending %x by rows
        : tensor<16x64xf32>, tensor<16x64xi32>
    ```
  }];
  let arguments = (ins UnitAttr:$descending, Tile_Tile:$source,
                       OptionalAttr<Tile_Axis>:$axis);
  let results = (outs Tile_Tile:$values, Tile_Tile:$positions);
  let assemblyFormat = [{
    (`descending` $descending^)? $source (`by` $axis^)? attr-dict `:`
    type($source) `,` type($positions)
  }];
  let extraClassDeclaration = [{
    /// The network is unrolled, so its code grows faster than the tile.
    static constexpr int64_t maxElements = 8192;
  }];
}

def Tile_CumsumOp : Tile_Op<"cumsum", [
    Replaced, Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "Running sums along each row or column, or along a vector";
  let description = [{
    Each result is the sum of its own element and those before it; no later one
    affects it. Integers wrap. Floats are added in `f32`, in an unspecified order,
    and rounded once. It is fastest where the length is a power of two.

    ```mlir
    %x = tile.load %c[%m, %n] : tensor<128x64xf32>
    %sums = tile.cumsum %x by rows : tensor<128x64xf32>
    ```
  }];
  let arguments = (ins Tile_Tile:$source, OptionalAttr<Tile_Axis>:$axis);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source (`by` $axis^)? attr-dict `:` type($source)";
}

class Tile_CombiningOp<string mnemonic, list<Trait> traits = []>
    : Tile_Op<mnemonic, traits # [Replaced, Pure, SingleBlock]> {
  let arguments = (ins Variadic<Tile_Tile>:$sources,
                       OptionalAttr<Tile_Axis>:$axis);
  let regions = (region SizedRegion<1>:$combiner);
  let hasRegionVerifier = 1;
}

def Tile_FoldOp : Tile_CombiningOp<"fold"> {
  let summary = "Reduce each row or column, or a vector, with your own function";
  let description = [{
    Takes tiles of one shape, and gives a result for each, in the shape that
    `tile.reduce` gives. The region takes an element of each tile, then a later
    element of each, and yields what stands for both. Those may be grouped in any
    way, so it should be associative. They are never swapped, so it need not be
    commutative. It holds arithmetic on scalars, `tile.convert`, `scf.if` and
    calls, and may use scalars from outside.

    ```mlir
    %x = tile.load %c[%m, %n] : tensor<128x64xf32>
    %low, %high = tile.fold %x, %x by rows
        : tensor<128x64xf32>, tensor<128x64xf32> to tensor<128xf32>, tensor<128xf32> {
    ^pair(%low0: f32, %high0: f32, %low1: f32, %high1: f32):
      %least = arith.minnumf %low0, %low1 : f32
      %most = arith.maxnumf %high0, %high1 : f32
      tile.yield %least, %most : f32, f32
    }
    ```
  }];
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = [{
    $sources (`by` $axis^)? attr-dict `:` type($sources) `to` type($results)
    $combiner
  }];
}

def Tile_ScanOp : Tile_CombiningOp<"scan", [
    RangedTypesMatchWith<"results are like the sources", "sources", "results",
                         "$_self">]> {
  let summary = "Running results of your own function";
  let description = [{
    Each result is what `tile.fold` gives for its own element and those before it;
    no later one affects it. This one is the recurrence `h = decay * h + x`:

    ```mlir
    %x = tile.load %c[%m, %n] : tensor<128x64xf32>
    %decay = arith.constant dense<0.9> : tensor<128x64xf32>
    %decays, %h = tile.scan %decay, %x by rows : tensor<128x64xf32>, tensor<128x64xf32> {
    ^pair(%d0: f32, %h0: f32, %d1: f32, %h1: f32):
      %both = arith.mulf %d0, %d1 : f32
      %next = math.fma %d1, %h0, %h1 : f32
      tile.yield %both, %next : f32, f32
    }
    ```
  }];
  let results = (outs Variadic<Tile_Tile>:$results);
  let assemblyFormat = [{
    $sources (`by` $axis^)? attr-dict `:` type($sources) $combiner
  }];
}

def Tile_YieldOp : Tile_Op<"yield", [
    Replaced, Pure, Terminator, ParentOneOf<["FoldOp", "ScanOp"]>]> {
  let summary = "End the region of a fold or a scan";
  let description = [{
    Gives a scalar for each of that op's tiles.
  }];
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
  let hasVerifier = 0;
}

#endif // TILEWRIGHT_TILE_ALGORITHMS_TD
