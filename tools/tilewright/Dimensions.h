//===- Dimensions.h - The values of a kernel's dimensions -------*- C++ -*-===//

#ifndef TILEWRIGHT_TOOL_DIMENSIONS_H
#define TILEWRIGHT_TOOL_DIMENSIONS_H

#include "Errors.h"
#include "tilewright/IR/Tile.h"

namespace tilewright::cli {

/// Each dimension takes the first value that is offered, and remembers where it
/// came from, to explain a mismatch.
class Dimensions {
public:
  explicit Dimensions(tile::KernelOp kernel);

  bool contains(StringRef name) const { return is_contained(names, name); }
  ArrayRef<StringRef> getNames() const { return names; }

  /// Takes a value that was typed, for a name that `contains` accepts.
  LogicalResult bind(StringRef name, StringRef typed);
  /// Takes the values of the dimensions that stand alone in a tensor's shape.
  void bind(tile::ArgumentAttr argument, ArrayRef<int64_t> sizes);

  /// Fails if some dimension has no value. The methods below need them all.
  FailureOr<SmallVector<int64_t>> getValues() const;
  FailureOr<SmallVector<int64_t>> getSizes(tile::ArgumentAttr argument) const;
  LogicalResult check(tile::ArgumentAttr argument,
                      ArrayRef<int64_t> sizes) const;

private:
  struct Binding {
    int64_t value;
    StringRef origin;
  };

  tile::KernelOp kernel;
  SmallVector<StringRef> names;
  SmallVector<std::optional<Binding>> bindings;
};

/// An argument's type as the signature spells it, such as "f16[M, K]".
std::string describeType(tile::KernelOp kernel, tile::ArgumentAttr argument);

} // namespace tilewright::cli

#endif // TILEWRIGHT_TOOL_DIMENSIONS_H
