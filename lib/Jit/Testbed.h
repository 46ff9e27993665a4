//===- Testbed.h - Trying kernels on copies of a call's tensors -*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_JIT_TESTBED_H
#define TILEWRIGHT_LIB_JIT_TESTBED_H

#include "tilewright/Gpu/Gpu.h"
#include "tilewright/IR/Tile.h"

namespace tilewright::jit {

/// The caller's own tensors are only ever read.
class Testbed {
public:
  /// `args` is in device memory and fits the kernel's signature.
  Testbed(GpuScope &gpu, tile::KernelOp kernel, llvm::ArrayRef<tw_arg> args,
          uint32_t smBudget)
      : gpu(gpu), kernel(kernel), originals(args), smBudget(smBudget) {}

  /// Makes enough copies that a launch finds no large tensors in L2.
  Error prepare();

  /// Runs `code` once. The first call's results are the reference. A later one
  /// says how its own differ, by more than the order of sums can explain.
  /// Any call says why, if the SM budget does not allow `code`.
  Expected<std::string> check(const tw_kernel *code);

  struct Replay {
    void *graph = nullptr;
    size_t launches = 0;
  };
  /// A graph that goes round the copies, for long enough to time.
  Expected<Replay> capture(const tw_kernel *code);
  /// Microseconds for each launch.
  Expected<double> time(Replay replay);

private:
  /// Bytes that some of the tensors cover.
  struct Span {
    char *start, *end;
  };
  static Span getSpan(const tw_tensor &tensor);
  Error addCopy();
  Error launch(const tw_kernel *code, size_t copy, void *stream);
  static HostTensor view(const tw_tensor &tensor, HostTensor &span);
  /// What the order of sums can change in any element of a result.
  Expected<double> getSlack(unsigned argument);
  Expected<std::string> compare(unsigned argument);

  GpuScope &gpu;
  tile::KernelOp kernel;
  llvm::ArrayRef<tw_arg> originals;
  uint32_t smBudget;
  /// They are apart, and in order.
  llvm::SmallVector<Span> spans;
  std::vector<llvm::SmallVector<tw_arg, 0>> copies;
  void *workspace = nullptr;
  uint64_t workspaceBytes = 0;
  /// The bytes of each written argument's span, after the first run and the
  /// latest. New memory would take longer to touch than to fill.
  std::map<unsigned, HostTensor> reference, latest;
  std::map<unsigned, double> slacks;
};

} // namespace tilewright::jit

#endif // TILEWRIGHT_LIB_JIT_TESTBED_H
