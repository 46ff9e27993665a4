//===- InPlace.cpp - Which arguments cannot be one view -------------------===//
//
// One view for two arguments changes nothing if every access through one still
// sees what it would have, whatever is written through the other. So where a
// write and another argument's access can touch one element, that access has to
// be a read, by the same grid point, and earlier. The passes keep such a pair
// in order; see Access::conflictsWith.
//
// A GEMM's point (m, n) reads a[m, :] and writes c[m, n], so if c is a, it
// overwrites what the other points of its row still need. With a grid over m
// alone, each point reads only the rows that it then writes, which is safe.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/InPlace.h"

#include "Scenario.h"
#include "tilewright/Analysis/Access.h"
#include "tilewright/Analysis/Indices.h"
#include "tilewright/Analysis/Offsets.h"

using namespace mlir;
using namespace tilewright;

/// The work that a pair of arguments may take before it counts as a race: at
/// the outset, and for each of their accesses. A scenario's setting up costs
/// about as much as a few steps of its search.
static constexpr int64_t baseBudget = 4'000'000, budgetPerAccess = 50'000,
                         scenarioCost = 2'000;

namespace {
/// An access, with the box that it covers unless it goes by indices.
struct Place {
  Access access;
  SmallVector<LinearSum, 2> corner;
  SmallVector<int64_t> extents;
};

/// Accesses in one block, in order, whose boxes differ only by constants. One
/// box round them all can often answer for each, as in an unrolled loop.
using Family = std::vector<Place>;

/// Looks for a race between two arguments.
class RaceFinder {
public:
  RaceFinder(ArgumentSet written, int64_t budget)
      : written(written), budget(budget) {}

  bool mayRace(ArrayRef<Place> writes, ArrayRef<Place> others);

private:
  bool boxesMayRace(ArrayRef<Place> writes, ArrayRef<Place> others);
  /// Whether they can touch one element in two runs that part at `fork`, and
  /// that `relate` may say more about.
  bool mayMeet(ArrayRef<Place> writes, ArrayRef<Place> others, Operation *fork,
               function_ref<void(Scenario &)> relate = {});

  ArgumentSet written;
  int64_t budget;
};
} // namespace

static Place locate(const Access &access) {
  Place place = {access, {}, {}};
  if (access.isIndexed())
    return place;
  place.corner = llvm::map_to_vector<2>(access.getOffsets(), LinearSum::of);
  ArrayRef<int64_t> shape = access.getType().getShape();
  place.extents.assign(place.corner.size() - shape.size(), 1);
  llvm::append_range(place.extents, shape);
  return place;
}

/// Each argument's accesses.
static std::map<unsigned, std::vector<Family>>
listFamilies(tile::KernelOp kernel) {
  std::map<unsigned, std::vector<Family>> families;
  std::map<std::vector<intptr_t>, size_t> numbers;
  for (const Access &access : Access::collect(kernel)) {
    Place place = locate(access);
    Operation *op = access.getOperation();
    std::vector<intptr_t> key = {
        access.isIndexed() ? intptr_t(op) : intptr_t(op->getBlock()),
        intptr_t(access.getAddress().getImpl()), access.isStore()};
    for (const LinearSum &sum : place.corner) {
      key.push_back(intptr_t(sum.terms.size()));
      for (auto [term, factor] : sum.terms)
        key.insert(key.end(), {intptr_t(term.getImpl()), factor});
    }
    std::vector<Family> &own = families[access.getTensor().index];
    auto [found, isNew] = numbers.try_emplace(key, own.size());
    (isNew ? own.emplace_back() : own[found->second])
        .push_back(std::move(place));
  }
  return families;
}

static SmallVector<Form> pickByIndices(Scenario &scenario, const Access &access,
                                       Scenario::Run run) {
  auto at = llvm::map_to_vector(access.getType().getShape(), [&](int64_t size) {
    return scenario.addCounter(size);
  });
  if (Value mask = getMask(access.getOperation()))
    scenario.require(below(scenario.evaluateExactly(mask, run, at), 0));
  return llvm::map_to_vector(access.getOffsets(), [&](Value index) {
    return getElementTypeOrSelf(index).isIndex()
               ? scenario.evaluate(index, run, at)
               : scenario.evaluateExactly(index, run, at);
  });
}

static SmallVector<Form> pickInBox(Scenario &scenario, ArrayRef<Place> places,
                                   Scenario::Run run) {
  SmallVector<Form> position;
  for (auto [axis, corner] : llvm::enumerate(places[0].corner)) {
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (const Place &place : places) {
      low = std::min(low, place.corner[axis].constant);
      high = std::max(high, place.corner[axis].constant + place.extents[axis]);
    }
    Form sum = scenario.addCounter(high - low) + low;
    for (auto [term, factor] : corner.terms)
      sum = sum + scenario.evaluate(term, run) * Number(factor);
    position.push_back(sum);
  }
  return position;
}

