//===- Names.cpp - Name a kernel's sizes ----------------------------------===//

#include "Names.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::conversion;
using llvm::formatv;

Names::Names(const Fusion &fusion, const Tiling &tiling)
    : steps(fusion.sizeOfAxis.size(), "1"), fusion(fusion) {
  nameSizes(tiling);
  nameTileSizes(tiling);
}

std::string Names::claim(StringRef name) {
  std::string unique = name.str();
  for (int i = 2; !taken.insert(unique).second; ++i)
    unique = (name + Twine(i)).str();
  return unique;
}

void Names::nameSizes(const Tiling &tiling) {
  for (const Tensor &tensor : fusion.tensors)
    taken.insert(tensor.name);
  auto name = [&](unsigned size, StringRef usual) {
    if (!sizes.contains(size))
      sizes[size] = claim(usual);
  };
  for (const Term &term : fusion.terms)
    if (term.kind == Term::Dot) {
      name(fusion.sizeOfAxis[term.rows], "M");
      name(fusion.sizeOfAxis[term.columns], "N");
      name(fusion.sizeOfAxis[term.along], "K");
    }
  for (auto [axis, size] : llvm::enumerate(fusion.sizeOfAxis))
    name(size, !tiling.isTiled(Axis(axis)) ? "L"
               : !taken.contains("M")      ? "M"
               : !taken.contains("N")      ? "N"
                                           : "K");
  for (const Tensor &tensor : fusion.tensors)
    for (unsigned size : tensor.sizes)
      name(size, "D");
}

/// Axes that are alike share a parameter, which keeps the combinations few.
void Names::nameTileSizes(const Tiling &tiling) {
  llvm::StringMap<std::string> known;
  for (auto [own, size, choices] :
       llvm::zip(steps, fusion.sizeOfAxis, tiling.choices)) {
    if (choices.empty())
      continue;
    std::string list = formatv("{0}", llvm::iterator_range(choices));
    std::string &step = known[sizes[size] + ":" + list];
    if (step.empty()) {
      step = "#" + claim("B" + sizes[size]);
      parameters.push_back(step + " = #tile.any_of<" + list + ">");
    }
    own = step;
  }
}

std::string Names::spellSignature() const {
  SmallVector<std::string> arguments;
  for (const Tensor &tensor : fusion.tensors) {
    auto shape = llvm::map_to_vector(tensor.sizes, [&](unsigned size) {
      std::optional<int64_t> fixed = fusion.fixedSizes[size];
      return fixed ? std::to_string(*fixed) : sizes.at(size);
    });
    arguments.push_back(
        formatv("{0}%{1}: {2}{3}", tensor.value ? "out " : "", tensor.name,
                tensor.element,
                shape.empty() ? "" : "[" + llvm::join(shape, ", ") + "]"));
  }
  return llvm::join(arguments, ", ");
}
