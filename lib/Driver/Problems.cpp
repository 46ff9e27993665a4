//===- Problems.cpp - The sizes that a kernel is likely to meet -----------===//

#include "Variant.h"
#include "tilewright/Analysis/Access.h"
#include "tilewright/Analysis/Dependents.h"
#include "tilewright/Analysis/Operands.h"
#include "tilewright/Driver/Choices.h"

#include <cmath>
#include <random>

using namespace mlir;
using namespace tilewright;

static constexpr size_t sampleCount = 1000;

static ArrayRef<AffineExpr> getSizes(const Access &access) {
  return access.getTensor().declaration.getShape().getValue().getResults();
}

/// The first load from a matrix, or with a dot, the load of the first left
/// operand. Null if that is computed.
static tile::LoadOp findLeadingLoad(tile::GridOp grid,
                                    const Operands &operands) {
  if (!operands.getAll().empty())
    return operands.getAll()[0].getLoad();
  for (const Access &access : Access::collect(grid))
    if (auto load = dyn_cast<tile::LoadOp>(access.getOperation());
        load && getSizes(access).size() >= 2)
      return load;
  return {};
}

static bool transposesProduct(tile::GridOp grid) {
  Dependents ofDots(grid, [](Value value) {
    return isa_and_present<tile::DotOp>(value.getDefiningOp());
  });
  bool transposes = false;
  grid.walk([&](tile::TransposeOp op) { transposes |= ofDots.contains(op); });
  return transposes;
}

/// The dimensions in an order that does not depend on the signature's, with the
/// likeliest to count tokens first.
static SmallVector<unsigned> orderDims(tile::KernelOp kernel) {
  tile::GridOp grid = kernel.getGrid();
  SetVector<unsigned> order;
  auto add = [&](AffineExpr size) {
    if (size)
      size.walk([&](AffineExpr part) {
        if (auto dim = dyn_cast<AffineSymbolExpr>(part))
          order.insert(dim.getPosition());
      });
  };
  auto addBound = [&](Value bound) { add(getHostSize(bound, kernel)); };

  if (transposesProduct(grid)) {
    // The operands may have changed places, so only the grid can tell.
    for (auto [bound, step] : llvm::zip(grid.getBounds(), grid.getSteps()))
      if (step != 1 && order.empty())
        addBound(bound);
  } else {
    Operands operands(grid);
    if (tile::LoadOp load = findLeadingLoad(grid, operands))
      add(getSizes(load).take_back(2)[0]);
    for (const Operand &left : operands.getAll().take_front())
      for (auto [bound, index] :
           llvm::zip(grid.getBounds(), grid.getBody()->getArguments()))
        if (Dependents(grid, index).contains(left.source))
          addBound(bound);
  }
  grid.walk([&](scf::ForOp loop) { addBound(loop.getUpperBound()); });
  llvm::for_each(grid.getBounds(), addBound);
  auto rest = llvm::to_vector(llvm::seq<unsigned>(kernel.getDims().size()));
  llvm::sort(rest, [&](unsigned a, unsigned b) {
    return kernel.getDimName(a) < kernel.getDimName(b);
  });
  order.insert_range(rest);
  return SmallVector<unsigned>(order.getArrayRef());
}

namespace {
enum class Role : uint8_t { Width, Tokens, Elements, Batch, Heads, Groups };
} // namespace

/// What each dimension probably counts.
static SmallVector<Role> findRoles(tile::KernelOp kernel,
                                   ArrayRef<unsigned> order) {
  tile::GridOp grid = kernel.getGrid();
  SmallVector<Role> roles(order.size(), Role::Width);
  Dependents loaded(kernel, [](Value value) {
    return isa_and_present<tile::AccessOpInterface>(value.getDefiningOp());
  });
  // Experts are picked by what is in memory, and a batch's matrices are not.
  for (const Access &access : Access::collect(grid)) {
    ArrayRef<AffineExpr> sizes = getSizes(access);
    if (sizes.size() <= 2)
      continue;
    for (auto [size, offset] :
         llvm::zip(sizes.drop_back(2), access.getOffsets()))
      if (auto dim = dyn_cast<AffineSymbolExpr>(size);
          dim && roles[dim.getPosition()] != Role::Groups)
        roles[dim.getPosition()] =
            loaded.contains(offset) ? Role::Groups : Role::Batch;
  }

  SmallVector<Role *> batches;
  for (Value bound : grid.getBounds())
    if (auto dim =
            dyn_cast_if_present<AffineSymbolExpr>(getHostSize(bound, kernel));
        dim && roles[dim.getPosition()] == Role::Batch)
      batches.push_back(&roles[dim.getPosition()]);
  // With one other axis, it is the batches that fill the GPU.
  if (batches.size() + 1 >= grid.getBounds().size())
    for (Role *role : batches)
      *role = Role::Heads;

  const auto *first = llvm::find_if(
      order, [&](unsigned dim) { return roles[dim] == Role::Width; });
  if (first != order.end())
    roles[*first] = order.size() == 1 && !contains<tile::DotOp>(grid)
                        ? Role::Elements
                        : Role::Tokens;
  return roles;
}

std::vector<Problem> tilewright::sampleProblems(tile::KernelOp kernel,
                                                const SizeRanges &sizes) {
  OwningOpRef<tile::KernelOp> expanded = cloneExpanded(kernel);
  SmallVector<unsigned> order = orderDims(*expanded);
  SmallVector<Role> roles = findRoles(*expanded, order);
  bool hasDot = contains<tile::DotOp>(*expanded);

  // The standard fixes this engine's output, but not its distributions'.
  std::mt19937_64 random;
  auto draw = [&](double fewestBits, double mostBits) {
    double share = std::ldexp(double(random() >> 11), -53);
    return int64_t(std::exp2(fewestBits + share * (mostBits - fewestBits)));
  };
  auto drawWithin = [&](std::pair<int64_t, int64_t> range) {
    // Only a fallback takes a size that 32 bits cannot hold.
    auto least = std::clamp<int64_t>(range.first, 1, INT32_MAX);
    auto most = std::clamp<int64_t>(range.second, 1, INT32_MAX);
    return std::clamp(draw(std::log2(least), std::log2(most + 1)), least, most);
  };
  // Most layers are of a middling width, and many of a round one. A kernel with
  // no dot may also take the rows of single heads.
  auto drawWidth = [&]() -> int64_t {
    if (!hasDot && random() % 4 == 0)
      return 64 * draw(0, 4);
    int64_t units = draw(1, 3.5);
    units = units * draw(8, 10.5) >> 8;
    return 512 * (random() % 2 == 0 ? units : units / 2 * 2);
  };
  auto drawFor = [&](Role role) -> int64_t {
    switch (role) {
    case Role::Width:
      return drawWidth();
    case Role::Tokens:
      return draw(3, 14);
    case Role::Elements:
      return draw(10, 28);
    case Role::Batch:
      return 1;
    case Role::Heads:
      return draw(0, 6);
    case Role::Groups:
      return draw(1, 8);
    }
    llvm_unreachable("every role has its sizes");
  };
  std::vector<Problem> problems;
  while (problems.size() < sampleCount) {
    SmallVector<int64_t> dims(order.size());
    for (unsigned dim : order) {
      auto range = sizes.find(kernel.getDimName(dim).str());
      dims[dim] = range != sizes.end() ? drawWithin(range->second)
                                       : drawFor(roles[dim]);
    }
    problems.push_back(Problem::of(kernel, dims));
  }
  return problems;
}
