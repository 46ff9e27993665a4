//===- CtaOps.td - Operations of the cta dialect -----------*- tablegen -*-===//

#ifndef TILEWRIGHT_CTA_OPS_TD
#define TILEWRIGHT_CTA_OPS_TD

include "Cta/CtaDialect.td"
include "Tile/TileDialect.td"
include "Tile/TileEnums.td"
include "Tile/TileInterfaces.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Cta_Op<string mnemonic, list<Trait> traits = []>
    : Op<Cta_Dialect, mnemonic, traits>;

defvar Positive = ConfinedAttr<I64Attr, [IntPositive]>;
defvar Offset = ConfinedAttr<I64Attr, [IntNonNegative]>;
defvar Places = DefaultValuedAttr<DenseI64ArrayAttr, "{}">;
defvar InKernel = HasParent<"::tilewright::tile::KernelOp">;

//===----------------------------------------------------------------------===//
// Who runs what
//===----------------------------------------------------------------------===//

def Cta_RoleOp : Cta_Op<"role", [
    NoTerminator, SingleBlock, RecursiveMemoryEffects,
    ParentOneOf<["::tilewright::tile::KernelOp", "RoleOp"]>]> {
  let summary = "Code for some of the block's warps";
  let description = [{
    Roles run side by side, and end the block that they are in. A role may split
    its warps among further roles. `registers` changes each thread's share of
    the register file. With `elected`, one thread runs the body. With `teams`,
    the warps form that many equal teams, which take tiles in turn; layouts and
    barriers then span one team.
  }];
  let arguments = (ins Offset:$first, Positive:$warps,
                       OptionalAttr<Positive>:$registers,
                       DefaultValuedAttr<Positive, "1">:$teams,
                       UnitAttr:$elected);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$warps `warps` `from` $first attr-dict-with-keyword $region";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    int64_t getTeamWarps() { return int64_t(getWarps() / getTeams()); }
    /// Whether it holds no other role.
    bool isInnermost();
  }];
}

def Cta_TileLoopOp : Cta_Op<"tile_loop", [
    NoTerminator, SingleBlock, RecursiveMemoryEffects]> {
  let summary = "Loop over this cluster's share of the work";
  let description = [{
    Each number below `count` goes to one cluster. All its blocks and roles get
    the same numbers in the same order, and a role's teams take them in turn.
    Clusters take numbers at a fixed stride, or else from a `queue`.
  }];
  let arguments = (ins Index:$count, Optional<Cta_RingType>:$queue);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$count (`from` $queue^)? attr-dict-with-keyword $region";
  let hasVerifier = 1;
}

def Cta_DispatchOp : Cta_Op<"dispatch", [HasParent<"RoleOp">]> {
  let summary = "Feed a cluster's tile loops from a counter";
  let description = [{
    The cluster's first block takes numbers from a counter in the workspace, and
    puts each in every block's `queue`, up to the first that is not below
    `count`. The counter is zero again at the end of the kernel.
  }];
  let arguments = (ins Index:$count, Cta_RingType:$queue);
  let assemblyFormat = "$count `to` $queue attr-dict";
}

