//===- LowerToNvvm.cpp - Write each kernel as one thread's code -----------===//
// Expects: kernels are split into roles, and shared memory is allocated.
// Ensures: each kernel is replaced by a gpu.module with one function of LLVM,
// NVVM and scf ops, and with what a launch needs to know about it.
//===----------------------------------------------------------------------===//

#include "Emitter.h"
#include "tilewright/Analysis/Finished.h"
#include "tilewright/Lowering/Interface.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace tilewright {
#define GEN_PASS_DEF_LOWERTONVVMPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

namespace {
struct LowerToNvvmPass
    : tilewright::impl::LowerToNvvmPassBase<LowerToNvvmPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<gpu::GPUDialect, LLVM::LLVMDialect, NVVM::NVVMDialect>();
  }
  void runOnOperation() override;
};
} // namespace

static void emitKernel(Emitter &e) {
  auto rings = llvm::to_vector(e.kernel.getBody()->getOps<cta::RingOp>());
  bool multicasts =
      llvm::any_of(rings, [](cta::RingOp ring) { return ring.getMulticast(); });
  OpBuilder::InsertPoint prefetches;
  e.when((e.warpInBlock | e.lane).equals(0), [&] {
    for (cta::RingOp ring : rings)
      initializeRing(e, ring);
    if (!rings.empty() && e.target.hasTma)
      NVVM::FenceMbarrierInitOp::create(e);
    prefetches = e.saveInsertionPoint();
  });
  if (!rings.empty())
    NVVM::Barrier0Op::create(e);
  if (multicasts) {
    NVVM::ClusterArriveRelaxedOp::create(e, UnitAttr());
    NVVM::ClusterWaitOp::create(e, UnitAttr());
  }
  if (e.target.hasHopperExtras)
    prefetchFirstLoads(e);
  // All of the above overlaps the end of the previous kernel on the stream.
  using Action = NVVM::GridDepActionKind;
  if (e.target.hasHopperExtras)
    for (Action action : {Action::wait, Action::launch_dependents})
      NVVM::GriddepcontrolOp::create(e, action);

  emitBlock(e, *e.kernel.getBody());
  // No block may exit while another can still signal it. Roles drain their own
  // rings, but only one block fills a queue of tiles. A relaxed arrival could
  // overtake a signal that is on its way.
  if (multicasts && contains<cta::DispatchOp>(e.kernel)) {
    NVVM::ClusterArriveOp::create(e, UnitAttr());
    NVVM::ClusterWaitOp::create(e, UnitAttr());
  }
  LLVM::ReturnOp::create(e, ValueRange());

  e.restoreInsertionPoint(prefetches);
  for (Value map : e.signature.getTensorMaps())
    e.update("prefetch.tensormap [$0];", {}, map);
}

static void lowerKernel(tile::KernelOp kernel) {
  ImplicitLocOpBuilder builder(kernel.getLoc(), kernel);
  auto module = gpu::GPUModuleOp::create(builder, kernel.getSymName());
  builder.setInsertionPointToStart(module.getBody());
  auto sharedMemory = LLVM::GlobalOp::create(
      builder, LLVM::LLVMArrayType::get(builder.getI8Type(), 0),
      /*isConstant=*/false, LLVM::Linkage::External, "_shared", Attribute(),
      /*alignment=*/1024, unsigned(NVVM::NVVMMemorySpace::Shared));
  // The prefix keeps a kernel's name apart from PTX's reserved words.
  std::string entry = ("tw_" + kernel.getSymName()).str();
  auto function = LLVM::LLVMFuncOp::create(
      builder, entry,
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(), {}));

  Emitter e(kernel, function.addEntryBlock(builder), sharedMemory);
  auto threads = int32_t(cta::countThreads(kernel));
  e.team.registers = e.target.getRegistersAtLaunch(
      threads * std::max<int64_t>(e.schedule.occupancy, 1));
  emitKernel(e);

  using NVVM::NVVMDialect;
  auto cluster = int32_t(e.schedule.getClusterSize());
  function->setAttr(NVVMDialect::getKernelFuncAttrName(), e.getUnitAttr());
  function->setAttr(NVVMDialect::getMaxntidAttrName(),
                    e.getDenseI32ArrayAttr(threads));
  // Without this, ptxas ignores changes of registers, and makes its own trade
  // of registers for blocks.
  if (int64_t blocks =
          std::max<int64_t>(e.schedule.occupancy,
                            cta::getConsumers(kernel).getRegisters() ? 1 : 0))
    function->setAttr(NVVMDialect::getMinctasmAttrName(),
                      e.getI32IntegerAttr(int32_t(blocks)));
  if (cluster > 1)
    function->setAttr(NVVMDialect::getClusterDimAttrName(),
                      e.getDenseI32ArrayAttr({cluster, 1, 1}));

  NamedAttrList launch = e.signature.finish(function);
  launch.set("entry", e.getStringAttr(entry));
  launch.set("threads", e.getI64IntegerAttr(threads));
  launch.set("shared_bytes", kernel->getAttr(cta::attr::sharedBytes));
  launch.set("cluster", e.getI64IntegerAttr(cluster));
  launch.set("early_launch", e.getBoolAttr(e.target.hasHopperExtras));
  launch.set("persistent", e.getBoolAttr(e.schedule.persistent.value_or(true)));
  module->setAttr(launchAttrName, launch.getDictionary(e.getContext()));
  kernel.erase();
}

void LowerToNvvmPass::runOnOperation() {
  for (auto kernel :
       llvm::make_early_inc_range(getOperation().getOps<tile::KernelOp>())) {
    if (failed(checkFinished(kernel)))
      return signalPassFailure();
    lowerKernel(kernel);
  }
}
