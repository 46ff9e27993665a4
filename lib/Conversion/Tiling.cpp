//===- Tiling.cpp - How a fusion's axes are walked ------------------------===//

#include "Tiling.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::conversion;

/// In a tile that no dot takes.
static constexpr int64_t tileElements = 4096;

namespace {
class Planner {
public:
  explicit Planner(const Fusion &fusion);

  LogicalResult chooseGrid();
  LogicalResult tileDots();
  void tileOthers();

  Tiling tiling;

private:
  /// The tiled axes that `axis` would share a tile with; or none, if some tile
  /// would then have three.
  std::optional<Axes> findPartners(Axis axis) const;
  int64_t chooseSize(Axis axis, ArrayRef<Axis> partners, bool isMatrix) const;

  const Fusion &fusion;
  /// The axes of what is stored, reduced or multiplied. Any other term's lie
  /// within one of these.
  SmallVector<Axes> spaces;
  /// The axes that are the last of some tensor's.
  llvm::SmallDenseSet<Axis> inner;
};
} // namespace

Planner::Planner(const Fusion &fusion) : fusion(fusion) {
  tiling.choices.resize(fusion.sizeOfAxis.size());
  for (const Term &term : fusion.terms) {
    if (term.kind == Term::Reduce)
      spaces.emplace_back(term.axes).push_back(term.along);
    if (term.kind == Term::Dot)
      for (const Term *operand : term.operands)
        spaces.push_back(operand->axes);
    if (term.kind == Term::Element && !term.indices.empty())
      inner.insert(term.indices.back());
  }
  for (const Tensor &result : fusion.getResults()) {
    spaces.push_back(result.indices);
    inner.insert(result.indices.back());
  }
}

LogicalResult Planner::chooseGrid() {
  Axes common = fusion.getResults().front().indices;
  llvm::erase(common, noAxis);
  bool hasSingle = false;
  for (const Tensor &result : fusion.getResults()) {
    llvm::erase_if(common, [&](Axis axis) {
      return !llvm::is_contained(result.indices, axis);
    });
    hasSingle |= *llvm::max_element(result.indices) == noAxis;
  }
  if (common.empty() && !hasSingle)
    return emitError(func::FuncOp(fusion.function).front().back().getLoc())
           << "the results have no axis in common for blocks to share out; "
           << "compute them in separate functions";

  // One block takes a whole row of a softmax, or each would repeat its sums.
  llvm::copy_if(common, std::back_inserter(tiling.grid), [&](Axis axis) {
    return llvm::none_of(fusion.terms, [&](const Term &term) {
      return term.kind == Term::Reduce && !term.variesAlong(axis) &&
             fusion.sizeOfAxis[term.along] == fusion.sizeOfAxis[axis] &&
             (term.hasDot || llvm::none_of(fusion.terms, [&](const Term &dot) {
                return dot.kind == Term::Dot && dot.variesAlong(axis);
              }));
    });
  });
  if (tiling.grid.empty())
    tiling.grid = common;
  return success();
}

std::optional<Axes> Planner::findPartners(Axis axis) const {
  Axes partners;
  for (const Axes &space : spaces) {
    if (!llvm::is_contained(space, axis))
      continue;
    Axis partner = noAxis;
    for (Axis other : space) {
      if (other == axis || !tiling.isTiled(other))
        continue;
      if (partner != noAxis)
        return std::nullopt;
      partners.push_back(partner = other);
    }
  }
  return partners;
}

LogicalResult Planner::tileDots() {
  for (const Term &dot : fusion.terms) {
    if (dot.kind != Term::Dot)
      continue;
    int64_t depth = 128 / tile::getElementBytes(dot.operands[0]->type);
    std::pair<Axis, SmallVector<int64_t>> usual[] = {
        {dot.rows,
         {128, 16, 32, 48, 64, 72, 80, 88, 96, 104, 112, 120, 136, 144, 160,
          176, 192, 208, 256}},
        {dot.columns, {128, 32, 48, 64, 96, 112, 160, 192, 224, 256}},
        {dot.along, {depth, 2 * depth}}};
    for (auto &[axis, choices] : usual) {
      if (!findPartners(axis))
        return emitError(dot.source->getLoc())
               << "with this matmul, some tile would need three axes; split "
               << "the function";
      if (!tiling.isTiled(axis))
        tiling.choices[axis] = choices;
    }
  }
  return success();
}

int64_t Planner::chooseSize(Axis axis, ArrayRef<Axis> partners,
                            bool isMatrix) const {
  bool isLoop = !llvm::is_contained(tiling.grid, axis);
  int64_t size = isLoop ? tileElements : tileElements / 4;
  // A loop along the rows leaves the grid only rows to share out.
  if (isMatrix)
    size = isLoop ? 2048 : 256;
  // A transpose needs long runs both ways, and sums of columns many blocks.
  for (const Axes &space : spaces)
    for (Axis other : space)
      if (other != axis && other != noAxis && llvm::is_contained(space, axis) &&
          (inner.contains(other) ||
           (!isLoop && !llvm::is_contained(tiling.grid, other))))
        size = 64;
  if (!partners.empty())
    size = tileElements;
  for (Axis partner : partners)
    size = std::min(size, tileElements / tiling.choices[partner].front());
  if (std::optional<int64_t> fixed = fusion.fixedSizes[fusion.sizeOfAxis[axis]];
      fixed && *fixed < size)
    size = int64_t(llvm::PowerOf2Ceil(*fixed));
  return std::max<int64_t>(size, 1);
}

void Planner::tileOthers() {
  auto order = llvm::to_vector(
      llvm::reverse(llvm::seq<Axis>(Axis(tiling.choices.size()))));
  llvm::stable_sort(order, [&](Axis a, Axis b) {
    return inner.contains(a) > inner.contains(b);
  });
  for (Axis axis : order) {
    std::optional<Axes> partners = findPartners(axis);
    if (tiling.isTiled(axis) || !partners)
      continue;
    bool isMatrix = llvm::any_of(spaces, [&](const Axes &space) {
      return llvm::is_contained(space, axis) &&
             llvm::any_of(space, [&](Axis other) {
               return other != axis && other != noAxis;
             });
    });
    int64_t size = chooseSize(axis, *partners, isMatrix);
    for (int64_t choice : {size, size / 2, size / 4, size * 2, size * 4})
      if (choice)
        tiling.choices[axis].push_back(choice);
  }
}

std::optional<Tiling> Tiling::choose(const Fusion &fusion) {
  Planner planner(fusion);
  if (failed(planner.chooseGrid()) || failed(planner.tileDots()))
    return std::nullopt;
  planner.tileOthers();
  return planner.tiling;
}
