//===- State.h - What a jit::Kernel holds -----------------------*- C++ -*-===//
//
// No lock is held for the length of a call, so a callback may call the kernel,
// and one thread's interpreting does not hold up another's launches.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_JIT_STATE_H
#define TILEWRIGHT_LIB_JIT_STATE_H

#include "tilewright/Jit/Facts.h"
#include "tilewright/Jit/Kernel.h"
#include "tilewright/Jit/Module.h"

#include <mutex>

namespace tilewright::jit {

using Fault = Report::Fault;

inline mlir::LogicalResult fail(Report &report, Fault fault,
                                const llvm::Twine &message) {
  report.fault = fault;
  report.message = llvm::StringRef(message.str()).rtrim();
  return mlir::failure();
}

template <typename T>
mlir::FailureOr<T> orFail(llvm::Expected<T> value, Report &report,
                          Fault fault) {
  if (!value)
    return fail(report, fault, toString(value.takeError()));
  return std::move(*value);
}

inline mlir::LogicalResult check(llvm::Error error, Report &report,
                                 Fault fault = Fault::Run) {
  return error ? fail(report, fault, toString(std::move(error)))
               : mlir::success();
}

inline mlir::LogicalResult check(tw_status status, Report &report) {
  if (status == TW_OK)
    return mlir::success();
  return fail(report,
              status == TW_INVALID_ARGUMENT ? Fault::Argument : Fault::Run,
              tw_last_error());
}

/// A kernel's source with its diagnostics. It serves one thread at a time.
struct Parsed {
  std::string said;
  llvm::raw_string_ostream diagnostics{said};
  std::unique_ptr<KernelSource> source;

  std::string takeSaid() { return std::exchange(said, {}); }
};

/// The code for one device and one set of facts. The kernel shares it with the
/// launches that are being made, and the graphs that have captured it.
struct Code {
  ~Code();

  Gpu *gpu;
  bool isInPrimaryContext, mayNeedWorkspace;
  LoadedKernel kernel;
};

class Kernel::State {
public:
  mlir::LogicalResult open(llvm::StringRef name, llvm::StringRef bytes,
                           Report &report);

  /// A copy of the source for this thread alone.
  std::shared_ptr<Parsed> borrowSource();
  CompileOptions getCompileOptions(llvm::StringRef target = "") const;
  mlir::FailureOr<Compilation> compile(Parsed &own, const CompileOptions &how,
                                       Report &report);
  mlir::LogicalResult bind(llvm::ArrayRef<tw_arg> args, int64_t *dims,
                           Report &report) const;

  void interpret(llvm::ArrayRef<tw_arg> args, const Placement &placement,
                 Report &report);
  /// Null after a fault.
  std::shared_ptr<const Code> getCode(llvm::ArrayRef<tw_arg> args,
                                      const Placement &placement,
                                      Report &report);
  mlir::FailureOr<std::vector<Trial>> tune(llvm::ArrayRef<tw_arg> args,
                                           const Placement &placement,
                                           const TuneOptions &how,
                                           Report &report);

  KernelOptions options;
  /// It is only ever read.
  Parsed original;
  /// A module with no variants, and the one that was opened, if any.
  std::optional<Module> signature, compiled;

private:
  /// A device, a space of code, and then each tensor's facts.
  using Key = llvm::SmallVector<int64_t, 16>;

  std::shared_ptr<const Code> find(const Key &key) const;
  mlir::FailureOr<Module> compileOrRecall(llvm::ArrayRef<tw_arg> args,
                                          const Placement &placement,
                                          const Gpu &gpu, bool forAllSizes,
                                          Report &report);
  std::shared_ptr<const Code> load(const Key &key, llvm::ArrayRef<tw_arg> args,
                                   const Placement &placement, Gpu &gpu,
                                   Report &report);

  std::optional<FactFinder> facts;
  /// Lets threads compile once between them. Taken after `delayFork`.
  std::mutex loading;
  /// These need `lockTables`.
  std::shared_ptr<Parsed> spare;
  std::map<Key, std::shared_ptr<const Code>> loaded;
  std::vector<TunedChoice> tuned;
};

} // namespace tilewright::jit

#endif // TILEWRIGHT_LIB_JIT_STATE_H