def Cta_RankOp : Cta_Op<"rank", [Pure]> {
  let summary = "This block's number within its cluster";
  let description = [{ The last grid axis varies fastest. }];
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

def Cta_ClustersOp : Cta_Op<"clusters", [Pure]> {
  let summary = "How many clusters the launch has";
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

def Cta_SharersOp : Cta_Op<"sharers", [Replaced, Pure]> {
  let summary = "How many blocks share this grid point: `split`, or 1";
  let description = [{ It lasts until the grid becomes a loop over tiles. }];
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

def Cta_WarpReduceOp : Cta_Op<"warp_reduce", [Pure]> {
  let summary = "The part of a reduction that needs no other warp";
  let description = [{
    The result's first axis has an entry for each warp along the source's `axis`,
    or for each thread if its layout has lanes there. The source's other axis, if
    it has one, comes second.
  }];
  let arguments = (ins Tile_Reduction:$kind, Tile_Tile:$source, Offset:$axis);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $kind $source `along` $axis attr-dict `:` type($source) `to` type($result)
  }];
  let hasVerifier = 1;
}

def Cta_BarrierOp : Cta_Op<"barrier"> {
  let summary = "Wait for all threads of the team";
  let description = [{ Orders their ordinary accesses to all memory. }];
  let assemblyFormat = "attr-dict";
}

def Cta_FenceOp : Cta_Op<"fence"> {
  let summary = "Order a thread's shared accesses before asynchronous ones";
  let description = [{
    TMA and wgmma reach shared memory by another route than loads and stores.
    Each thread fences before it hands them a buffer that it wrote or read.
  }];
  let assemblyFormat = "attr-dict";
}

//===----------------------------------------------------------------------===//
// Shared memory
//===----------------------------------------------------------------------===//

def Cta_AllocOp : Cta_Op<"alloc", [InKernel]> {
  let summary = "A buffer for each team";
  let description = [{
    Allocation sets the first team's `offset`, and the `stride` to the next's.
  }];
  let arguments = (ins OptionalAttr<Offset>:$offset, OptionalAttr<Offset>:$stride);
  let results = (outs Res<Cta_SmemType, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
  let extraClassDeclaration = [{
    int64_t getTeamStride() { return getStride().value_or(getType().getBytes()); }
  }];
}

def Cta_TransposeOp : Cta_Op<"transpose", [
    Pure, TypesMatchWith<"the result is the transpose", "buffer", "result",
                         "::llvm::cast<SmemType>($_self).transpose()">]> {
  let summary = "View a buffer with its axes swapped";
  let arguments = (ins Cta_SmemType:$buffer);
  let results = (outs Cta_SmemType:$result);
  let assemblyFormat = "$buffer attr-dict `:` qualified(type($buffer))";
}

def Cta_ReadOp : Cta_Op<"read"> {
  let summary = "Load a buffer into registers";
  let description = [{
    With `offsets` and `steps` it takes a part, as `tile.slice` does.
  }];
  let arguments = (ins Arg<Cta_SmemType, "", [MemRead]>:$buffer, Places:$offsets,
                       Places:$steps);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $buffer attr-dict `:` qualified(type($buffer)) `to` type($result)
  }];
  let hasVerifier = 1;
}

