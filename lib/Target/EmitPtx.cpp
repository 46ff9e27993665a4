//===- EmitPtx.cpp - From NVVM to PTX, through LLVM -----------------------===//

#include "PtxasFaults.h"
#include "tilewright/Target/Ptx.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;
using namespace tilewright;

/// Each loop or branch splits its block, and moves all that follows it. So the
/// last goes first, or the time would be quadratic.
static void flattenControlFlow(Operation *module) {
  RewritePatternSet list(module->getContext());
  populateSCFToControlFlowConversionPatterns(list);
  FrozenRewritePatternSet patterns(std::move(list));
  PatternApplicator applicator(patterns);
  applicator.applyDefaultCostModel();
  SmallVector<Operation *> ops;
  module->walk<WalkOrder::PreOrder, ReverseIterator>([&](Operation *op) {
    if (isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op))
      ops.push_back(op);
  });
  PatternRewriter rewriter(module->getContext());
  for (Operation *op : ops)
    (void)applicator.matchAndRewrite(op, rewriter);
}

/// Leaves only what translates to LLVM IR.
static LogicalResult convertToLlvm(Operation *module) {
  MLIRContext *context = module->getContext();
  context->loadDialect<cf::ControlFlowDialect>();
  flattenControlFlow(module);
  LLVMTypeConverter converter(context);
  RewritePatternSet patterns(context);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  populateNVVMToLLVMConversionPatterns(patterns);

  ConversionTarget legal(*context);
  legal.addLegalOp(module->getName());
  legal.addLegalDialect<LLVM::LLVMDialect>();
  // Some NVVM ops have no intrinsic, and become inline PTX.
  legal.addDynamicallyLegalDialect<NVVM::NVVMDialect>([](Operation *op) {
    auto builder = dyn_cast<NVVM::BasicPtxBuilderInterface>(op);
    return !builder || builder.hasIntrinsic();
  });
  return applyFullConversion(module, legal, std::move(patterns));
}

static std::unique_ptr<llvm::TargetMachine> createMachine(const Target &target,
                                                          int version) {
  llvm::Triple triple("nvptx64-nvidia-cuda");
  static const llvm::Target *nvptx = [&] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    // 32-bit pointers to shared memory can only be had through this option.
    llvm::cl::getRegisteredOptions()["nvptx-short-ptr"]->addOccurrence(0, "",
                                                                       "true");
    std::string error;
    return llvm::TargetRegistry::lookupTarget(triple, error);
  }();
  return std::unique_ptr<llvm::TargetMachine>(nvptx->createTargetMachine(
      triple, target.name, "+ptx" + std::to_string(version),
      llvm::TargetOptions(), {}));
}

/// Side effects keep IR's passes from moving a load across inline PTX, but the
/// back end would still sink one past a barrier.
static void clobberMemory(llvm::CallInst &call, const llvm::InlineAsm &lines) {
  StringRef constraints = lines.getConstraintString();
  call.setCalledOperand(llvm::InlineAsm::get(
      lines.getFunctionType(), lines.getAsmString(),
      (constraints + (constraints.empty() ? "" : ",") + "~{memory}").str(),
      /*hasSideEffects=*/true));
}

/// MLIR cannot say how inline PTX may move. With side effects, it holds
/// barriers and other instructions that a warp must run as one, which LLVM
/// would copy into the arms of a branch. Without, it is arithmetic like any
/// other.
static void describeInlinePtx(llvm::Module &module) {
  for (llvm::Function &function : module) {
    if (!function.isDeclaration())
      function.setConvergent();
    for (llvm::Instruction &instruction : llvm::instructions(function)) {
      auto *call = dyn_cast<llvm::CallInst>(&instruction);
      if (!call || !call->isInlineAsm())
        continue;
      if (auto *lines = cast<llvm::InlineAsm>(call->getCalledOperand());
          lines->hasSideEffects()) {
        call->setConvergent();
        if (!lines->getAsmString().empty())
          clobberMemory(*call, *lines);
        continue;
      }
      call->setDoesNotAccessMemory();
      call->setDoesNotThrow();
      call->addFnAttr(llvm::Attribute::WillReturn);
    }
  }
}

/// Lowering has already unrolled and vectorised, and ptxas optimises again, so
/// a few clean-ups do as well as -O3 in a fraction of its time.
static void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(
      passes, "function(sroa,nvvm-intr-range,early-cse,"
              "instcombine<no-verify-fixpoint>,simplifycfg,"
              "loop-mssa(loop-rotate,licm),early-cse,"
              "instcombine<no-verify-fixpoint>,simplifycfg,adce)"));
  passes.run(module, modules);
}

static bool limitsHoisting(const llvm::Function &function) {
  return llvm::any_of(function, [](const llvm::BasicBlock &block) {
    return llvm::findOptionMDForLoopID(
        block.getTerminator()->getMetadata(llvm::LLVMContext::MD_loop),
        "llvm.licm.disable");
  });
}

namespace {
/// The back end's optional passes that a module goes without.
struct SkippedPasses : llvm::OptPassGate {
  void chooseFor(const llvm::Module &module) {
    // These take quadratic time, which shows in code that is longer than any
    // shipped kernel's.
    if (module.getInstructionCount() >= 10'000)
      names = {"slsr", "nary-reassociate", "codegenprepare", "machine-cse"};
    // This one does not read a loop's annotation.
    if (llvm::any_of(module, limitsHoisting))
      names.push_back("early-machinelicm");
  }
  bool isEnabled() const override { return true; }
  bool shouldRunPass(StringRef name, StringRef) const override {
    return !llvm::is_contained(names, name);
  }

  SmallVector<StringRef> names;
};
} // namespace

FailureOr<std::string> tilewright::emitPtx(Operation *module,
                                           const Target &target, int version) {
  registerGPUDialectTranslation(*module->getContext());
  registerLLVMDialectTranslation(*module->getContext());
  registerNVVMDialectTranslation(*module->getContext());
  if (failed(convertToLlvm(module)))
    return failure();

  std::unique_ptr<llvm::TargetMachine> machine = createMachine(target, version);
  module->setAttr(
      LLVM::LLVMDialect::getDataLayoutAttrName(),
      StringAttr::get(module->getContext(),
                      machine->createDataLayout().getStringRepresentation()));
  SkippedPasses skipped;
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(module, context);
  if (!translated)
    return failure();
  translated->setTargetTriple(machine->getTargetTriple());
  describeInlinePtx(*translated);
  optimize(*translated, *machine);
  for (llvm::Function &function : *translated)
    if (!function.isDeclaration())
      keepOperandsAlive(function);
  skipped.chooseFor(*translated);
  context.setOptPassGate(skipped);

  SmallString<0> ptx;
  llvm::raw_svector_ostream out(ptx);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, out, nullptr,
                                   llvm::CodeGenFileType::AssemblyFile))
    return module->emitError("this build of LLVM cannot write PTX");
  passes.run(*translated);
  return spellOutNegations(ptx);
}
