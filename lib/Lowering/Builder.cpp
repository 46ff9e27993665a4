//===- Builder.cpp - Scalar code for one thread ---------------------------===//

#include "Builder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using tilewright::lowering::Int;
namespace lowering = tilewright::lowering;

//===----------------------------------------------------------------------===//
// Int
//===----------------------------------------------------------------------===//

Value Int::resolve(Operand other) const {
  return other.value ? other.value
                     : builder->integer(other.constant, getType());
}

template <typename Op>
Int Int::apply(Operand other, std::optional<int64_t> identity) const {
  Value right = resolve(other);
  if (identity && getConstantIntValue(right) == identity)
    return *this;
  // A shift by an iota is then one by a constant, which BitField can see.
  if (std::optional a = getConstantIntValue(*this),
      b = getConstantIntValue(right);
      a && b && llvm::is_one_of<Op, LLVM::AddOp, LLVM::MulOp>::value)
    return builder->integer(int64_t(std::is_same_v<Op, LLVM::AddOp>
                                        ? uint64_t(*a) + *b
                                        : uint64_t(*a) * *b),
                            getType());
  return builder->wrap(Op::create(*builder, Value(*this), right));
}

Int Int::compare(LLVM::ICmpPredicate predicate, Operand other) const {
  return builder->wrap(
      LLVM::ICmpOp::create(*builder, predicate, *this, resolve(other)));
}

Int Int::operator+(Operand other) const { return apply<LLVM::AddOp>(other, 0); }
Int Int::operator-(Operand other) const { return apply<LLVM::SubOp>(other, 0); }
Int Int::operator*(Operand other) const { return apply<LLVM::MulOp>(other, 1); }
Int Int::operator/(Operand other) const {
  return apply<LLVM::UDivOp>(other, 1);
}
Int Int::operator%(Operand other) const { return apply<LLVM::URemOp>(other); }
Int Int::operator&(Operand other) const {
  return apply<LLVM::AndOp>(other, -1);
}
Int Int::operator|(Operand other) const { return apply<LLVM::OrOp>(other, 0); }
Int Int::operator^(Operand other) const { return apply<LLVM::XOrOp>(other, 0); }
Int Int::operator<<(Operand other) const {
  return apply<LLVM::ShlOp>(other, 0);
}
Int Int::operator>>(Operand other) const {
  return apply<LLVM::LShrOp>(other, 0);
}
Int Int::min(Operand other) const { return apply<LLVM::SMinOp>(other); }
Int Int::max(Operand other) const { return apply<LLVM::SMaxOp>(other); }

Int Int::equals(Operand other) const {
  return compare(LLVM::ICmpPredicate::eq, other);
}
Int Int::differs(Operand other) const {
  return compare(LLVM::ICmpPredicate::ne, other);
}
Int Int::less(Operand other) const {
  return compare(LLVM::ICmpPredicate::slt, other);
}
Int Int::atLeast(Operand other) const {
  return compare(LLVM::ICmpPredicate::sge, other);
}
Int Int::below(Operand other) const {
  if (std::optional a = getConstantIntValue(*this),
      b = getConstantIntValue(resolve(other));
      a && b)
    return builder->truth(uint64_t(*a) < uint64_t(*b));
  return compare(LLVM::ICmpPredicate::ult, other);
}

Int Int::onlyIf(Value condition, Operand otherwise) const {
  return builder->wrap(builder->select(condition, *this, resolve(otherwise)));
}

Int Int::toWidth(unsigned bits) const {
  Type type = builder->getIntegerType(bits);
  if (type == getType())
    return *this;
  if (APInt known; matchPattern(Value(*this), m_ConstantInt(&known)))
    return builder->integer(int64_t(known.getZExtValue()), type);
  if (bits < getType().getIntOrFloatBitWidth())
    return builder->wrap(LLVM::TruncOp::create(*builder, type, *this));
  return builder->wrap(LLVM::ZExtOp::create(*builder, type, *this));
}

Int Int::signExtendTo64() const {
  Type type = builder->getI64Type();
  return getType() == type
             ? *this
             : builder->wrap(LLVM::SExtOp::create(*builder, type, *this));
}

//===----------------------------------------------------------------------===//
// Builder
//===----------------------------------------------------------------------===//

lowering::Builder::Builder(Location location, Block *entry)
    : ImplicitLocOpBuilder(location, entry, entry->end()), entry(entry) {}

Value lowering::Builder::constant(TypedAttr value) {
  Value &known = constants[value];
  if (!known) {
    auto top = OpBuilder::atBlockBegin(entry);
    known = LLVM::ConstantOp::create(top, getUnknownLoc(), value);
  }
  return known;
}

