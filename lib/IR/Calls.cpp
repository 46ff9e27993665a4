//===- Calls.cpp - Inline the functions that kernels call -----------------===//
//
// A function's tensors are known only at its calls, so the ops that name them
// are checked there, and nothing after this step sees a call.
//
//===----------------------------------------------------------------------===//

#include "tilewright/IR/Tile.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace tilewright;

/// A few functions that each call the next twice would fill any memory.
static constexpr int64_t maxInlinedOps = 1 << 17;
static constexpr size_t maxCallDepth = 64;
/// Each function's regions add to those around its call.
static constexpr unsigned maxRegionsAroundCall = 256;
/// An op with more operands and results than this counts as several.
static constexpr unsigned valuesPerOp = 16;

namespace {
class Inliner {
public:
  explicit Inliner(ModuleOp module) : symbols(module) {}
  LogicalResult inlineWithin(Operation *root);

private:
  LogicalResult inlineCall(func::CallOp call);

  SymbolTable symbols;
  SmallVector<func::FuncOp> active;
  int64_t ops = 0;
};
} // namespace

LogicalResult Inliner::inlineWithin(Operation *root) {
  SmallVector<func::CallOp> calls;
  root->walk([&](func::CallOp call) { calls.push_back(call); });
  return success(llvm::all_of(
      calls, [&](func::CallOp call) { return succeeded(inlineCall(call)); }));
}

LogicalResult Inliner::inlineCall(func::CallOp call) {
  auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
  auto error = [&] {
    return call.emitError() << "'" << call.getCallee() << "' ";
  };
  if (!callee || !callee.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(callee.front().back()))
    return error() << "must have a body of one block in this file";
  if (llvm::is_contained(active, callee))
    return error() << "calls itself, and a kernel cannot recurse";
  unsigned regions = 0;
  for (Operation *around = call; (around = around->getParentOp());)
    if (++regions > maxRegionsAroundCall)
      return error() << "cannot be inlined: nesting is limited to "
                     << maxRegionsAroundCall << " levels";
  callee.walk([&](Operation *op) {
    ops += 1 + (op->getNumOperands() + op->getNumResults()) / valuesPerOp;
  });
  if (ops > maxInlinedOps || active.size() == maxCallDepth)
    return error() << "cannot be inlined: calls may add " << maxInlinedOps
                   << " ops to a kernel, and nest " << maxCallDepth << " deep";

  IRMapping mapping;
  mapping.map(callee.getArguments(), call.getOperands());
  OpBuilder builder(call);
  SmallVector<Operation *> copies;
  for (Operation &op : callee.front().without_terminator()) {
    copies.push_back(builder.clone(op, mapping));
    copies.back()->walk([&](Operation *inner) {
      inner->setLoc(CallSiteLoc::get(inner->getLoc(), call.getLoc()));
    });
  }
  for (auto [result, returned] :
       llvm::zip(call.getResults(), callee.front().back().getOperands()))
    result.replaceAllUsesWith(mapping.lookup(returned));
  call.erase();

  active.push_back(callee);
  for (Operation *copy : copies)
    if (failed(inlineWithin(copy)))
      return failure();
  active.pop_back();
  return success();
}

LogicalResult tile::inlineCalls(ModuleOp module) {
  for (ModuleOp inner : module.getOps<ModuleOp>())
    if (failed(inlineCalls(inner)))
      return failure();
  Inliner inliner(module);
  for (KernelOp kernel : module.getOps<KernelOp>())
    if (failed(inliner.inlineWithin(kernel)))
      return failure();
  for (auto function :
       llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    function.erase();
  return success();
}
