//===- Errors.h - Making errors, and passing them on ------------*- C++ -*-===//
//
// Nearly every call between a caller's tensors and a launch can fail, and its
// caller can only give up too. TRY and TAKE keep that out of the way, as
// TWI_TRY does in the runtime.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SUPPORT_ERRORS_H
#define TILEWRIGHT_SUPPORT_ERRORS_H

#include "tilewright/runtime.h"

#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/LogicalResult.h"

namespace tilewright {

using llvm::Error;
using llvm::Expected;
using llvm::formatv;

/// An error with any other code is the fault of the machine, or of the run.
constexpr std::errc badArgument = std::errc::invalid_argument,
                    badKernel = std::errc::executable_format_error;

inline Error fail(const llvm::Twine &message,
                  std::errc code = std::errc::io_error) {
  return llvm::createStringError(std::make_error_code(code), message);
}

inline Error toError(Error error) { return error; }
template <typename T>
Error toError(Expected<T> &value) {
  return value.takeError();
}
inline Error toError(tw_status status) {
  return status == TW_OK                 ? Error::success()
         : status == TW_INVALID_ARGUMENT ? fail(tw_last_error(), badArgument)
                                         : fail(tw_last_error());
}
/// It has no message, since MLIR's diagnostics have given the cause.
inline Error toError(llvm::LogicalResult result) {
  return llvm::failed(result) ? fail("", badKernel) : Error::success();
}

/// Puts `prefix` before the message of any error, and gives it `code`.
template <typename T>
Expected<T> restate(Expected<T> value, const llvm::Twine &prefix,
                    std::errc code = std::errc::io_error) {
  if (!value)
    return fail(prefix + toString(value.takeError()), code);
  return value;
}

} // namespace tilewright

/// Returns any error of its operand's from the enclosing function.
#define TRY(...)                                                               \
  do {                                                                         \
    if (llvm::Error tried = tilewright::toError(__VA_ARGS__))                  \
      return tried;                                                            \
  } while (false)

/// The same, and otherwise yields the value of an Expected or a FailureOr.
#define TAKE(...)                                                              \
  ({                                                                           \
    auto taken = (__VA_ARGS__);                                                \
    TRY(taken);                                                                \
    std::move(*taken);                                                         \
  })

#endif // TILEWRIGHT_SUPPORT_ERRORS_H
