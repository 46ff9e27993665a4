//===- TileOps.td - Operations of the tile dialect ---------*- tablegen -*-===//
//
// The tests parse each example below inside a kernel whose signature is the one
// in the example of `tile.kernel`, with %m, %n, %k and %c0 defined.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TILE_OPS_TD
#define TILEWRIGHT_TILE_OPS_TD

include "Tile/Algorithms.td"
include "Tile/Packing.td"
include "Tile/PerElement.td"
include "Tile/TileDialect.td"
include "Tile/TileEnums.td"
include "Tile/TileInterfaces.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// The numbers and sums among an op's offsets; see lib/IR/OffsetSyntax.h.
defvar Formula = OptionalAttr<AffineMapAttr>;

//===----------------------------------------------------------------------===//
// Structure
//===----------------------------------------------------------------------===//

def Tile_KernelOp : Tile_Op<"kernel", [
    Replaced,
    IsolatedFromAbove, NoTerminator, SingleBlock, Symbol,
    HasParent<"::mlir::ModuleOp">,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "A function that runs on the GPU";
  let description = [{
    An argument is a scalar, or a tensor of one to five axes with named
    dimensions. Each name is also an `index` value in the body. A size may be an
    expression (`N ceildiv 128`), as long as each name stands alone somewhere.

    A tensor may hold `ui8`, for arrays of `uint8`. Its tiles hold `i8`, with the
    same bits.

    `out` marks a tensor that `tilewright run` allocates, filled with zeros.
    `column_major` says to expect the last axis but one to be contiguous, rather
    than the last; results never depend on strides. A tensor that is written
    must not overlap another, unless the two are the same view and the compiler
    proves that safe.

    An argument followed by `if #FLAG` exists only when that parameter is true,
    and may then be used only under an `scf.if` on a constant that says so.

    A kernel has at most one `tile.grid`, which holds all its stores. A kernel
    without one runs its body once.

    ```mlir
    tile.kernel @example(%a: f16[M, K], %b: f16[K, N] column_major, %v: f32[N],
                         %alpha: f32, out %c: f32[M, N]) {
      %elements = arith.muli %M, %N : index
    }
    ```
  }];
  let arguments = (ins
    SymbolNameAttr:$sym_name,
    TypedArrayAttrBase<Tile_ArgumentAttr, "arguments">:$signature,
    StrArrayAttr:$dims,
    OptionalAttr<DictionaryAttr>:$facts);
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// The block's arguments are the kernel's arguments, then its dimensions.
    unsigned getNumArguments() { return getSignature().size(); }
    ArgumentAttr getArgument(unsigned index) {
      return ::llvm::cast<ArgumentAttr>(getSignature()[index]);
    }
    ::mlir::Value getDimValue(unsigned index) {
      return getBody()->getArgument(getNumArguments() + index);
    }
    ::llvm::StringRef getDimName(unsigned index) {
      return ::llvm::cast<::mlir::StringAttr>(getDims()[index]);
    }
    /// What may be assumed of a tensor. Without a `facts` entry, that is the
    /// declared order, aligned.
    FactsAttr getFactsOf(unsigned index);
    /// Whether every tensor is taken to be aligned, and in its declared order.
    bool hasExpectedFacts();
    /// Null if it has none.
    GridOp getGrid();
  }];
}

def Tile_AbsentOp : Tile_Op<"absent", [Replaced, Pure, HasParent<"KernelOp">]> {
  let summary = "An argument that a parameter has dropped";
  let description = [{
    The parser makes one for each argument whose `if` is false, so that code in
    branches that never run still has a value to name. Programs do not write it.
  }];
  let arguments = (ins Tile_ArgumentAttr:$declaration);
  let results = (outs AnyType:$result);
  let assemblyFormat = "`(` qualified($declaration) `)` attr-dict `:` type($result)";
  let hasVerifier = 0;
}

def Tile_ProtectedOp : Tile_Op<"protected", [Replaced, Pure]> {
  let summary = "An elementwise op that upstream's passes cannot see";
  let description = [{
    It means what the named op does, with the same operands and attributes.
    [`tile-protect`](mlir.md#upstreams-passes) makes it, and `tile-inline` puts the op back.

    ```mlir
    %quotient = tile.protected "arith.divsi"(%m, %k) : (index, index) -> index
    ```
  }];
  let arguments = (ins StrAttr:$hidden, Variadic<AnyType>:$inputs);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $hidden `(` $inputs `)` attr-dict `:` functional-type($inputs, $result)
  }];
}

