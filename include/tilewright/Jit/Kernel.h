//===- Kernel.h - A kernel that compiles when it is called ------*- C++ -*-===//

#ifndef TILEWRIGHT_JIT_KERNEL_H
#define TILEWRIGHT_JIT_KERNEL_H

#include "tilewright/Jit/Facade.h"
#include "tilewright/Jit/Facts.h"
#include "tilewright/Jit/Module.h"

#include <mutex>

namespace tilewright::jit {

class Outline;

using Args = llvm::ArrayRef<tw_arg>;

/// The one way from tensors to a launch. Any thread may call any method. No
/// lock is held for the length of a call, so a callback may call one too.
class Kernel {
public:
  /// `bytes` is text, bytecode or a module, and `name` is for messages.
  /// `diagnostics` are those of `getSource`.
  static Expected<std::unique_ptr<Kernel>> open(llvm::StringRef name,
                                                llvm::StringRef bytes,
                                                KernelOptions options,
                                                llvm::raw_ostream &diagnostics);

  const KernelSource &getSource() const { return *source; }
  /// A module with no variants, for checking arguments and sizing them.
  const Module &getSignature() const { return signature; }
  /// The module that was opened, if it was not a source.
  const std::optional<Module> &getModule() const { return compiled; }

  /// Runs the interpreter, or enqueues a launch. The first launch with a new
  /// set of facts about its tensors plans all the variants, and the first to
  /// take a variant compiles that one, unless the cache has the result.
  Error run(Args args, const Placement &placement, Report &report);
  /// What `run` would launch.
  Expected<tw_launch_plan> plan(Args args, const Placement &placement,
                                Report &report);

  /// Finds the quickest setting for these arguments, which it leaves as they
  /// are. Later launches use it, and it is saved if there is a `tuningPath`.
  /// Returns the trials, the best first.
  Expected<std::vector<Trial>> tune(Args args, const Placement &placement,
                                    const TuneOptions &how);

  /// What `tilewright compile` would write, or with `args`, only the variant
  /// that they would take. It needs no GPU.
  Expected<std::string> compile(OutputKind output, Report &report,
                                std::optional<Args> args = std::nullopt,
                                uint32_t smBudget = 0);

private:
  /// MLIR's context serves one thread at a time.
  struct SourceCopy {
    std::string said;
    llvm::raw_string_ostream diagnostics{said};
    std::unique_ptr<KernelSource> source;
  };
  /// The code for one device and one set of facts. The kernel shares it with
  /// the launches that are being made, and the graphs that have captured it.
  struct Code {
    ~Code();
    Gpu *gpu;
    bool isInPrimaryContext, mayNeedWorkspace;
    LoadedKernel kernel;
    /// Null if no variant is pending.
    std::shared_ptr<Outline> outline;
  };
  using CodeRef = std::shared_ptr<const Code>;
  /// A device, a space of code, and then each tensor's facts.
  using Key = llvm::SmallVector<int64_t, 16>;

  std::shared_ptr<SourceCopy> borrowSource();
  /// Checks `args`, and gives the values of the dimensions.
  Expected<llvm::SmallVector<int64_t>> bind(Args args) const;
  Expected<CompileOptions> specialize(const Gpu *gpu, std::optional<Args> args,
                                      uint32_t smBudget, bool isForOneCall);
  Expected<std::string> compile(const CompileOptions &how, Report &report);
  Error interpret(Args args, const Placement &placement, Report &report);

  CodeRef find(const Key &key) const;
  /// With no `args`, the code is for any tensors.
  Expected<CodeRef> load(Gpu &gpu, uint64_t space, std::optional<Args> args,
                         const Placement &placement, Report &report);
  Expected<CodeRef> getCode(Args args, const Placement &placement,
                            Report &report);
  /// Has the `runtime` plan or launch. If the variant that it picks is pending,
  /// this supplies the code, and has it try again.
  Error call(const Code &code, Args args, const tw_launch_options &how,
             Report &report, llvm::function_ref<tw_status()> runtime) const;
  Expected<tw_launch_plan> plan(const Code &code, Args args,
                                const tw_launch_options &how,
                                Report &report) const;

  KernelOptions options;
  /// It is only ever read.
  std::unique_ptr<KernelSource> source;
  Module signature;
  std::optional<Module> compiled;
  std::optional<FactFinder> facts;
  /// Lets threads compile once between them. Taken after `delayFork`.
  std::mutex loading;
  /// These need `lockTables`.
  std::shared_ptr<SourceCopy> spare;
  std::map<Key, CodeRef> loaded;
  std::vector<TunedChoice> tuned;
};

} // namespace tilewright::jit

#endif // TILEWRIGHT_JIT_KERNEL_H
