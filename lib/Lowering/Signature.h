//===- Signature.h - The entry point's parameters and facts -----*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_LOWERING_SIGNATURE_H
#define TILEWRIGHT_LIB_LOWERING_SIGNATURE_H

#include "tilewright/IR/Tile.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <map>

namespace tilewright::lowering {

/// The type in which a thread holds `type`, and that in which memory does.
mlir::Type getRegisterType(mlir::Type type);
mlir::Type getMemoryType(mlir::Type type);

/// Adds a parameter to the entry point when the code first needs it, and notes
/// which facts the code relies on. A variant thus asks no more of a launch than
/// it has to.
class Signature {
public:
  Signature(tile::KernelOp kernel, mlir::Block *entry)
      : kernel(kernel), entry(entry), builder(kernel) {}

  mlir::Value getPointer(unsigned argument);
  mlir::Value getStride(unsigned argument, unsigned axis);
  mlir::Value getDim(unsigned dim);
  mlir::Value getScalar(unsigned argument);
  /// What TMA does with them. f32 is rounded to TF32.
  enum class Elements : uint8_t { Moved, Rounded, Added };
  /// With `remainder`, the box has only the lines that are left at the edge.
  mlir::Value getTensorMap(unsigned argument, llvm::ArrayRef<int64_t> axes,
                           llvm::ArrayRef<int64_t> box, int64_t swizzle,
                           Elements elements, bool remainder = false);
  llvm::ArrayRef<mlir::Value> getTensorMaps() const { return tensorMaps; }

  /// The workspace is in units of a descriptor's size. The first holds the tile
  /// counter, and descriptor `i` of block `b` is in unit `1 + i * blocks + b`.
  static constexpr int64_t workspaceUnit = 128;
  mlir::Value getWorkspace();
  /// Gives each block `count` more descriptors, and returns the first's number.
  int64_t reserveDescriptors(int64_t count);

  /// Each level includes those before it.
  enum class Reliance : uint8_t { Contiguous, Aligned, WholeRows };
  void relyOn(unsigned argument, Reliance level);

  /// Gives `function` its type, and returns the manifest's `params`, `facts`,
  /// `distinct` and `workspace`.
  mlir::NamedAttrList finish(mlir::LLVM::LLVMFuncOp function);

private:
  using Field = std::pair<llvm::StringRef, int64_t>;
  mlir::Value get(llvm::StringRef kind, mlir::Type type,
                  llvm::ArrayRef<Field> fields, mlir::NamedAttrList more = {});

  tile::KernelOp kernel;
  mlir::Block *entry;
  mlir::Builder builder;
  llvm::SmallVector<mlir::Attribute> parameters;
  llvm::SmallVector<mlir::Value> tensorMaps;
  std::map<unsigned, Reliance> reliances;
  bool hasWorkspace = false;
  int64_t descriptors = 0;
};

} // namespace tilewright::lowering

#endif // TILEWRIGHT_LIB_LOWERING_SIGNATURE_H