def Tile_GridOp : Tile_Op<"grid", [
    Replaced,
    NoTerminator, SingleBlock, RecursiveMemoryEffects, HasParent<"KernelOp">]> {
  let summary = "An unordered loop over tiles";
  let description = [{
    Runs its body once for each point from zero up to the bounds, along one to
    three axes. Iterations run in any order and at the same time, so none may
    touch an element that another writes. A bound of zero or less runs nothing.

    The optional schedule says how the loop maps to the GPU, and never changes
    the result. The compiler chooses what it leaves out.

    ```mlir
    tile.grid (%i, %j) to (%M, %N) step (128, 256) schedule {stages = 3} {
      %last = arith.addi %i, %j : index
    }
    ```
  }];
  let arguments = (ins Variadic<Index>:$bounds, DenseI64ArrayAttr:$steps,
                       OptionalAttr<DictionaryAttr>:$schedule,
                       Formula:$formula);
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

def Tile_Address : AnyTypeOf<[Tile_RefType, Tile_PtrType]>;

def Tile_LoadOp : Tile_Op<"load", [AccessOpInterface, AttrSizedOperandSegments]> {
  let summary = "Read one tile of a tensor";
  let description = [{
    Reads from a tensor or a descriptor at one offset per axis, or from a block
    pointer. Offsets count elements, and may be numbers and sums, here and in
    the other ops that take them. The tile covers the tensor's last axes.

    Elements outside the tensor, on any side, read as zero or as the `pad`
    value, so a ragged last tile needs no mask in a matmul.

    ```mlir
    // Rows m to m+127, columns k to k+63.
    %x = tile.load %a[%m, %k] : tensor<128x64xf16>
    %one = arith.constant 1.0 : f32
    %y = tile.load %v[%n + 256] pad %one : tensor<256xf32>
    ```
  }];
  let arguments = (ins Arg<Tile_Address, "", [MemRead]>:$address,
                       Variadic<Index>:$offsets, Optional<AnyType>:$pad,
                       Formula:$formula);
  let results = (outs Tile_Tile:$result);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = Accesses<"Offsets", "Result">.methods;
}

def Tile_LoadScalarOp : Tile_Op<"load_scalar", [AccessOpInterface]> {
  let summary = "Read one element of a tensor";
  let description = [{
    Gives zero outside the tensor. The value may steer branches, loops, offsets
    and, for a tensor that the kernel does not write, the grid's bounds.

    ```mlir
    %first = tile.load_scalar %v[0] : f32
    ```
  }];
  let arguments = (ins Arg<Tile_RefType, "", [MemRead]>:$address,
                       Variadic<Index>:$offsets, Formula:$formula);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $address `` custom<Offsets>($offsets, $formula) attr-dict `:` type($result)
  }];
  let extraClassDeclaration = Accesses<"Offsets", "Result">.methods;
}

def Tile_StoreOp : Tile_Op<"store", [AccessOpInterface]> {
  let summary = "Write one tile of a tensor";
  let description = [{
    Addressed like `tile.load`. Elements outside the tensor are dropped.

    ```mlir
    %zeros = arith.constant dense<0.0> : tensor<128x256xf32>
    tile.store %c[%m, %n], %zeros : tensor<128x256xf32>
    ```
  }];
  let arguments = (ins Arg<Tile_Address, "", [MemWrite]>:$address,
                       Variadic<Index>:$offsets, Tile_Tile:$value,
                       Formula:$formula);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = Accesses<"Offsets", "Value">.methods;
}