def Cta_WriteOp : Cta_Op<"write"> {
  let summary = "Store registers to a buffer";
  let description = [{ With `offsets`, the tile is the part that starts there. }];
  let arguments = (ins Tile_Tile:$value, Arg<Cta_SmemType, "", [MemWrite]>:$buffer,
                       Places:$offsets);
  let assemblyFormat = [{
    $value `,` $buffer attr-dict `:` type($value) `to` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def Cta_ConvertOp : Cta_Op<"convert"> {
  let summary = "Give a tile another layout, through a buffer";
  let description = [{
    The team meets before it writes the buffer, and again before it reads it, so
    all conversions can share their memory. With `has_met` it skips the first
    meeting, and must have met since the buffer was last read. With `offsets` and `steps` the result
    is a part, as in `tile.slice`. A buffer that is a vector holds the tile's rows
    end to end, and the result may then have another shape.
  }];
  let arguments = (ins Tile_Tile:$source,
                       Arg<Cta_SmemType, "", [MemRead, MemWrite]>:$buffer,
                       Places:$offsets, Places:$steps, UnitAttr:$has_met);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $source `via` $buffer attr-dict `:` type($source) `via` qualified(type($buffer))
    `to` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Whether the result is the source, or a part, and not a reshape of it.
    bool keepsAxes() {
      ::llvm::ArrayRef<int64_t> shape = getSource().getType().getShape();
      return getBuffer().getType().getShape() == shape &&
             (!getOffsets().empty() || getType().getShape() == shape);
    }
  }];
}

//===----------------------------------------------------------------------===//
// Rings
//===----------------------------------------------------------------------===//

def Cta_RingOp : Cta_Op<"ring", [InKernel]> {
  let summary = "A queue of slots from a producer to consumers";
  let description = [{
    The producer acquires, fills and commits slots in order; consumers wait for
    and release them in the same order. Each side's position is implicit.

    `operands` marks a ring that feeds a loop of dots, whose depth is the
    schedule's `stages`. Consumers hold up to `held` slots at once. A slot of a
    `multicast` ring is free once every block of the cluster has released it.
    Allocation sets `depth`, and the offsets of the slots and of their barriers.
  }];
  let arguments = (ins Positive:$slot_bytes, UnitAttr:$operands,
                       UnitAttr:$multicast, DefaultValuedAttr<Positive, "1">:$held,
                       OptionalAttr<Positive>:$depth, OptionalAttr<Offset>:$offset,
                       OptionalAttr<Offset>:$barriers);
  let results = (outs Res<Cta_RingType, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict";
  let extraClassDeclaration = [{
    int64_t getSlotAlignment();
    /// Each slot has a full and an empty barrier. After those, each of two
    /// teams has a barrier for its turn and a word for the ring's position.
    static constexpr int64_t barrierBytes = 8;
    static int64_t getBarrierBytes(int64_t depth) {
      return (2 * depth + 4) * barrierBytes;
    }
  }];
}

class Cta_RingUser<string mnemonic> : Cta_Op<mnemonic> {
  let arguments = (ins Cta_RingType:$ring);
  let assemblyFormat = "$ring attr-dict";
}

def Cta_AcquireOp : Cta_RingUser<"acquire"> {
  let summary = "Wait for the next slot to be free";
  let results = (outs Cta_SlotType:$slot);
}

def Cta_CommitOp : Cta_Op<"commit"> {
  let summary = "Hand a slot to the consumers";
  let description = [{
    They get it once the role's asynchronous copies have finished, and `bytes`
    have arrived by TMA, from any block.
  }];
  let arguments = (ins Cta_SlotType:$slot, Offset:$bytes);
  let assemblyFormat = "$slot `bytes` $bytes attr-dict";
  let hasVerifier = 1;
}

def Cta_WaitOp : Cta_RingUser<"wait"> {
  let summary = "Wait for the next slot to be full";
  let results = (outs Cta_SlotType:$slot);
}

def Cta_ReleaseOp : Cta_RingUser<"release"> {
  let summary = "Give back the oldest slot that is held";
}

def Cta_RewindOp : Cta_Op<"rewind"> {
  let summary = "Have the next waits give the last `count` slots again";
  let description = [{ Those slots must still be held. }];
  let arguments = (ins Cta_RingType:$ring, Index:$count);
  let assemblyFormat = "$ring `by` $count attr-dict";
}

def Cta_DepthOp : Cta_Op<"depth", [Pure]> {
  let summary = "How many slots a ring has";
  let arguments = (ins Cta_RingType:$ring);
  let results = (outs Index:$result);
  let assemblyFormat = "$ring attr-dict";
}

def Cta_TakeTurnOp : Cta_RingUser<"take_turn"> {
  let summary = "Wait until the other team has passed the ring on";
  let description = [{
    Two teams share a ring's slots by turns, and the first team starts. The
    position travels with the turn, so tiles may differ in their trip counts.
  }];
}

def Cta_PassTurnOp : Cta_RingUser<"pass_turn"> {
  let summary = "Let the other team wait for the ring's next slots";
}

def Cta_CombineOp : Cta_Op<"combine", [AttrSizedOperandSegments,
    RangedTypesMatchWith<"each result has its input's type", "inputs", "results", "$_self">]> {
  let summary = "Combine tiles with those of the cluster's other blocks";
  let description = [{
    Every block gets the same result, combined in the order of their ranks. With
    `owners`, each result is complete only in the block of that rank, and the
    order starts from there. Where `condition` is false, as it must then be in all
    blocks, the results are the inputs.

    The tiles pass through `ring`, which serves nothing else and has one slot. If
    that is too small for them, they pass in parts. With `orders_global`, which is
    slow, all blocks' accesses to global memory before this op precede all after it.
  }];
  let arguments = (ins Tile_Reduction:$kind, Variadic<Tile_Tile>:$inputs, Cta_RingType:$ring,
                       Optional<I1>:$condition, OptionalAttr<DenseI64ArrayAttr>:$owners,
                       UnitAttr:$orders_global);
  let results = (outs Variadic<Tile_Tile>:$results);
  let assemblyFormat = [{
    $kind $inputs `via` $ring (`if` $condition^)? (`for` $owners^)? attr-dict `:` type($inputs)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// A slot that takes parts has 16 bytes for each thread of the largest team.
    /// With several tiles, it has 8 for each thread and owner.
    static constexpr int64_t leastPartBytes = 8 << 10, mostOwners = 4,
                             leastSharedBytes = mostOwners * leastPartBytes / 2;
    /// One more than the highest rank that owns a result.
    int64_t countOwners() {
      return getOwners() ? *::llvm::max_element(*getOwners()) + 1 : 1;
    }
    /// Whether it takes one tile, for the first block or for all.
    bool isWhole() { return getInputs().size() == 1 && countOwners() == 1; }
    /// A slot has a region for each owner, but needs none for its own block.
    int64_t countRegions(int64_t blocks) {
      return std::clamp<int64_t>(blocks - 1, 1, countOwners());
    }
    /// How a tile lies in the ring's slot.
    static SmemType getBufferType(::mlir::RankedTensorType tile) {
      return SmemType::get(tile.getShape(), tile.getElementType(),
                           tile.getRank() - 1);
    }
  }];
}

def Cta_BufferOp : Cta_Op<"buffer", [Pure]> {
  let summary = "A buffer at a byte offset in a slot";
  let description = [{ TMA rounds `f32` to TF32 as it fills one that is `rounded`. }];
  let arguments = (ins Cta_SlotType:$slot, Offset:$offset, UnitAttr:$rounded);
  let results = (outs Cta_SmemType:$result);
  let assemblyFormat = "$slot `[` $offset `]` attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Copies
//===----------------------------------------------------------------------===//

def Cta_FillOp : Cta_Op<"fill"> {
  let summary = "Copy a tile of a tensor into a buffer, padded with zeros";
  let description = [{
    `tma` and `async` only start the copy. They need an aligned tensor, and a
    buffer of an acquired slot. With `tma`, blocks that differ only along the grid
    axes in `multicast` each fetch a share of the tile for all. `async` stands for
    it on a target with no TMA, and takes all the role's threads. So does
    `threads`, which allows any strides and alignment.
  }];
  let arguments = (ins Cta_Path:$path, Arg<Tile_RefType, "", [MemRead]>:$tensor,
                       Variadic<Index>:$offsets,
                       Arg<Cta_SmemType, "", [MemWrite]>:$buffer,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$multicast);
  let assemblyFormat = [{
    $path $tensor `[` $offsets `]` `,` $buffer attr-dict `:` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def Cta_FetchOp : Cta_Op<"fetch"> {
  let summary = "Start a gather into a buffer, with `cp.async`";
  let description = [{
    `rows` is the result of a `tile.gather` with a route, and has no other use. It
    never reaches registers: each thread copies its own runs of 16 bytes. The
    buffer is one of an acquired slot.
  }];
  let arguments = (ins Tile_Tile:$rows, Arg<Cta_SmemType, "", [MemWrite]>:$buffer);
  let assemblyFormat = [{
    $rows `,` $buffer attr-dict `:` type($rows) `to` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def Cta_StagingOp : Cta_Op<"staging", [InKernel]> {
  let summary = "Buffers for each warp's TMA stores";
  let description = [{
    Each warp has `depth` slots, which it uses in rotation. Allocation sets
    `depth` and `offset`.
  }];
  let arguments = (ins Positive:$slot_bytes, OptionalAttr<Positive>:$depth,
                       OptionalAttr<Offset>:$offset);
  let results = (outs Res<Cta_StagingType, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict";
}

def Cta_TmaStoreOp : Cta_Op<"tma_store"> {
  let summary = "Store a tile through shared memory";
  let description = [{
    Each warp stores its own part, one `piece` at a time, so that no warp waits
    for another. The data reaches the tensor by the end of the kernel. With `adds`,
    each element is added to the tensor's atomically, and has to be a float of 16
    or 32 bits.
  }];
  let arguments = (ins Arg<Tile_RefType, "", [MemWrite]>:$tensor,
                       Variadic<Index>:$offsets, Tile_Tile:$value,
                       Cta_StagingType:$staging, TypeAttrOf<Cta_SmemType>:$piece,
                       UnitAttr:$adds);
  let assemblyFormat = [{
    $tensor `[` $offsets `]` `,` $value `via` $staging attr-dict `:` type($value)
    `in` $piece
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Whether it runs on each trip of a loop of MMAs.
    bool streams();
  }];
}

//===----------------------------------------------------------------------===//
// Matrix multiplication
//===----------------------------------------------------------------------===//

defvar Factor = AnyTypeOf<[Cta_SmemType, Tile_Tile]>;
defvar Sum = AnyTypeOf<[Tile_Tile, Cta_PendingType]>;

def Cta_MmaOp : Cta_Op<"mma"> {
  let summary = "Start `acc + lhs @ rhs` on the tensor cores";
  let description = [{
    Without `acc` the sum starts from zero. MMAs end in the order in which they
    start, and the operands must not change until then. The result's layout says
    how the warpgroups divide it, and whether the tensor cores take the operands
    swapped. Their left one may be in registers, if it has 16 bits and the layout
    of an accumulator.

    Of a buffer, it takes the block that starts at a `corner`, and that has the
    result's rows or columns, and `depth` elements along K. A corner lies at the
    start of a panel, and on a multiple of 8 lines.

    The tensor cores ignore the low 13 bits of `f32`. With `round`, threads round
    the operands first. With `split`, they also multiply what would be ignored.
    Either takes `mma.sync`, on every target.
  }];
  let arguments = (ins Factor:$lhs, Factor:$rhs, Optional<Sum>:$acc,
                       Places:$lhs_corner, Places:$rhs_corner,
                       OptionalAttr<Positive>:$depth,
                       DefaultValuedAttr<Cta_Precision, "Precision::AsIs">:$precision);
  let results = (outs Cta_PendingType:$result);
  let assemblyFormat = [{
    ($precision^)? $lhs `,` $rhs (`,` $acc^ `:` type($acc))? attr-dict `from`
    qualified(type($lhs)) `,` qualified(type($rhs)) `to` qualified(type($result))
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::RankedTensorType getTile() { return getType().getTile(); }
    Division getDivision();
    /// The operand that is in registers, or null.
    ::mlir::Value getHeld();
    ::mlir::Type getOperandElement();
    /// Where the block of an operand starts, and its size along K.
    Position getCorner(unsigned side);
    int64_t getBlockDepth();
    /// How far past the end of a buffer it may read, for its padding.
    int64_t getOverreach();
  }];
}

def Cta_MmaWaitOp : Cta_Op<"mma_wait", [
    RangedTypesMatchWith<"each result is its input's tile", "results", "inputs",
        "::llvm::map_range($_self, [](::mlir::Type t) -> ::mlir::Type {"
        "  return ::llvm::isa<::mlir::RankedTensorType>(t) ? PendingType::get(t) : t;"
        "})">]> {
  let summary = "Wait until at most `pending` MMAs are still running";
  let description = [{
    Each input has to come from an MMA that has then ended. No verifier can count
    that through loops; the checker does.
  }];
  let arguments = (ins Offset:$pending, Variadic<Cta_PendingType>:$inputs);
  let results = (outs Variadic<Tile_Tile>:$results);
  let assemblyFormat = "`pending` $pending (`,` $inputs^ `:` type($results))? attr-dict";
}

def Cta_PinOp : Cta_Op<"pin"> {
  let summary = "Put a tile in registers of its own";
  let description = [{
    An accumulator's first value has to be opaque: ptxas serialises a loop of
    MMAs if it sees a constant reach the end along the path with no iterations.
    The result is pending for a loop that carries it so.
  }];
  let arguments = (ins Tile_Tile:$input);
  let results = (outs Sum:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `to` type($result)";
  let hasVerifier = 1;
}

def Cta_TakeCoresOp : Cta_Op<"take_cores"> {
  let summary = "Wait for this warpgroup's turn to start MMAs";
  let description = [{
    The warpgroups of a team go round, starting with the first, so that one
    computes while another's MMAs run. A `cta.pass_cores` follows in the same
    block, and nothing in between may wait for another warpgroup, or be waited for.
  }];
  let assemblyFormat = "attr-dict";
  let hasVerifier = 1;
}

def Cta_PassCoresOp : Cta_Op<"pass_cores"> {
  let summary = "Let the team's next warpgroup start its MMAs";
  let assemblyFormat = "attr-dict";
  let hasVerifier = 1;
}

#endif // TILEWRIGHT_CTA_OPS_TD
