//===- BitField.h - Narrow integers as parts of wider ones ------*- C++ -*-===//
//
// A program cuts a weight from its byte with shifts and masks, one element at a
// time. Looking through those lets one instruction do that for two elements.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_LOWERING_BITFIELD_H
#define TILEWRIGHT_LIB_LOWERING_BITFIELD_H

#include "Builder.h"

namespace tilewright::lowering {

/// The integer `((word >> shift) & mask) ^ flip`.
struct BitField {
  /// `value` has at most 32 bits. At worst it is its own word.
  static BitField of(Value value);

  /// The bits that may be set.
  uint32_t getReach() const { return mask | flip; }

  Value word;
  uint32_t shift = 0, mask = 0, flip = 0;
};

/// Two fields of a byte or less, in the halves of one word.
class FieldPair {
public:
  FieldPair(Builder &builder, BitField low, BitField high);

  /// The bits `kept` of each field, with the bits `flipped` inverted.
  Int take(uint32_t kept, uint32_t flipped) const;

private:
  Builder &builder;
  BitField low, high;
  /// Each half starts with its field, before the mask and the flip.
  Int aligned;
};

} // namespace tilewright::lowering

#endif // TILEWRIGHT_LIB_LOWERING_BITFIELD_H
