//===- Parameters.h - Aliases that -D can set -------------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_SOURCE_PARAMETERS_H
#define TILEWRIGHT_LIB_SOURCE_PARAMETERS_H

#include "mlir/AsmParser/AsmParserState.h"
#include "llvm/Support/Error.h"

namespace tilewright {

/// An alias of an integer, a boolean, a float, a string or a scalar type.
struct Parameter {
  /// With its `#` or `!`, where it is defined in the text that was parsed.
  llvm::StringRef alias;
  /// One of these is set.
  mlir::Attribute value;
  mlir::Type type;

  llvm::StringRef getName() const { return alias.drop_front(); }

  /// Its value, as one would type it after `-D`.
  std::string formatValue() const;

  /// The MLIR for what was typed after `-D`, in the type of the default.
  llvm::Expected<std::string> toSource(llvm::StringRef typed) const;
};

/// The parameters that a parse has met, even one that failed, in file order.
llvm::SmallVector<Parameter> getParameters(const mlir::AsmParserState &state);

/// The attribute for what was typed after `-D schedule.KEY=`: an integer, a
/// boolean, a string, or a list of those. The verifier judges it.
mlir::Attribute parseScheduleValue(llvm::StringRef typed,
                                   mlir::MLIRContext *context);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_SOURCE_PARAMETERS_H
