//===- PerElement.td - Ops that act element by element -----*- tablegen -*-===//
//
// All tiles among the operands and results of one of these ops have one shape,
// and a scalar among them serves every element. The examples are tested as those
// of TileOps.td are.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TILE_PER_ELEMENT_TD
#define TILEWRIGHT_TILE_PER_ELEMENT_TD

include "Tile/TileDialect.td"
include "Tile/TileEnums.td"
include "Tile/TileInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// The places of the indices that count up; see lib/IR/IndexSyntax.h.
defvar Runs = OptionalAttr<DenseI64ArrayAttr>;

class Tile_IndexedOp<string mnemonic, string value, list<Trait> traits = []>
    : Tile_Op<mnemonic, !listconcat(traits, [
        AccessOpInterface, AttrSizedOperandSegments, PerElement,
        OptionalTypesMatchWith<"the mask has an i1 for each element", value,
                               "mask", "getMaskType($_self)">])>;

def Tile_GatherOp : Tile_IndexedOp<"gather", "result", [
    OptionalTypesMatchWith<"the padding is one element", "result", "pad",
                           "::mlir::getElementTypeOrSelf($_self)">]> {
  let summary = "Read each element from an index of its own";
  let description = [{
    Takes a signed index for each axis of the tensor: a tile of the result's
    shape, or a scalar. Their types follow `at`. An element that lies outside the
    tensor, or whose `if` mask is false, reads as zero or as the `pad` value.

    Two forms are shorter. A run, `%k:`, counts up from a scalar along the tile's
    axis in that place, as a load's offset does. For a matrix, a vector has an
    index for each row, or in the last place, for each column.

    ```mlir
    %i = tile.iota : tensor<128xi32>
    %diagonal = tile.gather %c[%i, %i]
        : tensor<128xf32> at tensor<128xi32>, tensor<128xi32>
    %zero = arith.constant dense<0.0> : tensor<128xf32>
    %wanted = arith.cmpf ogt, %diagonal, %zero : tensor<128xf32>
    %row = tile.gather %c[%m, %i] if %wanted pad %alpha
        : tensor<128xf32> at index, tensor<128xi32>
    // Columns k to k+63 of the rows that i names.
    %rows = tile.gather %c[%i, %k:] : tensor<128x64xf32> at tensor<128xi32>, index
    ```
  }];
  let arguments = (ins Arg<Tile_RefType, "", [MemRead]>:$tensor,
                       Variadic<AnyType>:$indices, Optional<AnyType>:$mask,
                       Optional<AnyType>:$pad, Runs:$runs);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $tensor `` custom<Indices>($indices, $runs) (`if` $mask^)? (`pad` $pad^)?
    attr-dict `:` type($result) `at` type($indices)
  }];
  let extraClassDeclaration = Accesses<"Indices", "Result">.methods;
}

def Tile_ScatterOp : Tile_IndexedOp<"scatter", "value"> {
  let summary = "Write each element to an index of its own";
  let description = [{
    Addressed like `tile.gather`. Elements outside the tensor or the mask are
    dropped. Where several have one index, any one of them may win.

    ```mlir
    %i = tile.iota : tensor<128xi32>
    %x = tile.load %v[%n] : tensor<128xf32>
    tile.scatter %c[%i, %i], %x : tensor<128xf32> at tensor<128xi32>, tensor<128xi32>
    tile.scatter %c[%m, %n], %alpha : f32 at index, index
    ```
  }];
  let arguments = (ins Arg<Tile_RefType, "", [MemWrite]>:$tensor,
                       Variadic<AnyType>:$indices, AnyType:$value,
                       Optional<AnyType>:$mask, Runs:$runs);
  let assemblyFormat = [{
    $tensor `` custom<Indices>($indices, $runs) `,` $value (`if` $mask^)?
    attr-dict `:` type($value) `at` type($indices)
  }];
  let extraClassDeclaration = Accesses<"Indices", "Value">.methods;
}

