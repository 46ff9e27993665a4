//===- CtaDialect.td - The cta dialect and its types -------*- tablegen -*-===//

#ifndef TILEWRIGHT_CTA_DIALECT_TD
#define TILEWRIGHT_CTA_DIALECT_TD

include "Cta/CtaEnums.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Cta_Dialect : Dialect {
  let name = "cta";
  let cppNamespace = "::tilewright::cta";
  let summary = "The program of one thread block";
  let description = [{
    What the passes turn a `tile.kernel`'s body into: roles for the block's
    warps, rings of shared buffers between them, and asynchronous copies and
    MMAs. Tiles carry a layout. A `tile.load` or `tile.store` that remains goes
    straight between registers and global memory.
  }];
  let dependentDialects = ["::tilewright::tile::TileDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
}

def Cta_LayoutAttr : AttrDef<Cta_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "which thread and register holds each element";
  let description = [{
    The digits of each axis, least significant first, as Layout.h explains:
    `#cta.layout<[lane 8*4, reg 2, warp 4*1], [reg 2, lane 4*1, reg 8]>`.
  }];
  let parameters = (ins AttrParameter<"::tilewright::Layout", "",
                                      "const ::tilewright::Layout &">:$value);
  let hasCustomAssemblyFormat = 1;
  let genMnemonicAlias = 1;
}

def Cta_ScheduleAttr : AttrDef<Cta_Dialect, "Schedule"> {
  let mnemonic = "schedule";
  let summary = "a kernel's schedule, as far as it has been decided";
  let description = [{
    The settings are those of `tile.grid`: `#cta.schedule<{warpgroups = 2}>`.
  }];
  let parameters = (ins "::mlir::DictionaryAttr":$settings);
  let assemblyFormat = "`<` $settings `>`";
  let genVerifyDecl = 1;
}

def Cta_RouteAttr : AttrDef<Cta_Dialect, "Route"> {
  let mnemonic = "route";
  let summary = "the way of a load or a gather that goes through shared memory";
  let description = [{
    `contiguous` is the buffer's, and the rest is the fill's:
    `#cta.route<tma, contiguous = 1, multicast = [0]>`.
  }];
  let parameters = (ins EnumParameter<Cta_Path>:$path, "unsigned":$contiguous,
                        OptionalArrayRefParameter<"int64_t">:$multicast);
  let assemblyFormat = [{
    `<` $path `,` `contiguous` `=` $contiguous
    (`,` `multicast` `=` ` ` `[` $multicast^ `]`)? `>`
  }];
}

def Cta_SmemType : TypeDef<Cta_Dialect, "Smem"> {
  let mnemonic = "smem";
  let summary = "tile in shared memory";
  let description = [{
    Lines run along the `contiguous` axis. They are cut into panels of `swizzle`
    bytes, and each panel holds its part of every line, rounded up to 8 lines.
    Within a panel, 16-byte units are permuted as TMA and wgmma expect; 16 means
    no permutation. A vector is stored plainly.
  }];
  let parameters = (ins "::mlir::RankedTensorType":$tile, "unsigned":$contiguous,
                        "unsigned":$swizzle);
  let assemblyFormat = "`<` $tile `,` struct($contiguous, $swizzle) `>`";
  let genVerifyDecl = 1;
  let builders = [
    // Takes the widest swizzle that divides a line.
    TypeBuilderWithInferredContext<(ins "::llvm::ArrayRef<int64_t>":$shape,
        "::mlir::Type":$element, "unsigned":$contiguous)>];
  let extraClassDeclaration = [{
    ::llvm::ArrayRef<int64_t> getShape() const { return getTile().getShape(); }
    bool isVector() const { return getShape().size() == 1; }
    int64_t getElementBytes() const;
    int64_t getLineLength() const { return getShape()[getContiguous()]; }
    int64_t getLineCount() const {
      return isVector() ? 1 : getShape()[1 - getContiguous()];
    }
    int64_t getPanelBytes() const;
    /// The space that the buffer takes, padding included.
    int64_t getBytes() const;
    int64_t getAlignment() const;
    SmemType transpose() const;
  }];
}

def Cta_PendingType : TypeDef<Cta_Dialect, "Pending"> {
  let mnemonic = "pending";
  let summary = "tile that the tensor cores may still be writing";
  let description = [{
    It has at most one use, in its own block: as the sum of another MMA, as a
    value that a loop carries, or in the `cta.mma_wait` that gives the tile.
  }];
  let parameters = (ins "::mlir::RankedTensorType":$tile);
  let assemblyFormat = "`<` $tile `>`";
  let genVerifyDecl = 1;
  let builders = [
    TypeBuilderWithInferredContext<(ins "::mlir::Type":$tile), [{
      return $_get(tile.getContext(), ::llvm::cast<::mlir::RankedTensorType>(tile));
    }]>];
}

class Cta_Handle<string name, string keyword, string text>
    : TypeDef<Cta_Dialect, name> {
  let mnemonic = keyword;
  let summary = text;
}

def Cta_RingType : Cta_Handle<"Ring", "ring", "queue of slots in shared memory">;
def Cta_SlotType : Cta_Handle<"Slot", "slot", "one slot of a ring">;
def Cta_StagingType
    : Cta_Handle<"Staging", "staging", "buffers that TMA stores leave from">;

#endif // TILEWRIGHT_CTA_DIALECT_TD