Int lowering::Builder::integer(int64_t value, Type type) {
  APInt bits(type.getIntOrFloatBitWidth(), value, /*isSigned=*/true,
             /*implicitTrunc=*/true);
  return wrap(constant(getIntegerAttr(type, bits)));
}

Value lowering::Builder::bitcast(Value value, Type type) {
  return value.getType() == type ? value
                                 : LLVM::BitcastOp::create(*this, type, value);
}

Int lowering::Builder::toAddress(Value pointer) {
  return wrap(LLVM::PtrToIntOp::create(*this, getI32Type(), pointer));
}

Value lowering::Builder::select(Value condition, Value chosen,
                                Value otherwise) {
  if (std::optional<int64_t> known = getConstantIntValue(condition))
    return *known ? chosen : otherwise;
  return LLVM::SelectOp::create(*this, condition, chosen, otherwise);
}

void lowering::Builder::when(Value condition, function_ref<void()> then,
                             function_ref<void()> otherwise) {
  auto branch = scf::IfOp::create(*this, condition, bool(otherwise));
  InsertionGuard guard(*this);
  setInsertionPoint(branch.thenYield());
  then();
  if (!otherwise)
    return;
  setInsertionPoint(branch.elseYield());
  otherwise();
}

scf::ForOp lowering::Builder::createLoop(Value from, Value to, Value step,
                                         ValueRange carried) {
  auto loop =
      scf::ForOp::create(*this, from, to, step, carried,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  annotateLoop(loop, /*mayHoist=*/true);
  return loop;
}

void lowering::Builder::annotateLoop(Operation *loop, bool mayHoist) {
  auto never = LLVM::LoopUnrollAttr::get(getContext(), getBoolAttr(true), {},
                                         {}, {}, {}, {}, {});
  auto licm = mayHoist
                  ? LLVM::LoopLICMAttr()
                  : getAttr<LLVM::LoopLICMAttr>(getBoolAttr(true), BoolAttr());
  loop->setAttr("loop_annotation",
                LLVM::LoopAnnotationAttr::get(getContext(), {}, {}, {}, never,
                                              {}, licm, {}, {}, {}, {}, {}, {},
                                              {}, {}, {}));
}

scf::ForOp lowering::Builder::loop(Value from, Value to, Value step,
                                   function_ref<void(Int)> body) {
  scf::ForOp loop = createLoop(from, to, step);
  InsertionGuard guard(*this);
  setInsertionPointToEnd(loop.getBody());
  body(wrap(loop.getInductionVar()));
  scf::YieldOp::create(*this);
  return loop;
}

static StringRef getConstraint(Type type) {
  if (type.isF32())
    return "f";
  unsigned bits = type.isIntOrFloat() ? type.getIntOrFloatBitWidth() : 64;
  return bits == 1 ? "b" : bits == 16 ? "h" : bits == 32 ? "r" : "l";
}

Value lowering::Builder::createPtx(StringRef text, TypeRange results,
                                   ValueRange inputs, ValueRange tied,
                                   bool hasEffects) {
  SmallVector<std::string> constraints;
  // Text of several lines may write an output before it reads an input.
  for (Type type : results)
    constraints.push_back(
        ((tied.empty() ? "=&" : "=") + getConstraint(type)).str());
  for (Type type : inputs.getTypes())
    constraints.push_back(getConstraint(type).str());
  for (size_t i : llvm::seq(tied.size()))
    constraints.push_back(std::to_string(i));
  SmallVector<Value> operands(inputs);
  llvm::append_range(operands, tied);
  Type type = results.empty() ? Type()
              : results.size() == 1
                  ? results[0]
                  : LLVM::LLVMStructType::getLiteral(getContext(),
                                                     llvm::to_vector(results));
  return LLVM::InlineAsmOp::create(*this, type, operands, text,
                                   llvm::join(constraints, ","), hasEffects,
                                   /*is_align_stack=*/false,
                                   LLVM::TailCallKind::None,
                                   LLVM::AsmDialectAttr(), ArrayAttr())
      .getRes();
}

SmallVector<Value> lowering::Builder::ptx(StringRef text, TypeRange results,
                                          ValueRange inputs, bool hasEffects) {
  Value result = createPtx(text, results, inputs, {}, hasEffects);
  return result ? fromStruct(result) : SmallVector<Value>();
}

Value lowering::Builder::purePtx(StringRef text, Type result,
                                 ValueRange inputs) {
  return createPtx(text, result, inputs, {}, /*hasEffects=*/false);
}

SmallVector<Value> lowering::Builder::update(StringRef text, ValueRange values,
                                             ValueRange inputs) {
  Value result =
      createPtx(text, values.getTypes(), inputs, values, /*hasEffects=*/true);
  if (values.size() > 1)
    return fromStruct(result);
  return SmallVector<Value>(values.size(), result);
}

Value lowering::Builder::toVector(ValueRange elements) {
  if (elements.size() == 1)
    return elements[0];
  Value vector = LLVM::PoisonOp::create(
      *this, VectorType::get(int64_t(elements.size()), elements[0].getType()));
  for (auto [i, element] : llvm::enumerate(elements))
    vector =
        LLVM::InsertElementOp::create(*this, vector, element, i32(int64_t(i)));
  return vector;
}

SmallVector<Value> lowering::Builder::fromVector(Value vector) {
  auto type = dyn_cast<VectorType>(vector.getType());
  if (!type)
    return {vector};
  return llvm::map_to_vector(llvm::seq(type.getNumElements()), [&](int64_t i) {
    return Value(LLVM::ExtractElementOp::create(*this, vector, i32(i)));
  });
}

Value lowering::Builder::toStruct(ValueRange fields) {
  Value aggregate = LLVM::PoisonOp::create(
      *this, LLVM::LLVMStructType::getLiteral(
                 getContext(), llvm::to_vector(fields.getTypes())));
  for (auto [i, field] : llvm::enumerate(fields))
    aggregate =
        LLVM::InsertValueOp::create(*this, aggregate, field, int64_t(i));
  return aggregate;
}

SmallVector<Value> lowering::Builder::fromStruct(Value aggregate) {
  auto type = dyn_cast<LLVM::LLVMStructType>(aggregate.getType());
  if (!type)
    return {aggregate};
  return llvm::map_to_vector(llvm::seq(type.getBody().size()), [&](size_t i) {
    return Value(LLVM::ExtractValueOp::create(*this, aggregate, int64_t(i)));
  });
}

Value lowering::Builder::roundToInteger(Value real, unsigned bits) {
  std::string text = "cvt.rni.s" + std::to_string(bits) + ".f32 $0, $1;";
  Value whole = wrap(purePtx(text, getI32Type(), real)).toWidth(bits);
  if (bits == 8)
    roundedBytes[whole] = real;
  return whole;
}

Value lowering::Builder::packWord(ValueRange elements) {
  auto reals = llvm::map_to_vector(
      elements, [&](Value element) { return roundedBytes.lookup(element); });
  if (reals.size() != 4 || llvm::is_contained(reals, Value()))
    return bitcast(
        toVector(elements),
        getIntegerType(elements.size() *
                       elements[0].getType().getIntOrFloatBitWidth()));
  // ptxas makes this two instructions. One conversion at a time takes seven.
  Value word = i32(0);
  for (size_t low : {2, 0})
    word = purePtx("{\n\t.reg .s32 high, low;\n\tcvt.rni.s32.f32 high, $1;\n\t"
                   "cvt.rni.s32.f32 low, $2;\n\t"
                   "cvt.pack.sat.s8.s32.b32 $0, high, low, $3;\n\t}",
                   getI32Type(), {reals[low + 1], reals[low], word});
  return word;
}

SmallVector<Value> lowering::Builder::pack(ValueRange elements) {
  size_t bits = elements[0].getType().getIntOrFloatBitWidth();
  if (bits > 32)
    return llvm::to_vector(elements);
  size_t perWord = std::min(32 / bits, elements.size());
  SmallVector<Value> words;
  for (size_t i = 0; i < elements.size(); i += perWord)
    words.push_back(packWord(elements.slice(i, perWord)));
  return words;
}

SmallVector<Value> lowering::Builder::unpack(ValueRange words, Type element,
                                             size_t count) {
  auto perWord = int64_t(count / words.size());
  Type type = perWord == 1 ? element : VectorType::get(perWord, element);
  SmallVector<Value> elements;
  for (Value word : words)
    llvm::append_range(elements, fromVector(bitcast(word, type)));
  return elements;
}

Value lowering::Builder::createLocal(Type type) {
  Value one = i32(1);
  InsertionGuard guard(*this);
  setInsertionPointAfterValue(one);
  return LLVM::AllocaOp::create(*this, LLVM::LLVMPointerType::get(getContext()),
                                type, one);
}

Value lowering::Builder::createVariable() {
  Value variable = createLocal(getI32Type());
  InsertionGuard guard(*this);
  setInsertionPointAfterValue(variable);
  set(variable, LLVM::ZeroOp::create(*this, getI32Type()));
  return variable;
}

Int lowering::Builder::get(Value variable) {
  return wrap(LLVM::LoadOp::create(*this, getI32Type(), variable));
}

void lowering::Builder::set(Value variable, Value value) {
  LLVM::StoreOp::create(*this, value, variable);
}

std::string lowering::listOperands(size_t from, size_t count) {
  auto name = [](size_t i) { return "$" + std::to_string(i); };
  return llvm::join(llvm::map_range(llvm::seq(from, from + count), name), ", ");
}