def Tile_AtomicOp : Tile_IndexedOp<"atomic", "value", [
    AllTypesMatch<["value", "result"]>,
    OptionalTypesMatchWith<"the expected value has the new one's type", "value",
                           "expected", "$_self">]> {
  let summary = "Update elements that other grid points may update too";
  let description = [{
    Addressed like `tile.gather`. Each update is indivisible, and gives what the
    element held before; outside the tensor or the mask, it gives zero. Updates
    run in any order, and order no other grid point's accesses.

    Every kind takes `i32`, `i64` and `index`, as signed. `add`, `max` and `min`
    also take `f16`, `bf16` and `f32`, and `exchange` takes `f32`. `max` and `min`
    propagate NaN. `add` on `f32` treats denormals as zero, in its operands and its
    result. `cas` writes only where the element equals `expect`.

    ```mlir
    %i = tile.iota : tensor<128xi32>
    %x = tile.load %v[%n] : tensor<128xf32>
    tile.atomic add %c[%m, %i], %x : tensor<128xf32> at index, tensor<128xi32>
    // A whole tile, at offsets.
    %y = tile.load %c[%k, %n] : tensor<128x64xf32>
    tile.atomic add %c[%m:, %n:], %y : tensor<128x64xf32> at index, index
    %before = tile.atomic max %c[%c0, %c0], %alpha : f32 at index, index
    ```
  }];
  let arguments = (ins Tile_Update:$kind,
                       Arg<Tile_RefType, "", [MemRead, MemWrite]>:$tensor,
                       Variadic<AnyType>:$indices, AnyType:$value,
                       Optional<AnyType>:$expected, Optional<AnyType>:$mask,
                       Runs:$runs);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $kind $tensor `` custom<Indices>($indices, $runs) `,` $value (`expect` $expected^)?
    (`if` $mask^)? attr-dict `:` type($value) `at` type($indices)
  }];
  let extraClassDeclaration = Accesses<"Indices", "Value">.methods;
}

def Tile_PtxOp : Tile_Op<"ptx", [
    PerElement,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Apply lines of PTX to each element";
  let description = [{
    `$0`, `$1` and so on are the results and then the operands; `$$` is a dollar
    sign. An `i1` is a predicate, and other types take registers of their width,
    which must be 16, 32 or 64 bits. The lines have a scope of their own for
    labels and registers.

    With `pure`, the results depend only on the operands, and the compiler may
    repeat, move or drop the op. Otherwise it runs exactly once for each element,
    in order with atomics and other such ops. Loads and stores of tiles may be
    asynchronous, so a fence here does not order them. The interpreter cannot run
    either kind.

    ```mlir
    %x = tile.load %v[%n] : tensor<128xf32>
    %y = tile.ptx pure ["cos.approx.f32 $0, $1;", "ex2.approx.f32 $0, $0;"] (%x)
        : (tensor<128xf32>) -> tensor<128xf32>
    %now = tile.ptx ["mov.u64 $0, %globaltimer;"] () : () -> i64
    ```
  }];
  let arguments = (ins UnitAttr:$pure, StrArrayAttr:$lines,
                       Variadic<AnyType>:$inputs);
  let results = (outs Variadic<AnyType>:$outputs);
  let assemblyFormat = [{
    (`pure` $pure^)? $lines ` ` `(` $inputs `)` attr-dict `:`
    functional-type($inputs, $outputs)
  }];
}

def Tile_PrintOp : Tile_Op<"print", [PerElement]> {
  let summary = "Write values to standard output, for debugging";
  let description = [{
    Writes a line for each element, with the label, the element's position in the
    tile, and its value in each operand: `x[3] 128 1.5`. On the GPU, lines come in
    any order when the stream is next waited for, the driver keeps only its last
    megabyte or so, and the kernel is slow.

    ```mlir
    %x = tile.load %v[%n] : tensor<8xf32>
    tile.print "x", %n, %x : index, tensor<8xf32>
    ```
  }];
  let arguments = (ins StrAttr:$label, Variadic<AnyType>:$inputs);
  let assemblyFormat = "$label (`,` $inputs^ `:` type($inputs))? attr-dict";
}

def Tile_AssertOp : Tile_Op<"assert", [PerElement]> {
  let summary = "Stop the kernel unless a condition holds";
  let description = [{
    Takes an `i1`, or a tile of them that must all be true, padding included. The
    interpreter gives an error at the op's line. On the GPU, the driver prints the
    kernel's name, that line and the message. As after any assertion in CUDA, every
    later call in that context then fails with `CUDA_ERROR_ASSERT`. On `sm_90a`, an
    assertion keeps the kernel's dots from overlapping, and the compiler warns of it.

    ```mlir
    %x = tile.load %v[%n] : tensor<8xf32>
    %is_number = arith.cmpf ord, %x, %x : tensor<8xf32>
    tile.assert %is_number, "v holds a NaN" : tensor<8xi1>
    ```
  }];
  let arguments = (ins AnyType:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict `:` type($condition)";
}

#endif // TILEWRIGHT_TILE_PER_ELEMENT_TD
