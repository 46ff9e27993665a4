//===- Compile.h - From a kernel to a module --------------------*- C++ -*-===//

#ifndef TILEWRIGHT_DRIVER_COMPILE_H
#define TILEWRIGHT_DRIVER_COMPILE_H

#include "tilewright/Source/KernelSource.h"
#include "tilewright/Target/Target.h"

#include "llvm/Support/JSON.h"

namespace tilewright {

/// What holds for one tensor of a launch; docs/module-format.md defines each.
struct TensorFacts {
  int contiguousAxis = -1;
  bool aligned = false;
  bool wholeRows = false;

  bool operator==(const TensorFacts &other) const {
    return contiguousAxis == other.contiguousAxis && aligned == other.aligned &&
           wholeRows == other.wholeRows;
  }
};

/// By argument name. A tensor that is not listed is as the kernel declares it.
using Facts = std::map<std::string, TensorFacts>;

llvm::json::Object toObject(const Facts &facts);
bool fromJSON(const llvm::json::Value &value, TensorFacts &facts,
              llvm::json::Path path);

/// The least and the most that a dimension may be, by its name.
using SizeRanges = std::map<std::string, std::pair<int64_t, int64_t>>;

/// A setting that was measured to be the best for some launches.
struct TunedChoice {
  std::string target;
  Facts facts;
  SizeRanges sizes;
  Settings choice;
};

/// `LocatedCta` gives each op the line of the source that it came from.
enum class OutputKind : uint8_t { Module, Ptx, Cta, LocatedCta, Nvvm };

struct CompileOptions {
  /// Names, with commas between them.
  std::string target = "sm_90a";
  /// Text shows the variant for the expected tensors, with the default choices.
  OutputKind output = OutputKind::Module;
  /// Compiles for these tensors, with no variants for more awkward ones.
  std::optional<Facts> facts;
  /// Those among them that a module also has to take with rows of any length.
  std::vector<std::string> anyLength;
  /// Compiles only the variant that these values of the dimensions would take,
  /// within `smBudget` unless that is zero.
  std::optional<llvm::SmallVector<int64_t>> dims;
  int64_t smBudget = 0;
  /// The most variants that the cost model may make for different sizes.
  unsigned variants = 24;
  /// Chooses variants for these sizes only. They still take any others.
  SizeRanges sizes;
  std::vector<TunedChoice> tuned;
  /// Where a module has several variants, leaves them pending: described in
  /// full, but with a stand-in for their code. See `compilePending`.
  bool isOutline = false;
};

struct Compilation {
  /// The bytes of the module, or the text that was asked for.
  std::string output;
  /// The choices, each access's path, registers and shared memory, as text.
  std::string explanation;
};

/// Fails unless each range is for one of the kernel's dimensions, and holds a
/// size.
llvm::Error checkSizes(tile::KernelOp kernel, const SizeRanges &sizes);

/// What was `asked` for, or else what TILEWRIGHT_TARGET names, or `otherwise`.
std::string chooseTargets(llvm::StringRef asked, llvm::StringRef otherwise);

/// The targets in a list of names, from the newest. Empty after an error.
llvm::SmallVector<const Target *> findTargets(const KernelSource &source,
                                              llvm::StringRef names);

/// Errors and warnings go to the source's diagnostics. It uses all the cores.
mlir::FailureOr<Compilation> compile(const KernelSource &source,
                                     const CompileOptions &options);

/// A module with only the variant at `index` among an outline's `variants`.
/// It only reads `source`, so threads may share that.
llvm::Expected<std::string> compilePending(const KernelSource &source,
                                           const llvm::json::Array &variants,
                                           size_t index, std::string &warnings);

/// A module for each choice, with that one variant, or else the error.
/// `withReference` puts one in front for the defaults with no cluster, which
/// any SM budget allows. The whole fails only if ptxas cannot run.
llvm::Expected<std::vector<llvm::Expected<std::string>>>
compileEach(const KernelSource &source, const Facts &facts,
            const Target &target, llvm::ArrayRef<Settings> choices,
            bool withReference);

/// A module with no variants, which can check arguments but not run on a GPU.
std::string describeSignature(const KernelSource &source);

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_COMPILE_H
