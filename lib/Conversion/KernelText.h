//===- KernelText.h - A kernel's text, op by op -----------------*- C++ -*-===//

#ifndef TILEWRIGHT_CONVERSION_KERNELTEXT_H
#define TILEWRIGHT_CONVERSION_KERNELTEXT_H

#include "Fusion.h"

namespace tilewright::conversion {

struct KernelFile {
  std::string text;
  /// For each line, the location of the op that it came from.
  llvm::SmallVector<mlir::Location> origins;
};

/// A value in the text. With no axes it is a scalar.
struct Tile {
  std::string name;
  mlir::Type element;
  Axes axes;
};

struct Line {
  std::string text;
  mlir::Operation *source;
};

/// The body of the grid or of a loop. It joins its parent's lines only when it
/// is whole, so they can grow meanwhile.
struct Scope {
  explicit Scope(Scope *parent = nullptr)
      : depth(parent ? parent->depth + 1 : 0) {}

  unsigned depth;
  std::vector<Line> lines;
  /// The terms that it has computed.
  llvm::DenseMap<const Term *, Tile> tiles;
};

/// Their names, with commas between.
std::string join(llvm::ArrayRef<Tile> tiles);

/// Adds single ops at the end of the current scope.
class KernelText {
public:
  /// `steps` spells the size of a tile along each axis.
  KernelText(llvm::ArrayRef<std::string> steps, mlir::Operation *source)
      : steps(steps), source(source) {}

  std::string spell(mlir::Type element, llvm::ArrayRef<Axis> axes) const;
  std::string spell(const Tile &tile) const {
    return spell(tile.element, tile.axes);
  }

  void line(const llvm::Twine &text) {
    scope->lines.push_back({text.str(), source});
  }
  std::string newName() { return "%" + std::to_string(values++); }
  Tile define(mlir::Type element, const Axes &axes, const llvm::Twine &text);
  Tile constant(mlir::TypedAttr value, const Axes &axes = {});
  Tile apply(llvm::StringRef name, llvm::ArrayRef<Tile> operands);
  Tile compare(llvm::StringRef name, llvm::StringRef predicate, const Tile &a,
               const Tile &b);
  Tile select(const Tile &condition, const Tile &a, const Tile &b);
  Tile convert(llvm::StringRef name, const Tile &tile, mlir::Type element);
  Tile reduce(llvm::StringRef kind, const Tile &tile, Axis axis);
  /// Broadcasts or transposes.
  Tile fit(const Tile &tile, const Axes &axes);

  /// Adds a finished scope, in braces.
  void nest(Scope &inner, const llvm::Twine &opening);

  /// The outermost scope, with a comment wherever the source changes.
  KernelFile finish() const;

protected:
  llvm::ArrayRef<std::string> steps;
  Scope file, *scope = &file;
  /// The op that new lines come from.
  mlir::Operation *source;

private:
  unsigned values = 0;
};

} // namespace tilewright::conversion

#endif // TILEWRIGHT_CONVERSION_KERNELTEXT_H
