//===- ElementType.h - The types that tensors hold --------------*- C++ -*-===//
//
// On the host an element of any type is its bit pattern, zero-extended to 64
// bits. Code that only moves elements then never asks what they are, and keeps
// even the payload of a NaN.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TENSOR_ELEMENTTYPE_H
#define TILEWRIGHT_TENSOR_ELEMENTTYPE_H

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace tilewright {

using Bits = uint64_t;

/// A row of the table of types. Rows are unique, so compare their addresses.
struct ElementType {
  /// As MLIR and a module's manifest spell it.
  llvm::StringRef name;
  unsigned width;
  /// Null for an integer. An f32 holds every value of each float type.
  const llvm::fltSemantics *semantics;
  /// NumPy's kind and size, such as "f2"; empty if NumPy lacks the type.
  llvm::StringRef npyCode;
  llvm::StringRef safetensorsCode;

  static llvm::ArrayRef<ElementType> all();
  /// Null if no type has this name.
  static const ElementType *named(llvm::StringRef name);

  bool isFloat() const { return semantics != nullptr; }
  bool isFp8() const { return isFloat() && width == 8; }
  unsigned getBytes() const { return (width + 7) / 8; }

  llvm::APInt toInteger(Bits bits) const { return llvm::APInt(width, bits); }
  /// Exact.
  float toFloat(Bits bits) const;
  /// Rounds to nearest even. Overflow gives infinity, except in fp8, where it
  /// and infinity give the largest finite value, as PTX's cvt.satfinite does.
  Bits fromFloat(float value) const;
  /// An element as text that reads back to the same value.
  std::string format(Bits bits) const;
};

} // namespace tilewright

#endif // TILEWRIGHT_TENSOR_ELEMENTTYPE_H
