//===- Packing.td - Putting tiles together, and bits apart -*- tablegen -*-===//
//
// The examples are tested as those of TileOps.td are.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TILE_PACKING_TD
#define TILEWRIGHT_TILE_PACKING_TD

include "Tile/TileDialect.td"
include "Tile/TileEnums.td"
include "Tile/TileInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_ConcatOp : Tile_Op<"concat", [
    Pure, LayoutRule<["inferResult", "inferSource"]>]> {
  let summary = "Put tiles end to end along an axis";
  let description = [{
    They have one element type, and one size along any other axis.

    ```mlir
    %x = tile.load %c[%m, %n] : tensor<128x64xf32>
    %y = tile.load %c[%m, %k] : tensor<128x32xf32>
    %both = tile.concat %x, %y along 1
        : tensor<128x64xf32>, tensor<128x32xf32> to tensor<128x96xf32>
    ```
  }];
  let arguments = (ins Variadic<Tile_Tile>:$parts, I64Attr:$axis);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $parts `along` $axis attr-dict `:` type($parts) `to` type($result)
  }];
  let extraClassDeclaration = [{
    /// Where each part starts in the result.
    ::llvm::SmallVector<Position> getCorners();
  }];
}

def Tile_InterleaveOp : Tile_Op<"interleave", [Replaced, Pure]> {
  let summary = "Take an element from each tile in turn, along the last axis";
  let description = [{
    The tiles have one type. A `tile.slice` with a step undoes it.

    ```mlir
    %x = tile.load %c[%m, %n] : tensor<128x64xf32>
    %y = arith.negf %x : tensor<128x64xf32>
    %pairs = tile.interleave %x, %y
        : tensor<128x64xf32>, tensor<128x64xf32> to tensor<128x128xf32>
    ```
  }];
  let arguments = (ins Variadic<Tile_Tile>:$parts);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$parts attr-dict `:` type($parts) `to` type($result)";
}

def Tile_BitcastOp : Tile_Op<"bitcast", [Replaced, Pure]> {
  let summary = "Read a tile's bytes as elements of another width";
  let description = [{
    The last axis grows or shrinks to hold the same bytes, with the low ones
    first, as in memory. Neither type is `i1` or `index`.

    ```mlir
    %x = tile.load %c[%m, %n] : tensor<128x64xf32>
    %bytes = tile.bitcast %x : tensor<128x64xf32> to tensor<128x256xi8>
    ```
  }];
  let arguments = (ins Tile_Tile:$source);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($result)";
}

def Tile_UnpackOp : Tile_Op<"unpack", [Replaced, Pure]> {
  let summary = "Read the narrow numbers that are packed in integers";
  let description = [{
    The source holds `i8`, `i16`, `i32` or `i64`. Each of those gives its numbers,
    from the low bits up, along the last axis. Every result is exact.

    | Format | Bits | Values | Result |
    |---|---|---|---|
    | `int4` | 4 | -8 to 7 | `f16`, `bf16`, `f32`, or an integer of 8 bits or more |
    | `uint4` | 4 | 0 to 15 | The same |
    | `e2m1` | 4 | fp4: a sign, and 0, 0.5, 1, 1.5, 2, 3, 4 or 6 | `f16`, `bf16` or `f32` |
    | `e8m0` | 8 | A scale: 2 to the power of the byte less 127; 255 is NaN | `bf16` or `f32` |

    ```mlir
    %bytes = arith.constant dense<0x21> : tensor<128x32xi8>
    %w = tile.unpack uint4 %bytes : tensor<128x32xi8> to tensor<128x64xbf16>
    ```
  }];
  let arguments = (ins Tile_Narrow:$format, Tile_Tile:$source);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $format $source attr-dict `:` type($source) `to` type($result)
  }];
  let extraClassDeclaration = [{
    unsigned getBits() { return getFormat() == Narrow::E8M0 ? 8 : 4; }
  }];
}

#endif // TILEWRIGHT_TILE_PACKING_TD
