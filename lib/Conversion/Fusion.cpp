//===- Fusion.cpp - Make terms, and find the dots among sums --------------===//

#include "Fusion.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::conversion;

/// Each reduction reads its operands afresh, so terms can multiply.
static constexpr size_t maxTerms = 16384;

Axis Fusion::addAxis(unsigned size) {
  sizeOfAxis.push_back(size);
  return Axis(sizeOfAxis.size()) - 1;
}

const Term *Fusion::add(Term term) {
  if (llvm::is_contained(term.operands, nullptr))
    return nullptr;
  if (terms.size() == maxTerms) {
    emitError(term.source->getLoc())
        << "fusing this function takes over " << maxTerms << " ops; split it";
    return nullptr;
  }
  term.axes = term.indices;
  term.hasDot = term.kind == Term::Dot;
  for (const Term *operand : term.operands) {
    term.axes.append(operand->axes);
    term.hasDot |= operand->hasDot;
  }
  llvm::erase(term.axes, noAxis);
  llvm::erase(term.axes, term.along);
  llvm::sort(term.axes);
  term.axes.erase(llvm::unique(term.axes), term.axes.end());
  return &terms.emplace_back(std::move(term));
}

const Term *Fusion::addConstant(TypedAttr value, Operation *source) {
  Term term(Term::Constant, value.getType(), source);
  term.value = value;
  return add(term);
}

TypedAttr conversion::getIdentity(StringRef name, Type type) {
  if (!name.consume_front("arith."))
    return {};
  if (name == "addf" || name == "addi")
    return Builder(type.getContext()).getZeroAttr(type);
  if (name == "maximumf" || name == "minimumf")
    return FloatAttr::get(type, name == "maximumf" ? -INFINITY : INFINITY);
  if (name == "maxnumf" || name == "minnumf")
    return FloatAttr::get(type, NAN);
  if (name != "maxsi" && name != "minsi")
    return {};
  unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  return IntegerAttr::get(type, name == "maxsi"
                                    ? APInt::getSignedMinValue(bits)
                                    : APInt::getSignedMaxValue(bits));
}

/// Whether an operand of the tensor cores of this type holds every value that
/// `factor` can have.
static bool fitsIn(const Term *factor, Type type) {
  if (!factor->isCast)
    return false;
  Type from = factor->operands[0]->type;
  if (!isa<FloatType>(type))
    return factor->is<arith::ExtSIOp>() && from == type;
  if (factor->is<arith::SIToFPOp, arith::UIToFPOp>())
    return from.getIntOrFloatBitWidth() <= 8;
  // TF32 has the range of bf16, and the precision of f16.
  return factor->is<arith::ExtFOp>() &&
         (from == type || tile::isFp8(from) || type.isF32());
}

/// The last of `loops` that `term` varies along and `other` does not.
static Axis findOwnAxis(const Term *term, const Term *other,
                        ArrayRef<Axis> loops) {
  for (Axis axis : llvm::reverse(loops))
    if (term->variesAlong(axis) && !other->variesAlong(axis))
      return axis;
  return noAxis;
}

/// The dot that sums `product` along an axis, if that multiplies two matrices.
/// Its operands are still the factors.
static std::optional<Term> matchDot(const Term *product, Axis along,
                                    ArrayRef<Axis> loops, Operation *source) {
  if (product->kind != Term::Apply ||
      !product->is<arith::MulFOp, arith::MulIOp>())
    return std::nullopt;
  const Term *a = product->operands[0], *b = product->operands[1];
  // The product lies as the results do.
  if (findOwnAxis(a, b, loops) > findOwnAxis(b, a, loops))
    std::swap(a, b);
  Term dot(Term::Dot, product->type, source);
  dot.operands = {a, b};
  dot.along = along;
  dot.rows = findOwnAxis(a, b, loops);
  dot.columns = findOwnAxis(b, a, loops);
  if (!a->variesAlong(along) || !b->variesAlong(along) || dot.rows == noAxis)
    return std::nullopt;
  return dot;
}

/// The type in which a dot multiplies exactly; or null, after an error.
static Type chooseOperandType(const Term &dot) {
  Builder builder(dot.source);
  // A dot of fp8 would sum with 13 bits, so fp8 is widened.
  for (Type type : {Type(builder.getF16Type()), Type(builder.getBF16Type()),
                    Type(builder.getF32Type()), Type(builder.getI8Type())})
    if (fitsIn(dot.operands[0], type) && fitsIn(dot.operands[1], type) &&
        (dot.type.isF32() || dot.type.isInteger(32)))
      return type;
  if (dot.type.isF32())
    return dot.type;
  emitError(dot.source->getLoc())
      << "a matmul of integers must multiply i8 operands that are "
      << "sign-extended to i32";
  return {};
}

bool Fusion::takesTf32(const Term &dot) const {
  return dot.operands[0]->type.isF32() &&
         (allowTf32 || (fitsIn(dot.operands[0], dot.type) &&
                        fitsIn(dot.operands[1], dot.type)));
}

static const Term *addDot(Fusion &fusion, Term dot) {
  if (dot.operands[0]->hasDot || dot.operands[1]->hasDot) {
    emitError(dot.source->getLoc())
        << "an operand of this matmul comes from another, which each tile "
        << "would compute again; split the function between them";
    return nullptr;
  }
  Type type = chooseOperandType(dot);
  if (!type)
    return nullptr;
  for (const Term *&factor : dot.operands) {
    if (factor->type != type && factor->operands[0]->type == type)
      factor = factor->operands[0];
    if (factor->type != type) {
      Term narrow(Term::Apply, type, dot.source);
      narrow.name = arith::TruncFOp::getOperationName();
      narrow.isCast = true;
      narrow.operands = {factor};
      factor = fusion.add(narrow);
    }
  }
  return fusion.add(dot);
}

const Term *Fusion::addReduction(StringRef name, const Term *start,
                                 const Term *value, ArrayRef<Axis> along,
                                 ArrayRef<Axis> loops, Operation *source) {
  Term term(Term::Reduce, value->type, source);
  term.name = name;
  if (term.is<arith::AddFOp>() && !term.type.isF32()) {
    emitError(source->getLoc())
        << "this rounds its sum to " << term.type << " at each step, and a "
        << "kernel sums in f32; give it an f32 output, and round that after";
    return nullptr;
  }
  if (term.type.isInteger(1)) {
    emitError(source->getLoc()) << "widen i1 values before they are reduced";
    return nullptr;
  }
  TypedAttr identity = getIdentity(name, term.type);
  if (term.is<arith::AddFOp, arith::AddIOp>() && !along.empty())
    if (std::optional<Term> dot =
            matchDot(value, along.back(), loops, source)) {
      value = addDot(*this, *dot);
      along = along.drop_back();
    }
  if (along.empty()) {
    term.kind = Term::Apply;
    term.operands = {value, start};
    return start->value == identity ? value : add(term);
  }
  while (value && !along.empty()) {
    term.along = along.consume_back();
    term.operands = {along.empty() ? start : addConstant(identity, source),
                     value};
    value = add(term);
  }
  return value;
}
