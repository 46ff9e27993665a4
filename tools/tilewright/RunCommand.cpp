//===- RunCommand.cpp - tilewright run ------------------------------------===//

#include "Call.h"
#include "Files.h"
#include "Reference.h"
#include "Timing.h"
#include "tilewright/Support/Folders.h"
#include "tilewright/Tensor/TensorFile.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace tilewright;
using namespace tilewright::cli;
namespace fs = llvm::sys::fs;

static constexpr StringLiteral helpText = R"(
An ARG is one of:
  NAME=FILE.npy                  a tensor
  NAME=FILE.safetensors:TENSOR   a tensor
  NAME=NUMBER                    a scalar, or the value of a dimension

Each tensor that the kernel writes is saved as DIR/NAME.npy, or as
DIR/NAME.safetensors if NumPy lacks its type. No input file is changed.

Examples:
  tilewright run kernels/int_matmul.mlir a=a.npy b=b.npy --out result
  tilewright run kernels/gemm.mlir a=x.safetensors:x b=w.safetensors:weight \
      --transpose b c=y.safetensors:y alpha=1 beta=0 --out result
  tilewright run kernels/gemm.mlir --random M=1024,N=1024,K=1024 --check --time
)";

namespace {
enum class Where : uint8_t { Any, Cpu, Cuda };

struct Options : LaunchOptions {
  Options()
      : LaunchOptions("run", "Run a kernel or a module, on the GPU or the CPU",
                      helpText, "a kernel or a module") {}

  cl::opt<Where> device{
      "device", in, cl::init(Where::Any),
      cl::desc("Where to run; by default the GPU, if there is one"),
      cl::values(clEnumValN(Where::Cpu, "cpu", "The interpreter"),
                 clEnumValN(Where::Cuda, "cuda", "An NVIDIA GPU"))};
  cl::opt<std::string> directory{
      "out", in, cl::value_desc("DIR"),
      cl::desc("Where to save results; optional with --check or --time")};
  cl::opt<bool> check{"check", in,
                      cl::desc("Compare the GPU with the interpreter")};
  cl::opt<bool> time{"time", in, cl::desc("Print µs, TFLOPS and GB/s")};
  cl::opt<bool> explain{"explain", in, cl::desc(explainHelp)};
};
} // namespace

static Error checkOptions(const Options &options) {
  if (options.directory.empty() && !options.check && !options.time)
    return fail("run needs --out DIR for its results, or --check or --time");
  if (fs::exists(options.directory) && !fs::is_directory(options.directory))
    return fail("--out takes a directory, but " + options.directory +
                " is a file");
  if (options.check && options.device == Where::Cpu)
    return fail("--check compares the GPU with the interpreter, so it cannot "
                "take --device cpu");
  return Error::success();
}

/// Null stands for the CPU. Prints the choice.
static Expected<Gpu *> chooseDevice(const Options &options) {
  std::string reason;
  if (options.device != Where::Cpu) {
    bool present = false;
    Expected<Gpu *> gpu = Gpu::getFirst(present);
    if (gpu) {
      outs() << "device: cuda (" << (*gpu)->getName() << ")\n";
      return *gpu;
    }
    std::string cause = toString(gpu.takeError());
    if (options.check || options.device == Where::Cuda)
      return fail((options.check ? "--check" : "--device cuda") +
                  Twine(" needs a GPU: ") + cause);
    if (present)
      reason = " (not the GPU: " + cause + ")";
  }
  outs() << "device: cpu" << reason << '\n';
  return nullptr;
}

static Error runOnCpu(const Options &options, Call &call) {
  if (options.explain && call.kernel->getModule())
    outs() << "launch: no variant; the interpreter runs the module's source\n";
  else if (options.explain)
    TAKE(call.compile(OutputKind::Module, /*explains=*/true));
  TRY(interp::run(call.op, call.arguments, interp::Fp8Sums::InF32, outs()));
  if (!options.time)
    return Error::success();
  // Further runs would change the result of a kernel that works in place.
  interp::Arguments scratch = TAKE(call.arguments.clone());
  return reportTime(call.op, scratch, [&](int64_t count) -> Error {
    while (count-- > 0)
      TRY(interp::run(call.op, scratch));
    return Error::success();
  });
}

static Error runOnGpu(const Options &options, Call &call, Gpu &gpu) {
  TRY(call.moveTo(gpu));
  if (options.explain)
    TRY(call.explain());
  std::optional<Reference> reference;
  if (options.check)
    reference = TAKE(Reference::compute(call.op, call.arguments));
  // The results come back before timing runs the kernel again.
  TRY(call.launch(1));
  TRY(call.download());
  if (reference)
    TRY(reference->compare(call.arguments, "on the GPU", outs()));
  if (!options.time)
    return Error::success();
  return reportTime(call.op, call.arguments,
                    [&](int64_t count) { return call.launch(count); });
}

/// A file for each tensor that is `out`, or that the kernel stores to.
static SmallVector<Output> planOutputs(tile::KernelOp kernel,
                                       const interp::Arguments &arguments,
                                       StringRef directory) {
  SmallVector<Output> outputs;
  for (auto [index, value] : llvm::enumerate(arguments.values)) {
    tile::ArgumentAttr argument = kernel.getArgument(index);
    if (!argument.getOut() && !tile::isWritten(kernel, index))
      continue;
    StringRef name = argument.getName();
    bool isNpy = !value.getType().npyCode.empty();
    SmallString<128> path = directory;
    llvm::sys::path::append(path, name + (isNpy ? ".npy" : ".safetensors"));
    outputs.push_back({path.c_str(), [=, tensor = &value](raw_ostream &out) {
                         isNpy ? writeNpy(out, *tensor)
                               : writeSafetensors(out, *tensor, name);
                       }});
  }
  return outputs;
}

static Error save(ArrayRef<Output> outputs, StringRef directory) {
  TRY(makeFolder(directory));
  TRY(writeOutputs(outputs));
  for (const Output &output : outputs)
    outs() << "wrote " << output.path << '\n';
  return Error::success();
}

Error cli::runCommand(ArrayRef<const char *> words) {
  Options options;
  TRY(options.parse(words));
  TRY(checkOptions(options));
  Call call;
  TRY(call.open(options, options.path, {options.definitions}));
  TRY(call.bind(options));
  bool saves = !options.directory.empty();
  SmallVector<Output> outputs =
      planOutputs(call.op, call.arguments, options.directory);
  if (saves)
    TRY(checkOutputs(outputs, call.inputFiles));
  Gpu *gpu = TAKE(chooseDevice(options));
  outs().flush();
  TRY(gpu ? runOnGpu(options, call, *gpu) : runOnCpu(options, call));
  return saves ? save(outputs, options.directory) : Error::success();
}