def Tile_ViewOp : Tile_Op<"view", [Pure]> {
  let summary = "Narrow a tensor to run-time bounds along one axis";
  let description = [{
    Offsets into the view count from `start`, and its edges pad loads and clip
    stores as a tensor's do. It ends with the tensor if that comes first. It is
    empty if `start` is outside the tensor, or `size` is not positive. Take a
    view of a view to narrow another axis.

    TMA through a view uses a descriptor that the kernel makes on the device, in
    the launch's workspace.

    ```mlir
    // Rows m to m+k-1 of c.
    %rows = tile.view %c along 0 from %m size %k
    %x = tile.load %rows[0, %n] : tensor<128x64xf32>
    ```
  }];
  let arguments = (ins Tile_RefType:$tensor, I64Attr:$axis,
                       Variadic<Index>:$bounds, Formula:$formula);
  let results = (outs Tile_RefType:$result);
  let assemblyFormat = [{
    $tensor `along` $axis `from` custom<ViewBounds>($bounds, $formula) attr-dict
  }];
  let extraClassDeclaration = [{
    ::mlir::Value getStart() { return getBounds()[0]; }
    ::mlir::Value getSize() { return getBounds()[1]; }
  }];
}

def Tile_DimOp : Tile_Op<"dim", [Pure]> {
  let summary = "The size of a tensor or a view along one axis";
  let description = [{
    ```mlir
    %columns = tile.dim %c along 1
    ```
  }];
  let arguments = (ins Tile_RefType:$tensor, I64Attr:$axis);
  let results = (outs Index:$result);
  let assemblyFormat = "$tensor `along` $axis attr-dict";
}

def Tile_InBoundsOp : Tile_Op<"in_bounds", [Replaced, Pure]> {
  let summary = "Which elements of a tile lie inside a tensor";
  let description = [{
    True where a load at these offsets would read, and false where it would pad.

    ```mlir
    %inside = tile.in_bounds %c[%m, %n] : tensor<128x256xi1>
    ```
  }];
  let arguments = (ins Tile_RefType:$tensor, Variadic<Index>:$offsets,
                       Formula:$formula);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $tensor `` custom<Offsets>($offsets, $formula) attr-dict `:` type($result)
  }];
}

def Tile_BlockPtrOp : Tile_Op<"block_ptr", [Replaced, Pure]> {
  let summary = "Point at one tile of a tensor";
  let description = [{
    The pointer may lie outside the tensor: loads pad and stores clip as usual.
    Loops and branches may carry it, as long as it stays with one tensor.

    ```mlir
    %p = tile.block_ptr %a[%m, 0] : tensor<128x64xf16>
    %x = tile.load %p : tensor<128x64xf16>
    ```
  }];
  let arguments = (ins Tile_RefType:$tensor, Variadic<Index>:$offsets,
                       Formula:$formula);
  let results = (outs Tile_PtrType:$result);
  let assemblyFormat = [{
    $tensor `` custom<Offsets>($offsets, $formula) attr-dict `:`
    custom<Pointee>(type($result))
  }];
}

def Tile_AdvanceOp : Tile_Op<"advance", [
    Replaced,
    Pure, AllTypesMatch<["pointer", "result"]>]> {
  let summary = "Move a block pointer";
  let description = [{
    Takes one distance, in elements, for each axis of the tile. More
    distances, in front of those, move it along the tensor's earlier axes.

    ```mlir
    %p = tile.block_ptr %a[%m, 0] : tensor<128x64xf16>
    %q = tile.advance %p by [0, 64] : tensor<128x64xf16>
    ```
  }];
  let arguments = (ins Tile_PtrType:$pointer, Variadic<Index>:$distances,
                       Formula:$formula);
  let results = (outs Tile_PtrType:$result);
  let assemblyFormat = [{
    $pointer `by` custom<Offsets>($distances, $formula) attr-dict `:`
    custom<Pointee>(type($pointer))
  }];
}

def Tile_DescriptorOp : Tile_Op<"descriptor", [Replaced, Pure]> {
  let summary = "Ask for a tensor's tiles to move by TMA";
  let description = [{
    The result stands for the tensor in loads and stores of the given tile type,
    and means the same. The runtime encodes the descriptor on the host; for a
    view, the kernel makes it on the device.

    Operands of a dot take TMA with or without one. A descriptor asks for it for
    other tiles too, which are then fetched ahead of their use. Where TMA is not
    legal the access takes another path, and `--explain` says why.

    ```mlir
    %d = tile.descriptor %c : tensor<128x256xf32>
    %x = tile.load %d[%m, %n] : tensor<128x256xf32>
    ```
  }];
  let arguments = (ins Tile_RefType:$tensor,
                       TypeAttrOf<Tile_Tile>:$tile);
  let results = (outs Tile_RefType:$result);
  let assemblyFormat = "$tensor attr-dict `:` $tile";
}

