//===- PerElement.cpp - Gathers, scatters, atomics and prints -------------===//

#include "PerElement.h"
#include "Elementwise.h"
#include "tilewright/Interpreter/Evaluate.h"

#include "llvm/Support/Format.h"

#include <cmath>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::interp;
using tile::Update;

Tile interp::gather(tile::GatherOp op, const View &view, TileLookup lookup) {
  Tile result =
      makeLike(op.getType(), op.getPad() ? lookup(op.getPad()).elements[0] : 0);
  forEachActive(op, result.elements.size(), view, lookup,
                [&](int64_t i, int64_t offset) {
                  result.elements[i] = view.getTensor().get(offset);
                });
  return result;
}

void interp::scatter(tile::ScatterOp op, const View &view, TileLookup lookup) {
  const Tile &value = lookup(op.getValue());
  forEachActive(op, value.elements.size(), view, lookup,
                [&](int64_t i, int64_t offset) {
                  view.getTensor().set(offset, value.elements[i]);
                });
}

static float flush(float value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value)
                                                : value;
}

static Bits apply(Update kind, const ElementType &type, Bits old, Bits value) {
  if (kind == Update::Exchange || kind == Update::Cas)
    return value;
  if (type.isFloat()) {
    float a = type.toFloat(old), b = type.toFloat(value);
    return type.fromFloat(kind == Update::Max   ? interp::maximum(a, b)
                          : kind == Update::Min ? interp::minimum(a, b)
                          : type.width == 32    ? flush(flush(a) + flush(b))
                                                : a + b);
  }
  APInt a = type.toInteger(old), b = type.toInteger(value);
  return (kind == Update::Add   ? a + b
          : kind == Update::Max ? llvm::APIntOps::smax(a, b)
          : kind == Update::Min ? llvm::APIntOps::smin(a, b)
          : kind == Update::And ? a & b
          : kind == Update::Or  ? a | b
                                : a ^ b)
      .getZExtValue();
}

Tile interp::update(tile::AtomicOp op, const View &view, TileLookup lookup,
                    AtomicSums &sums) {
  const Tile &value = lookup(op.getValue());
  Tile before = makeLike(op.getType());
  forEachActive(
      op, value.elements.size(), view, lookup, [&](int64_t i, int64_t offset) {
        Bits old = before.elements[i] = view.getTensor().get(offset);
        if (op.getKind() == Update::Add && value.type->isFloat())
          ++sums[{&view.getTensor(), offset}];
        if (!op.getExpected() || lookup(op.getExpected()).elements[i] == old)
          view.getTensor().set(
              offset, apply(op.getKind(), *value.type, old, value.elements[i]));
      });
  return before;
}

void Environment::add(const Address &to, const Tile &tile) {
  HostTensor &tensor = to.view.getTensor();
  to.view.forEachElement(to.offsets, tile.shape, [&](int64_t i, int64_t at) {
    tensor.set(
        at, apply(Update::Add, *tile.type, tensor.get(at), tile.elements[i]));
  });
}

void interp::print(tile::PrintOp op, raw_ostream &out, TileLookup lookup) {
  RankedTensorType type = tile::findTileType(op);
  for (int64_t i : llvm::seq(type ? type.getNumElements() : 1)) {
    out << op.getLabel();
    if (type && type.getRank() == 2)
      out << '[' << i / type.getDimSize(1) << ", " << i % type.getDimSize(1)
          << ']';
    else if (type)
      out << '[' << i << ']';
    for (Value input : op.getInputs()) {
      const ElementType &element = *lookup(input).type;
      Bits bits = getElement(lookup(input), i);
      if (element.isFloat())
        out << llvm::format(" %.9g", element.toFloat(bits));
      else if (element.width == 1)
        out << ' ' << bits;
      else
        out << ' ' << llvm::SignExtend64(bits, element.width);
    }
    out << '\n';
  }
}
