//===- LaneTrade.h - Doubling the run that a thread holds -------*- C++ -*-===//
//
// Two lanes with neighbouring runs each hold a second run, a span further on.
// If one gives its second for the other's first, each has one run of twice the
// length. With four lanes and runs of two, as in an accumulator:
//
//   before:  0 0 1 1 2 2 3 3 | 0 0 1 1 2 2 3 3
//   after:   0 0 0 0 2 2 2 2 | 1 1 1 1 3 3 3 3
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_LOWERING_LANETRADE_H
#define TILEWRIGHT_LIB_LOWERING_LANETRADE_H

#include "Emitter.h"

namespace tilewright::lowering {

class LaneTrade {
public:
  /// The trade along `axis`, if lanes hold such runs.
  static std::optional<LaneTrade> find(const Layout &layout, unsigned axis);

  /// How many neighbours the lanes' first runs cover together.
  int64_t getSpan() const { return span; }
  const Layout &getResult() const { return result; }

  /// Returns the thread's parts in the resulting layout. All lanes must call
  /// it.
  SmallVector<Value> emit(Emitter &e, ArrayRef<Value> parts) const;

private:
  Layout source, result;
  unsigned axis = 0;
  int64_t span = 0;
  /// The bit in which two partners' lane numbers differ.
  int64_t laneBit = 0;
};

} // namespace tilewright::lowering

#endif // TILEWRIGHT_LIB_LOWERING_LANETRADE_H
