//===- Variant.h - One compiled version of a kernel -------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_DRIVER_VARIANT_H
#define TILEWRIGHT_LIB_DRIVER_VARIANT_H

#include "tilewright/Driver/Compile.h"
#include "tilewright/Target/Ptx.h"

namespace tilewright {

struct Variant {
  /// A module that holds the kernel's finished `cta` code.
  mlir::OwningOpRef<mlir::ModuleOp> cta;
  /// See launchAttrName.
  mlir::DictionaryAttr launch;
  /// The NVVM code is kept only when it is the output.
  std::string nvvm, ptx;
  Assembly assembly;

  tile::KernelOp getKernel() const {
    return llvm::cast<tile::KernelOp>(cta.get().getBody()->front());
  }
};

/// The bytes of a .twm file.
std::string writeModule(tile::KernelOp source, llvm::ArrayRef<Variant> variants,
                        const CompileOptions &options);

/// What `--explain` prints.
std::string explain(llvm::ArrayRef<Variant> variants);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_DRIVER_VARIANT_H
