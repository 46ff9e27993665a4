//===- Kernels.cpp - One kernel of a file that has several ----------------===//

#include "Kernels.h"

#include <map>

using namespace mlir;
using namespace tilewright;
using llvm::createStringError;

static StringRef getName(tile::KernelOp kernel) {
  StringAttr name = kernel.getProperties().sym_name;
  return name ? name.getValue() : "";
}

static Operation *getRoot(Operation *op) {
  return op->getParentOp() ? getRoot(op->getParentOp()) : op;
}

/// A kernel inside another is left for the verifier.
static SmallVector<tile::KernelOp> listKernels(Operation *anywhere) {
  SmallVector<tile::KernelOp> kernels;
  getRoot(anywhere)->walk<WalkOrder::PreOrder>([&](tile::KernelOp each) {
    kernels.push_back(each);
    return WalkResult::skip();
  });
  return kernels;
}

llvm::Expected<tile::KernelOp> tilewright::findKernel(ModuleOp module,
                                                      StringRef name) {
  SmallVector<tile::KernelOp> kernels = listKernels(module);
  if (kernels.empty())
    return createStringError("the file must hold a tile.kernel, but has none");
  auto names = llvm::map_to_vector(kernels, getName);
  llvm::StringSet<> seen;
  for (StringRef each : names)
    if (!seen.insert(each).second)
      return createStringError("two kernels are called '" + each +
                               "'; rename one of them");
  if (name.empty() && kernels.size() == 1)
    return kernels[0];
  if (name.empty())
    return createStringError(
        "the file has several kernels: " + llvm::join(names, ", ") +
        "; name one, with --kernel, CMake's KERNEL or load's second argument");
  if (!seen.contains(name))
    return createStringError("the file has no kernel '" + name + "', only " +
                             llvm::join(names, ", "));
  return kernels[llvm::find(names, name) - names.begin()];
}

llvm::StringSet<> tilewright::findAliasesOfOthers(tile::KernelOp kernel,
                                                  const AsmParserState &state) {
  SmallVector<tile::KernelOp> kernels = listKernels(kernel);
  if (kernels.size() == 1)
    return {};
  // The text, in parts that each run from an op or an alias to the next.
  struct Part {
    const AsmParserState::SMDefinition *alias = nullptr;
    bool isNeeded = false;
  };
  std::map<const char *, Part> parts = {{nullptr, {}}};
  getRoot(kernel)->walk([&](Operation *op) {
    if (const auto *place = state.getOpDef(op);
        place && isa_and_present<ModuleOp>(op->getParentOp()))
      parts[place->loc.Start.getPointer()].isNeeded =
          op == kernel || !isa<tile::KernelOp>(op);
  });
  auto add = [&](const auto &aliases) {
    for (const auto &alias : aliases)
      parts[alias.definition.loc.Start.getPointer()].alias = &alias.definition;
  };
  add(state.getAttributeAliasDefs());
  add(state.getTypeAliasDefs());

  // An alias is defined before it is used.
  for (Part &part : llvm::make_second_range(llvm::reverse(parts)))
    if (part.alias)
      part.isNeeded = llvm::any_of(part.alias->uses, [&](SMRange use) {
        return std::prev(parts.upper_bound(use.Start.getPointer()))
            ->second.isNeeded;
      });
  llvm::StringSet<> others;
  for (const auto &alias : state.getAttributeAliasDefs())
    if (!parts[alias.definition.loc.Start.getPointer()].isNeeded)
      others.insert(alias.name);
  return others;
}

bool tilewright::eraseOtherKernels(tile::KernelOp kernel) {
  SmallVector<tile::KernelOp> kernels = listKernels(kernel);
  for (tile::KernelOp other : kernels)
    if (other != kernel && other->getNumResults() == 0)
      other.erase();
  return kernels.size() > 1;
}