/// The position in its argument of any element that one of `places` touches.
static SmallVector<Form> pickElement(Scenario &scenario, ArrayRef<Place> places,
                                     Scenario::Run run) {
  Access access = places[0].access;
  scenario.reach(access.getOperation(), run);
  SmallVector<Form> position = access.isIndexed()
                                   ? pickByIndices(scenario, access, run)
                                   : pickInBox(scenario, places, run);
  for (auto view = access.getAddress().getDefiningOp<tile::ViewOp>(); view;
       view = view.getTensor().getDefiningOp<tile::ViewOp>()) {
    Form &along = position[view.getAxis()];
    scenario.require(scenario.unwrap(along));
    scenario.require(below(scenario.unwrap(along),
                           scenario.evaluateExactly(view.getSize(), run)));
    along = along + scenario.evaluate(view.getStart(), run);
  }
  return position;
}

bool RaceFinder::mayMeet(ArrayRef<Place> writes, ArrayRef<Place> others,
                         Operation *fork,
                         function_ref<void(Scenario &)> relate) {
  if ((budget -= scenarioCost) < 0)
    return true;
  Scenario scenario(fork, written);
  SmallVector<Form> first = pickElement(scenario, writes, Scenario::First);
  SmallVector<Form> second = pickElement(scenario, others, Scenario::Second);
  for (auto [a, b] : llvm::zip(first, second))
    scenario.requireSame(a, b);
  if (relate)
    relate(scenario);
  return scenario.mayHold(budget);
}

static Form isEarlier(Scenario &scenario, Value counter, Scenario::Run run) {
  Form first = scenario.getTrip(counter, Scenario::First);
  Form second = scenario.getTrip(counter, Scenario::Second);
  return run == Scenario::First ? below(first, second) : below(second, first);
}

bool RaceFinder::boxesMayRace(ArrayRef<Place> writes, ArrayRef<Place> others) {
  Operation *write = writes.front().access.getOperation();
  Operation *other = others.back().access.getOperation();
  auto grid = write->getParentOfType<tile::GridOp>();
  // Every block runs what stands before the grid, at a time of its own.
  if (others[0].access.isStore() || !grid->isAncestor(other))
    return mayMeet(writes, others, grid);

  if (precedes(write, other) && mayMeet(writes, others, nullptr))
    return true;
  for (auto loop = write->getParentOfType<scf::ForOp>(); loop;
       loop = loop->getParentOfType<scf::ForOp>())
    if (loop->isAncestor(other) &&
        mayMeet(writes, others, loop, [&](Scenario &scenario) {
          scenario.require(
              isEarlier(scenario, loop.getInductionVar(), Scenario::First));
        }))
      return true;
  return mayMeet(writes, others, grid, [&](Scenario &scenario) {
    std::vector<Case> differences;
    for (Value counter : grid.getBody()->getArguments())
      for (Scenario::Run run : {Scenario::First, Scenario::Second})
        differences.push_back({isEarlier(scenario, counter, run)});
    scenario.requireOneOf(std::move(differences));
  });
}

bool RaceFinder::mayRace(ArrayRef<Place> writes, ArrayRef<Place> others) {
  if (!boxesMayRace(writes, others))
    return false;
  size_t half = std::max(writes.size(), others.size()) / 2;
  if (half == 0)
    return true;
  if (writes.size() > others.size())
    return mayRace(writes.take_front(half), others) ||
           mayRace(writes.drop_front(half), others);
  return mayRace(writes, others.take_front(half)) ||
         mayRace(writes, others.drop_front(half));
}

std::map<unsigned, std::set<unsigned>>
tilewright::findInPlaceRaces(tile::KernelOp kernel) {
  std::map<unsigned, std::vector<Family>> families = listFamilies(kernel);
  std::map<unsigned, int64_t> counts;
  ArgumentSet written;
  for (const auto &[argument, own] : families)
    for (const Family &family : own) {
      counts[argument] += int64_t(family.size());
      written[argument] = written[argument] || family[0].access.isStore();
    }

  std::map<unsigned, std::set<unsigned>> races;
  for (const auto &[target, own] : families)
    for (const auto &[other, theirs] : families) {
      if (!written[target] || other == target ||
          !canBeOneView(kernel.getArgument(target), kernel.getArgument(other)))
        continue;
      RaceFinder finder(written,
                        baseBudget +
                            budgetPerAccess * (counts[target] + counts[other]));
      ArrayRef<Family> candidates = theirs;
      if (llvm::any_of(own, [&](const Family &writes) {
            return writes[0].access.isStore() &&
                   llvm::any_of(candidates, [&](const Family &others) {
                     return finder.mayRace(writes, others);
                   });
          }))
        races[target].insert(other);
    }
  return races;
}
