//===- TileDialect.td - The tile dialect and its types -----*- tablegen -*-===//

#ifndef TILEWRIGHT_TILE_DIALECT_TD
#define TILEWRIGHT_TILE_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::tilewright::tile";
  let summary = "The language that kernels are written in";
  let description = [{
    A tile is a builtin `tensor` with a static shape and one or two axes, so
    `arith`, `math` and `scf` supply arithmetic and control flow. This dialect
    adds kernels, the grid, memory accesses and matrix operations.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::func::FuncDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect"];
  // Parsing is written by hand, for sugar such as `!tile.of`.
  let extraClassDeclaration = [{
    ::mlir::Type parseType(::mlir::DialectAsmParser &) const override;
    void printType(::mlir::Type, ::mlir::DialectAsmPrinter &) const override;
    ::mlir::Attribute parseAttribute(::mlir::DialectAsmParser &,
                                     ::mlir::Type) const override;
    void printAttribute(::mlir::Attribute,
                        ::mlir::DialectAsmPrinter &) const override;

    /// On a kernel: its file had a `#tile.any_of`, of which IR keeps only the
    /// first size.
    static constexpr ::llvm::StringLiteral hadChoicesAttrName = "tile.had_choices";
    /// Whether one has been parsed in the file that `place` is in.
    bool hasParsedChoices(::mlir::Location place) const;

  private:
    mutable ::std::mutex choicesLock;
    mutable ::llvm::DenseSet<::mlir::Attribute> filesWithChoices;
  }];
}

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits> {
  let hasVerifier = 1;
}

def Tile_RefType : TypeDef<Tile_Dialect, "Ref"> {
  let mnemonic = "ref";
  let summary = "tensor argument, view or descriptor";
  let description = [{
    Names a tensor in global memory. The kernel's signature gives its element
    type and shape, so only a function's parameters spell this type.
  }];
}

def Tile_PtrType : TypeDef<Tile_Dialect, "Ptr"> {
  let mnemonic = "ptr";
  let summary = "block pointer";
  let description = [{
    A position in a tensor, and the type of the tile that lies there. Programs
    spell it where a loop or a branch carries one: `!tile.ptr<!A>`.
  }];
  let parameters = (ins "::mlir::RankedTensorType":$tile);
  let assemblyFormat = "`<` $tile `>`";
}

def Tile_ArgumentAttr : AttrDef<Tile_Dialect, "Argument"> {
  let mnemonic = "argument";
  let summary = "one entry of a kernel's signature";
  let description = [{
    `shape` maps the kernel's dimensions, as symbols, to the tensor's sizes. It
    has no results for a scalar. Programs write the signature instead.
  }];
  let parameters = (ins "::mlir::StringAttr":$name, "::mlir::Type":$elementType,
                        "::mlir::AffineMapAttr":$shape, "bool":$out,
                        "bool":$columnMajor);
  let assemblyFormat = "`<` struct(params) `>`";
  let extraClassDeclaration = [{
    unsigned getRank() const { return getShape().getValue().getNumResults(); }
    bool isTensor() const { return getRank() != 0; }
    /// What its tiles hold: `i8`, if it holds `ui8`.
    ::mlir::Type getTileElement() const;
    /// The axis that is contiguous in the declared order.
    int getExpectedAxis() const { return int(getRank()) - (getColumnMajor() ? 2 : 1); }
  }];
}

def Tile_FactsAttr : AttrDef<Tile_Dialect, "Facts"> {
  let mnemonic = "facts";
  let summary = "what a variant may assume of a tensor";
  let description = [{
    `contiguous` is an axis with stride 1, or -1. With `aligned`, the base and
    the other strides are multiples of 16 bytes. With `wholeRows`, so is the
    length of the contiguous axis. The compiler attaches these to a kernel.
  }];
  let parameters = (ins "int":$contiguous, "bool":$aligned, "bool":$wholeRows);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Tile_Tile : Type<
    CPred<"::tilewright::tile::isTile($_self)">,
    "tile (a tensor with a static shape and one or two axes)",
    "::mlir::RankedTensorType">;

#endif // TILEWRIGHT_TILE_DIALECT_TD
