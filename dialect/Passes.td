//===- Passes.td - The passes, in the order that they run --*- tablegen -*-===//
//
// The file of each pass says what it expects and ensures.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_PASSES_TD
#define TILEWRIGHT_PASSES_TD

include "mlir/Pass/PassBase.td"

class KernelPass<string flag, string text>
    : Pass<flag, "::tilewright::tile::KernelOp"> {
  let summary = text;
  let dependentDialects = ["::tilewright::cta::CtaDialect"];
}

// Only for code that goes through upstream's passes first.
def ProtectPass : Pass<"tile-protect", "::mlir::ModuleOp"> {
  let summary = "Hide the ops whose results upstream's passes could change";
  let dependentDialects = ["::tilewright::tile::TileDialect"];
}

def InlinePass : Pass<"tile-inline", "::mlir::ModuleOp"> {
  let summary = "Replace each call or protected op with what it stands for";
}
def ExpandPass : KernelPass<"tile-expand",
    "Reduce a kernel to the core ops, all inside one grid">;
def PlanPass : KernelPass<"tile-plan",
    "Choose the warps that work on a tile, and refuse what cannot fit">;
def SplitLoopsPass : KernelPass<"cta-split-loops",
    "Share the trips of loops among a cluster's blocks">;
def ReverseLoopsPass : KernelPass<"cta-reverse-loops",
    "Run a second pass over a tensor backwards">;
def AssignLayoutsPass : KernelPass<"cta-assign-layouts",
    "Give each tile a layout">;
def RotateLoopsPass : KernelPass<"cta-rotate-loops",
    "Put off a loop's last dot until the next trip">;
def FetchScalesPass : KernelPass<"cta-fetch-scales",
    "Load the scalar scales of a loop of dots a trip ahead">;
def ChunkEpiloguePass : KernelPass<"cta-chunk-epilogue",
    "Cut the work on an accumulator into chunks">;
def ShareEpiloguePass : KernelPass<"cta-share-epilogue",
    "Share the chunks of an epilogue among the blocks of a split">;
def RouteLoadsPass : KernelPass<"cta-route-loads",
    "Choose each load's path, and the blocks that share it">;
def RouteStoresPass : KernelPass<"cta-route-stores",
    "Choose each store's path, and order accesses that overlap">;
def BufferLoadsPass : KernelPass<"cta-buffer-loads",
    "Send loads through rings in shared memory">;
def IssueMmaPass : KernelPass<"cta-issue-mma",
    "Turn dots into asynchronous MMAs, wait for them, and release slots">;
def KeepSlotsPass : KernelPass<"cta-keep-slots",
    "Keep tiles in a ring for a later loop that loads them again">;
def ScheduleGridPass : KernelPass<"cta-schedule-grid",
    "Turn the grid into a loop over each cluster's tiles">;
def SpecializeWarpsPass : KernelPass<"cta-specialize-warps",
    "Split the block into producers and consumers">;
def AllocateSmemPass : KernelPass<"cta-allocate-smem",
    "Size the rings and place everything in shared memory">;

def LowerToNvvmPass : Pass<"cta-lower-to-nvvm", "::mlir::ModuleOp"> {
  let summary = "Write each kernel as one thread's code, in a gpu.module";
}

#endif // TILEWRIGHT_PASSES_TD