//===----------------------------------------------------------------------===//
// Compute
//===----------------------------------------------------------------------===//

def Tile_DotOp : Tile_Op<"dot", [
    Replaced, Pure, AllTypesMatch<["acc", "result"]>]> {
  let summary = "Multiply two tiles and add a third";
  let description = [{
    Gives `acc + lhs @ rhs`. Floats sum in `f32`, in an unspecified order. `i8`
    is signed, and sums exactly in `i32`, wrapping on overflow.

    `f32` operands give the accuracy of `f32`, from three products on the tensor
    cores. With `{tf32 = true}` there is one, and the operands are rounded to
    nearest even, with 10 bits after the point. Other types ignore `tf32`.

    The two fp8 types may be mixed. The tensor cores sum them with only about 13
    bits, so each dot's product is added to `acc` separately, in `f32`. With
    `{fast = true}`, `acc` goes through the tensor cores too, which is quicker
    and loses accuracy as K grows. Other types ignore `fast`.

    ```mlir
    %x = tile.load %a[%m, %k] : tensor<128x64xf16>
    %y = tile.load %b[%k, %n] : tensor<64x256xf16>
    %zero = arith.constant dense<0.0> : tensor<128x256xf32>
    %r = tile.dot %x, %y, %zero
        : tensor<128x64xf16>, tensor<64x256xf16>, tensor<128x256xf32>
    ```
  }];
  let arguments = (ins Tile_Tile:$lhs, Tile_Tile:$rhs, Tile_Tile:$acc,
                       DefaultValuedAttr<BoolAttr, "false">:$fast,
                       DefaultValuedAttr<BoolAttr, "false">:$tf32);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $acc attr-dict `:` type($lhs) `,` type($rhs) `,` type($acc)
  }];
}

def Tile_MatmulOp : Tile_Op<"matmul", [Replaced, AttrSizedOperandSegments]> {
  let summary = "One tile of the product of two tensors";
  let description = [{
    A whole loop of loads and dots, from zero. In each operand, `*` marks the
    axis that is summed over, which is one of the last two; the other of those
    gives the result's rows, or its columns. `step` is the depth of each dot. If
    the summed axes differ in size, the shorter is padded with zeros. Types,
    `fast` and `tf32` are as in `tile.dot`.

    ```mlir
    %ab = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<128x256xf32>
    // a @ transpose(a)
    %aa = tile.matmul %a[%m, *], %a[%n, *] step 64 : tensor<128x128xf32>
    ```
  }];
  // The offsets leave out the summed axis, which `*_axis` numbers.
  let arguments = (ins Arg<Tile_RefType, "", [MemRead]>:$lhs,
                       Variadic<Index>:$lhs_offsets,
                       Arg<Tile_RefType, "", [MemRead]>:$rhs,
                       Variadic<Index>:$rhs_offsets,
                       I64Attr:$lhs_axis, I64Attr:$rhs_axis, I64Attr:$step,
                       DefaultValuedAttr<BoolAttr, "false">:$fast,
                       DefaultValuedAttr<BoolAttr, "false">:$tf32,
                       Formula:$lhs_formula, Formula:$rhs_formula);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $lhs `` custom<SummedOffsets>($lhs_offsets, $lhs_formula, $lhs_axis) `,`
    $rhs `` custom<SummedOffsets>($rhs_offsets, $rhs_formula, $rhs_axis)
    `step` custom<Step>($step) attr-dict `:` type($result)
  }];
  let extraClassDeclaration = [{
    /// The tile that each step loads from the left (0) or right (1) tensor.
    ::mlir::RankedTensorType getLoadedType(unsigned side);
  }];
}

