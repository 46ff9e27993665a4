//===- InPlace.cpp - Which arguments cannot be one view -------------------===//
//
// A GEMM's point (m, n) reads a[m, :] and writes c[m, n], so if c is a, it
// overwrites what the other points of its row still need. With a grid over m
// alone, each point reads only the rows that it then writes, which is safe.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/InPlace.h"

#include "tilewright/Analysis/Access.h"
#include "tilewright/Analysis/Offsets.h"

using namespace mlir;
using namespace tilewright;

namespace {
/// An access, with masks of the grid's axes that it depends on.
struct Place {
  Access access;
  /// For whether and how often it runs.
  unsigned control;
  /// For its position along each axis of its tensor.
  SmallVector<unsigned, 4> position;
};
} // namespace

static unsigned getGridAxes(const SetVector<Value> &sources) {
  unsigned mask = 0;
  for (Value source : sources)
    if (auto point = dyn_cast<BlockArgument>(source);
        point && isa<tile::GridOp>(point.getOwner()->getParentOp()))
      mask |= 1U << point.getArgNumber();
  return mask;
}

static Place locate(Access access) {
  Place place = {
      access, getGridAxes(getControlSources(access.getOperation())), {}};
  for (Value offset : access.getOffsets())
    place.position.push_back(getGridAxes(getValueSources(offset)));
  for (auto view = access.getAddress().getDefiningOp<tile::ViewOp>(); view;
       view = view.getTensor().getDefiningOp<tile::ViewOp>())
    place.position[view.getAxis()] |=
        getGridAxes(getValueSources(view.getStart())) |
        getGridAxes(getValueSources(view.getSize()));
  return place;
}

/// Whether each grid axis that moves `write` may move `read` the same way.
static bool mayFollow(const Place &read, const Place &write) {
  unsigned moving = 0, shared = 0;
  for (auto [own, written] : llvm::zip(read.position, write.position)) {
    moving |= written | write.control;
    shared |= (own | read.control) & (written | write.control);
  }
  return moving == shared;
}

/// The size of the box that `access` covers in its argument; empty if it goes
/// through a view, or by indices.
static SmallVector<int64_t> getBox(Access access) {
  if (access.isIndexed() || !isa<BlockArgument>(access.getAddress()))
    return {};
  ArrayRef<int64_t> shape = access.getType().getShape();
  SmallVector<int64_t> box(access.getOffsets().size() - shape.size(), 1);
  llvm::append_range(box, shape);
  return box;
}

/// Whether `read` stays in the slab of the tensor where its own grid point is
/// the only one to make `write`.
static bool staysWithin(const Place &read, const Place &write) {
  SmallVector<int64_t> inner = getBox(read.access),
                       outer = getBox(write.access);
  if (inner.empty() || outer.empty())
    return false;
  return llvm::all_of(llvm::seq(inner.size()), [&](size_t axis) {
    if (read.position[axis] == 0 && write.position[axis] == 0)
      return true;
    LinearSum from = LinearSum::of(read.access.getOffsets()[axis]);
    LinearSum to = LinearSum::of(write.access.getOffsets()[axis]);
    return from.hasSameTerms(to) && from.constant >= to.constant &&
           from.constant + inner[axis] <= to.constant + outer[axis];
  });
}

static bool isProvedSafe(const Place &read, ArrayRef<Place> writes) {
  auto comesFirst = [&](const Place &w) {
    return w.access.mayMeet(read.access);
  };
  auto replaces = [&](const Place &w) {
    return w.access.hasSamePlace(read.access);
  };
  auto holds = [&](const Place &w) { return staysWithin(read, w); };
  return llvm::none_of(writes, comesFirst) &&
         (llvm::any_of(writes, replaces) || llvm::all_of(writes, holds));
}

std::map<unsigned, std::set<unsigned>>
tilewright::findInPlaceRaces(tile::KernelOp kernel) {
  DenseSet<Value> feedsDot;
  kernel.walk([&](tile::DotOp dot) {
    for (Value operand : {dot.getLhs(), dot.getRhs()})
      if (!feedsDot.contains(operand))
        feedsDot.insert_range(getValueSources(operand));
  });
  std::vector<Place> reads;
  std::map<unsigned, std::vector<Place>> writesTo;
  for (Access access : Access::collect(kernel))
    (access.isStore() ? writesTo[access.getTensor().index] : reads)
        .push_back(locate(access));

  std::map<unsigned, std::set<unsigned>> races;
  for (const auto &[written, writes] : writesTo)
    for (const Place &read : reads) {
      tile::TensorArgument other = read.access.getTensor();
      if (other.index == written ||
          !haveSameForm(other.declaration, kernel.getArgument(written)))
        continue;
      auto follows = [&](const Place &w) { return mayFollow(read, w); };
      if (llvm::none_of(writes, follows) ||
          (feedsDot.contains(read.access.getValue()) &&
           !isProvedSafe(read, writes)))
        races[written].insert(other.index);
    }
  return races;
}
