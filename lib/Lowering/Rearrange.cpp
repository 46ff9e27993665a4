//===- Rearrange.cpp - Ops that fill or rename registers ------------------===//

#include "Emitter.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

void lowering::emit(Emitter &e, arith::ConstantOp op) {
  TypedAttr value = op.getValue();
  if (auto splat = dyn_cast<SplatElementsAttr>(value))
    value = splat.getSplatValue<TypedAttr>();
  if (tile::isFp8(value.getType()))
    value = e.getIntegerAttr(
        e.getI8Type(), cast<FloatAttr>(value).getValue().bitcastToAPInt());
  if (value.getType().isIndex())
    value = e.getI64IntegerAttr(cast<IntegerAttr>(value).getInt());
  e.bind(op,
         SmallVector<Value>(countRegisters(op.getType()), e.constant(value)));
}

/// Gives each register of the result the source's at the position `map` names.
static void rearrange(Emitter &e, Operation *op,
                      function_ref<Position(Position)> map) {
  Value source = op->getOperand(0), result = op->getResult(0);
  SmallVector<Value> from = e.lookup(source), parts;
  const Layout &layout = cta::getLayout(source.getType());
  for (const Position &position :
       cta::getLayout(result.getType()).getRegisterPositions())
    parts.push_back(from[layout.getRegisterAt(map(position))]);
  e.bind(result, parts);
}

void lowering::emit(Emitter &e, tile::BroadcastOp op) {
  if (std::optional<tile::Axis> axis = op.getAxis())
    return rearrange(e, op,
                     [&](Position p) { return Position{p[unsigned(*axis)]}; });
  e.bind(op, SmallVector<Value>(countRegisters(op.getType()),
                                e.lookup(op.getSource())[0]));
}

void lowering::emit(Emitter &e, tile::TransposeOp op) {
  rearrange(e, op, [](Position p) { return Position{p[1], p[0]}; });
}

void lowering::emit(Emitter &e, tile::SliceOp op) {
  rearrange(e, op, [&](Position p) {
    for (auto [at, offset, step] : llvm::zip(p, op.getOffsets(), op.getSteps()))
      at = offset + at * step;
    return p;
  });
}

/// Registers are numbered in row-major order, which a reshape keeps.
void lowering::emit(Emitter &e, tile::ReshapeOp op) {
  e.bind(op, e.lookup(op.getSource()));
}

void lowering::emit(Emitter &e, tile::IotaOp op) {
  const Layout &layout = cta::getLayout(op.getType());
  Int own = e.getThreadPosition(layout, 0, e.lane, e.team.warp);
  // If each thread holds all of it, it is constants.
  own = (layout.count(Digit::Register) == layout.getCapacity(0) ? own
                                                                : e.opaque(own))
            .toWidth(getRegisterType(op.getType()).getIntOrFloatBitWidth()) +
        int64_t(op.getStart());
  e.bind(op, llvm::map_to_vector(
                 layout.getRegisterPositions(),
                 [&](const Position &at) -> Value { return own + at[0]; }));
}

void lowering::emit(Emitter &e, tile::ConcatOp op) {
  const Layout &whole = cta::getLayout(op.getType());
  // Padding may hold anything.
  SmallVector<Value> all(countRegisters(op.getType()),
                         e.lookup(op.getOperand(0), 0));
  for (auto [part, corner] : llvm::zip(op.getParts(), op.getCorners()))
    for (auto [at, value] :
         llvm::zip(cta::getLayout(part.getType()).getRegisterPositions(),
                   e.lookup(part))) {
      at[op.getAxis()] += corner[op.getAxis()];
      all[whole.getRegisterAt(at)] = value;
    }
  e.bind(op, all);
}
