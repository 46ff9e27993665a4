//===- LaneTrade.cpp - Doubling the run that a thread holds ---------------===//

#include "LaneTrade.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

std::optional<LaneTrade> LaneTrade::find(const Layout &layout, unsigned axis) {
  int64_t run = layout.getRun(axis);
  ArrayRef<Digit> rest = layout.getDigits(axis).drop_front(run > 1 ? 1 : 0);
  Layout::Digits lanes(
      rest.take_while([](Digit digit) { return digit.owner == Digit::Lane; }));
  rest = rest.drop_front(lanes.size());
  if (lanes.empty() || rest.empty() || rest[0].owner != Digit::Register ||
      rest[0].size % 2 != 0)
    return std::nullopt;

  LaneTrade trade;
  trade.source = layout;
  trade.axis = axis;
  trade.span = run * Layout(lanes).getCapacity(0);
  trade.laneBit = lanes[0].stride;

  // The lanes' lowest bit changes places with that of the next registers.
  lanes[0] = {Digit::Lane, lanes[0].size / 2, trade.laneBit * 2};
  SmallVector<Layout::Digits, 2> axes;
  for (unsigned each : llvm::seq(layout.getRank()))
    axes.emplace_back(layout.getDigits(each));
  axes[axis] = {{Digit::Register, run * 2}};
  axes[axis].append(lanes);
  axes[axis].append(
      {{Digit::Lane, 2, trade.laneBit}, {Digit::Register, rest[0].size / 2}});
  llvm::append_range(axes[axis], rest.drop_front());
  trade.result = Layout(axes);
  return trade;
}

SmallVector<Value> LaneTrade::emit(Emitter &e, ArrayRef<Value> parts) const {
  int64_t run = source.getRun(axis);
  auto packRun = [&](Position at) {
    SmallVector<Value> elements;
    for (int64_t i = 0; i < run; ++i, ++at[axis])
      elements.push_back(parts[source.getRegisterAt(at)]);
    return e.pack(elements);
  };
  Int keepsSecond = (e.lane & laneBit).differs(0);
  SmallVector<Value> traded(parts.size());
  for (Position at : result.getRegisterPositions()) {
    if (at[axis] % (2 * run) != 0)
      continue;
    Position further = at;
    further[axis] += span;
    SmallVector<Value> words = packRun(at), second = packRun(further);
    for (auto [low, high] : llvm::zip(words, second)) {
      Value taken = e.shuffle(e.select(keepsSecond, low, high),
                              NVVM::ShflKind::bfly, laneBit);
      low = e.select(keepsSecond, taken, low);
      high = e.select(keepsSecond, high, taken);
    }
    words.append(second);
    for (Value element : e.unpack(words, parts[0].getType(), 2 * run)) {
      traded[result.getRegisterAt(at)] = element;
      ++at[axis];
    }
  }
  return traded;
}