def Tile_ReduceOp : Tile_Op<"reduce", [
    Pure, LayoutRule<["inferResult"]>]> {
  let summary = "Combine each row or column of a tile, or a whole vector";
  let description = [{
    `by rows` gives one value for each row, and `by columns` one for each column.
    A vector gives a scalar. Integers are signed, and their sums wrap. Floats are
    combined in `f32`, in an unspecified order, and rounded once; NaN propagates.
    `absmax` is the largest magnitude, for floats.

    ```mlir
    %x = tile.load %c[%m, %n] : tensor<128x256xf32>
    %sums = tile.reduce sum %x by rows : tensor<128x256xf32> to tensor<128xf32>
    %top = tile.reduce max %sums : tensor<128xf32> to f32
    ```
  }];
  let arguments = (ins Tile_Reduction:$kind, Tile_Tile:$source,
                       OptionalAttr<Tile_Axis>:$axis);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $kind $source (`by` $axis^)? attr-dict `:` type($source) `to` type($result)
  }];
  let extraClassDeclaration = [{
    /// The axis of the source that disappears.
    unsigned getReducedAxis() { return getAxis() == Axis::Rows ? 1 : 0; }
  }];
}

def Tile_SqReduceOp : Tile_Op<"sq_reduce", [Replaced, Pure]> {
  let summary = "Sum the squares of each row of an f32 tile";
  let description = [{
    Only the first `columns` columns count; it may be any number. Padding stops
    being zero once a bias is added, so pass the columns left in the tensor.

    ```mlir
    %x = tile.load %c[%m, %n] : tensor<128x256xf32>
    %left = arith.subi %N, %n : index
    %sums = tile.sq_reduce %x, %left : tensor<128x256xf32> to tensor<128xf32>
    ```
  }];
  let arguments = (ins Tile_Tile:$source, Index:$columns);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $source `,` $columns attr-dict `:` type($source) `to` type($result)
  }];
}

def Tile_IotaOp : Tile_Op<"iota", [Pure]> {
  let summary = "A vector of consecutive integers";
  let description = [{
    Holds `i32`, `i64` or `index`, and starts from zero unless told otherwise.

    ```mlir
    %positions = tile.iota : tensor<128xi32>
    %later = tile.iota from 128 : tensor<128xi32>
    ```
  }];
  let arguments = (ins DefaultValuedAttr<I64Attr, "0">:$start);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "(`from` $start^)? attr-dict `:` type($result)";
}

def Tile_ReshapeOp : Tile_Op<"reshape", [
    Pure, LayoutRule<["inferResult", "inferSource"]>]> {
  let summary = "Give a tile's elements, in row-major order, another shape";
  let description = [{
    ```mlir
    %y = tile.load %v[%n] : tensor<128xf32>
    %column = tile.reshape %y : tensor<128xf32> to tensor<128x1xf32>
    tile.store %c[%m, %n], %column : tensor<128x1xf32>
    ```
  }];
  let arguments = (ins Tile_Tile:$source);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($result)";
}

def Tile_BroadcastOp : Tile_Op<"broadcast", [
    Pure, LayoutRule<["inferSource"]>]> {
  let summary = "Repeat a scalar or a vector across a tile";
  let description = [{
    A scalar fills the tile. A vector holds one value for each row (`by rows`)
    or for each column (`by columns`).

    ```mlir
    %all = tile.broadcast %alpha : f32 to tensor<128x256xf32>
    %y = tile.load %v[%n] : tensor<256xf32>
    %each = tile.broadcast %y by columns : tensor<256xf32> to tensor<128x256xf32>
    ```
  }];
  let arguments = (ins AnyType:$source, OptionalAttr<Tile_Axis>:$axis);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $source (`by` $axis^)? attr-dict `:` type($source) `to` type($result)
  }];
}

def Tile_TransposeOp : Tile_Op<"transpose", [
    Pure, LayoutRule<["inferResult", "inferSource"]>]> {
  let summary = "Swap a tile's rows and columns";
  let description = [{
    Costs nothing between a load and a dot, which is how to multiply by a weight
    that is stored as `[N, K]`.

    ```mlir
    %x = tile.load %a[%m, %k] : tensor<128x64xf16>
    %t = tile.transpose %x : tensor<128x64xf16> to tensor<64x128xf16>
    ```
  }];
  let arguments = (ins Tile_Tile:$source);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($result)";
}

