//===- Pipeline.cpp - The order of the passes -----------------------------===//

#include "tilewright/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"

void tilewright::addTileToCtaPasses(mlir::OpPassManager &passes) {
  passes.addPass(createInlinePass());
  mlir::OpPassManager &kernel = passes.nest<tile::KernelOp>();
  kernel.addPass(createExpandPass());
  kernel.addPass(createPlanPass());
  kernel.addPass(createSplitLoopsPass());
  kernel.addPass(createReverseLoopsPass());
  kernel.addPass(createAssignLayoutsPass());
  // Whether a rotation fits the registers depends on the layouts.
  kernel.addPass(createRotateLoopsPass());
  kernel.addPass(createFetchScalesPass());
  // Chunks come before paths, since each chunk's load is an access of its own.
  kernel.addPass(createChunkEpiloguePass());
  kernel.addPass(createShareEpiloguePass());
  kernel.addPass(createRouteLoadsPass());
  kernel.addPass(createRouteStoresPass());
  // These three leave a program that one role could run from top to bottom.
  kernel.addPass(createBufferLoadsPass());
  kernel.addPass(createIssueMmaPass());
  kernel.addPass(createKeepSlotsPass());
  // The loop is made once, and then copied into each role.
  kernel.addPass(createScheduleGridPass());
  kernel.addPass(createSpecializeWarpsPass());
  kernel.addPass(createAllocateSmemPass());
}
