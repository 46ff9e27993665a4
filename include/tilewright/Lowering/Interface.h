//===- Interface.h - What a lowered kernel asks of a launch -----*- C++ -*-===//

#ifndef TILEWRIGHT_LOWERING_INTERFACE_H
#define TILEWRIGHT_LOWERING_INTERFACE_H

#include "mlir/IR/Location.h"

namespace tilewright {

/// On each gpu.module that lowering makes: a dictionary with the manifest's
/// fields for the variant, as docs/module-format.md names them. It has
/// `entry`, `threads`, `shared_bytes`, `cluster`, `early_launch`, `persistent`,
/// `facts`, `params` and, if it needs them, `distinct` and `workspace`.
constexpr llvm::StringLiteral launchAttrName = "tilewright.launch";

/// The comment that stands before the PTX of the `tile.ptx` at `location`.
std::string getPtxMarker(mlir::Location location);

} // namespace tilewright

#endif // TILEWRIGHT_LOWERING_INTERFACE_H
