//===- Errors.h - How the tool reports failure ------------------*- C++ -*-===//
//
// Whatever fails prints its own message, as MLIR's diagnostics do, so callers
// only pass the failure on.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TOOL_ERRORS_H
#define TILEWRIGHT_TOOL_ERRORS_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/WithColor.h"

namespace tilewright::cli {

using llvm::formatv;
using llvm::outs;
using namespace mlir;

inline LogicalResult fail(const Twine &message) {
  outs().flush();
  llvm::WithColor::error(llvm::errs(), "tilewright") << message << '\n';
  return failure();
}

/// The value, or failure once the error has been printed after `prefix`.
template <typename T>
FailureOr<T> orFail(llvm::Expected<T> value, const Twine &prefix = "") {
  if (!value)
    return fail(prefix + toString(value.takeError()));
  return std::move(*value);
}

inline LogicalResult check(llvm::Error error) {
  return error ? fail(toString(std::move(error))) : success();
}

} // namespace tilewright::cli

#endif // TILEWRIGHT_TOOL_ERRORS_H