def Tile_SliceOp : Tile_Op<"slice", [
    Pure, LayoutRule<["inferResult"]>]> {
  let summary = "Take part of a tile";
  let description = [{
    Starts at constant offsets, and takes as many elements as the result has.
    With `step`, it takes every so many, which separates interleaved pairs.

    ```mlir
    %x = tile.load %c[%m, %n] : tensor<128x256xf32>
    %right = tile.slice %x[0, 128] : tensor<128x256xf32> to tensor<128x128xf32>
    %odd = tile.slice %x[0, 1] step [1, 2]
        : tensor<128x256xf32> to tensor<128x128xf32>
    ```
  }];
  let arguments = (ins Tile_Tile:$source, DenseI64ArrayAttr:$offsets,
                       DenseI64ArrayAttr:$steps);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $source `` custom<SliceRange>($offsets, $steps) attr-dict `:` type($source) `to`
    type($result)
  }];
}

def Tile_ConvertOp : Tile_Op<"convert", [Replaced, Pure]> {
  let summary = "Round a float tile or scalar to any float type";
  let description = [{
    Rounds once, to nearest even. Unlike `arith.truncf` and `arith.extf` it takes
    any two float types, equal ones too, so it suits types that are parameters.

    ```mlir
    %x = tile.load %c[%m, %n] : tensor<128x256xf32>
    %y = tile.convert %x : tensor<128x256xf32> to tensor<128x256xbf16>
    %same = tile.convert %alpha : f32 to f32
    ```
  }];
  let arguments = (ins AnyType:$source);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($result)";
}

def Tile_ScaleOp : Tile_Op<"scale", [
    Replaced, Pure, AllTypesMatch<["tile", "result"]>]> {
  let summary = "Multiply a float tile by a scalar, or by row or column";
  let description = [{
    The factor is broadcast as by `tile.broadcast`. It may be of a narrower
    float type than the tile, and is then widened first.

    ```mlir
    %x = tile.load %c[%m, %n] : tensor<128x256xf32>
    %y = tile.scale %x by %alpha : tensor<128x256xf32>, f32
    %s = arith.constant dense<0.5> : tensor<128xbf16>
    %z = tile.scale %y by rows %s : tensor<128x256xf32>, tensor<128xbf16>
    ```
  }];
  let arguments = (ins Tile_Tile:$tile, AnyType:$factor,
                       OptionalAttr<Tile_Axis>:$axis);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $tile `by` `` custom<OptionalAxis>($axis) $factor attr-dict `:` type($tile) `,`
    type($factor)
  }];
}

def Tile_RowVecOp : Tile_Op<"rowvec", [
    Replaced, Pure, AllTypesMatch<["tile", "result"]>]> {
  let summary = "Add or multiply each row of a float tile by one vector";
  let description = [{
    The vector has one value for each column, like a bias or a norm's weight. It
    may be of a narrower float type than the tile, and is then widened first.

    ```mlir
    %x = tile.load %c[%m, %n] : tensor<128x256xf32>
    %bias = tile.load %v[%n] : tensor<256xf32>
    %y = tile.rowvec add %x, %bias : tensor<128x256xf32>, tensor<256xf32>
    ```
  }];
  let arguments = (ins Tile_Combine:$combine, Tile_Tile:$tile, Tile_Tile:$vector);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $combine $tile `,` $vector attr-dict `:` type($tile) `,` type($vector)
  }];
}

def Tile_QuantizeOp : Tile_Op<"quantize", [Replaced, Pure]> {
  let summary = "Round a float tile to i8, given its largest magnitudes";
  let description = [{
    Gives `127 * (x / absmax)`, each step rounded to `f32`, then rounded to the
    nearest even integer and clamped to `i8`. A quotient that is infinite or NaN
    gives 0, so an `absmax` of zero, infinity or NaN gives zeros. `absmax` is
    broadcast as by `tile.broadcast`. It is fastest where both are `f16`, or
    both `bf16`.

    ```mlir
    %x = tile.load %a[%m, %k] : tensor<128x64xf16>
    %top = tile.reduce absmax %x by rows : tensor<128x64xf16> to tensor<128xf16>
    %q = tile.quantize %x by rows %top
        : tensor<128x64xf16>, tensor<128xf16> to tensor<128x64xi8>
    ```
  }];
  let arguments = (ins Tile_Tile:$tile, AnyType:$absmax,
                       OptionalAttr<Tile_Axis>:$axis);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $tile `by` `` custom<OptionalAxis>($axis) $absmax attr-dict `:` type($tile) `,`
    type($absmax) `to` type($result)
  }];
}

#endif // TILEWRIGHT_TILE_OPS_TD
