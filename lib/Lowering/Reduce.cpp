//===- Reduce.cpp - Reductions in a warp ----------------------------------===//
//
// The digits of the reduced axis say what to do: combine registers for a
// register digit, and exchange with other lanes for a lane digit.
//
//===----------------------------------------------------------------------===//

#include "Emitter.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;
using tile::Reduction;

Value lowering::combine(Emitter &e, Reduction kind, Value a, Value b) {
  if (a.getType().isInteger())
    return kind == Reduction::Sum   ? e.wrap(a) + b
           : kind == Reduction::Min ? e.wrap(a).min(b)
                                    : e.wrap(a).max(b);
  if (kind == Reduction::Sum)
    return LLVM::FAddOp::create(e, a, b);
  return kind == Reduction::Min ? Value(LLVM::MinimumOp::create(e, a, b))
                                : LLVM::MaximumOp::create(e, a, b);
}

static Value getIdentity(Emitter &e, Reduction kind, Type type) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  if (!type.isInteger())
    return e.f32(kind == Reduction::Sum   ? -0.0F
                 : kind == Reduction::Min ? infinity
                                          : -infinity);
  unsigned bits = type.getIntOrFloatBitWidth();
  return e.integer(kind == Reduction::Sum   ? 0
                   : kind == Reduction::Min ? llvm::maxIntN(bits)
                                            : llvm::minIntN(bits),
                   type);
}

/// Combines in a tree, so that the additions do not wait for each other.
static Value combineAll(Emitter &e, Reduction kind, ArrayRef<Value> values) {
  if (values.size() == 1)
    return values[0];
  Value left = combineAll(e, kind, values.take_front(values.size() / 2));
  return combine(e, kind, left,
                 combineAll(e, kind, values.drop_front(values.size() / 2)));
}

/// Combines each of `values` with those of the lanes that `digits` lead to.
static void combineLanes(Emitter &e, Reduction kind, ArrayRef<Digit> digits,
                         MutableArrayRef<Value> values) {
  SmallVector<int64_t> distances;
  for (Digit digit : digits)
    for (int64_t bit = 1; digit.owner == Digit::Lane && bit < digit.size;
         bit *= 2)
      distances.push_back(bit * digit.stride);
  if (1 << distances.size() == warpSize && values[0].getType().isInteger(32)) {
    auto how = kind == Reduction::Sum   ? NVVM::ReduxKind::ADD
               : kind == Reduction::Min ? NVVM::ReduxKind::MIN
                                        : NVVM::ReduxKind::MAX;
    for (Value &value : values)
      value = NVVM::ReduxOp::create(e, value.getType(), value, how, e.i32(-1));
    return;
  }
  for (int64_t distance : distances)
    for (Value &value : values)
      value = combine(e, kind, value,
                      e.shuffle(value, NVVM::ShflKind::bfly, distance));
}

static SmallVector<Value> reduceInWarp(Emitter &e, Reduction kind,
                                       TypedValue<RankedTensorType> source,
                                       unsigned axis, bool acrossLanes = true) {
  const Layout &layout = cta::getLayout(source.getType());
  Layout kept = layout.dropAxis(axis);
  int64_t size = source.getType().getDimSize(axis);
  Int own = e.getThreadPosition(layout, axis, e.lane, e.team.warp);
  SmallVector<SmallVector<Value>> terms(kept.count(Digit::Register));
  SmallVector<Value> parts = e.lookup(source);
  for (auto [position, part] :
       llvm::zip(layout.getRegisterPositions(), parts)) {
    if (layout.getCapacity(axis) != size)
      part = e.select(own.less(size - position[axis]), part,
                      getIdentity(e, kind, part.getType()));
    Position rest = position;
    rest.erase(rest.begin() + axis);
    terms[kept.getRegisterAt(rest)].push_back(part);
  }

  SmallVector<Value> results;
  for (ArrayRef<Value> values : terms)
    results.push_back(combineAll(e, kind, values));
  if (acrossLanes)
    combineLanes(e, kind, layout.getDigits(axis), results);
  return results;
}

void lowering::emit(Emitter &e, tile::ReduceOp op) {
  e.bind(op,
         reduceInWarp(e, op.getKind(), op.getSource(), op.getReducedAxis()));
}

void lowering::emit(Emitter &e, cta::WarpReduceOp op) {
  bool acrossLanes =
      llvm::none_of(cta::getLayout(op.getType()).getDigits(0),
                    [](Digit digit) { return digit.owner == Digit::Lane; });
  e.bind(op, reduceInWarp(e, op.getKind(), op.getSource(), op.getAxis(),
                          acrossLanes));
}
