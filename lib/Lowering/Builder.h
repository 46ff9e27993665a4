//===- Builder.h - Scalar code for one thread -------------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_LOWERING_BUILDER_H
#define TILEWRIGHT_LIB_LOWERING_BUILDER_H

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::lowering {

using llvm::ArrayRef;
using llvm::SmallVector;
using mlir::Type;
using mlir::Value;
using mlir::ValueRange;

class Builder;

/// An integer of the generated code. Its operators emit instructions, so that
/// address arithmetic reads as arithmetic. Division, right shifts and `below`
/// are unsigned; the other comparisons are signed.
class Int : public Value {
public:
  /// The right side of an operator: a value, or a constant of the left's type.
  struct Operand {
    // NOLINTBEGIN(google-explicit-constructor)
    Operand(Value value) : value(value) {}
    Operand(int64_t constant) : constant(constant) {}
    // NOLINTEND(google-explicit-constructor)
    Value value;
    int64_t constant = 0;
  };

  Int() = default;
  Int(Builder &builder, Value value) : Value(value), builder(&builder) {}

  Int operator+(Operand other) const;
  Int operator-(Operand other) const;
  Int operator*(Operand other) const;
  Int operator/(Operand other) const;
  Int operator%(Operand other) const;
  Int operator&(Operand other) const;
  Int operator|(Operand other) const;
  Int operator^(Operand other) const;
  Int operator<<(Operand other) const;
  Int operator>>(Operand other) const;

  Int equals(Operand other) const;
  Int differs(Operand other) const;
  Int less(Operand other) const;
  Int atLeast(Operand other) const;
  Int below(Operand other) const;

  Int min(Operand other) const;
  Int max(Operand other) const;
  /// This value where `condition` holds, and `otherwise` elsewhere.
  Int onlyIf(Value condition, Operand otherwise) const;

  /// Truncates, or extends with zeros.
  Int toWidth(unsigned bits) const;
  Int signExtendTo64() const;

private:
  Value resolve(Operand other) const;
  template <typename Op>
  Int apply(Operand other, std::optional<int64_t> identity = {}) const;
  Int compare(mlir::LLVM::ICmpPredicate predicate, Operand other) const;

  Builder *builder = nullptr;
};

/// Builds the body of one function, from the LLVM, NVVM and scf dialects.
class Builder : public mlir::ImplicitLocOpBuilder {
public:
  Builder(mlir::Location location, mlir::Block *entry);

  Value constant(mlir::TypedAttr value);
  Int integer(int64_t value, Type type);
  Int i32(int64_t value) { return integer(value, getI32Type()); }
  Int i64(int64_t value) { return integer(value, getI64Type()); }
  Int truth(bool value) { return integer(value, getI1Type()); }
  Value f32(float value) { return constant(getF32FloatAttr(value)); }
  Int wrap(Value value) { return {*this, value}; }

  Value bitcast(Value value, Type type);
  /// The 32 bits by which PTX names a place in shared memory.
  Int toAddress(Value pointer);
  Value select(Value condition, Value chosen, Value otherwise);

  void when(Value condition, llvm::function_ref<void()> then,
            llvm::function_ref<void()> otherwise = nullptr);
  /// A loop that is never unrolled. Leaves the body empty.
  mlir::scf::ForOp createLoop(Value from, Value to, Value step,
                              ValueRange carried = {});
  mlir::scf::ForOp loop(Value from, Value to, Value step,
                        llvm::function_ref<void(Int)> body);
  /// Keeps LLVM from unrolling `loop`, and perhaps from lifting work out of it.
  void annotateLoop(mlir::Operation *loop, bool mayHoist);

  /// Inline PTX. Its operands are numbered outputs first, and take registers by
  /// their types. The outputs of `update` start with the values given.
  SmallVector<Value> ptx(llvm::StringRef text, mlir::TypeRange results,
                         ValueRange inputs, bool hasEffects);
  Value purePtx(llvm::StringRef text, Type result, ValueRange inputs);
  SmallVector<Value> update(llvm::StringRef text, ValueRange values,
                            ValueRange inputs = {});
  /// Hides where a value comes from, so that what is computed from it is not
  /// hoisted out of loops and kept in registers.
  Int opaque(Int value) { return wrap(update("", value)[0]); }

  /// ptxas moves no arithmetic across this. It only ticks a profiler's counter.
  void holdOrder() { update("pmevent 0;", {}); }

  /// Joins elements into 32-bit words, or into one narrower integer.
  SmallVector<Value> pack(ValueRange elements);
  /// An f32, rounded to nearest even and clamped to a signed integer's range.
  Value roundToInteger(Value real, unsigned bits);
  SmallVector<Value> unpack(ValueRange words, Type element, size_t count);
  Value toVector(ValueRange elements);
  SmallVector<Value> fromVector(Value vector);
  Value toStruct(ValueRange fields);
  SmallVector<Value> fromStruct(Value aggregate);

  /// A 32-bit variable that starts at zero. LLVM keeps it in a register.
  Value createVariable();
  /// Memory of the thread's own, for the whole function.
  Value createLocal(Type type);
  Int get(Value variable);
  void set(Value variable, Value value);

protected:
  mlir::Block *entry;

private:
  Value createPtx(llvm::StringRef text, mlir::TypeRange results,
                  ValueRange inputs, ValueRange tied, bool hasEffects);

  Value packWord(ValueRange elements);

  llvm::DenseMap<mlir::Attribute, Value> constants;
  /// The f32 that each result of `roundToInteger` with 8 bits came from.
  llvm::DenseMap<Value, Value> roundedBytes;
};

/// Names `count` operands of inline PTX, as in "$2, $3, $4".
std::string listOperands(size_t from, size_t count);

} // namespace tilewright::lowering

#endif // TILEWRIGHT_LIB_LOWERING_BUILDER_H
