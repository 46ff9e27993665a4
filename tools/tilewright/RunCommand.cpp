//===- RunCommand.cpp - tilewright run ------------------------------------===//

#include "Files.h"
#include "GpuCall.h"
#include "Reference.h"
#include "Timing.h"
#include "tilewright/Driver/TuningFile.h"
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
enum class Device : uint8_t { Any, Cpu, Cuda };

struct Options : LaunchOptions {
  Options()
      : LaunchOptions("run", "Run a kernel or a module, on the GPU or the CPU",
                      helpText) {}

  cl::opt<Device> device{
      "device", in, cl::init(Device::Any),
      cl::desc("Where to run; by default the GPU, if there is one"),
      cl::values(clEnumValN(Device::Cpu, "cpu", "The interpreter"),
                 clEnumValN(Device::Cuda, "cuda", "An NVIDIA GPU"))};
  cl::opt<std::string> directory{
      "out", in, cl::value_desc("DIR"),
      cl::desc("Where to save results; optional with --check or --time")};
  cl::opt<std::string> tuning{"tuning", in, cl::value_desc("FILE"),
                              cl::desc(tuningHelp)};
  cl::opt<bool> check{"check", in,
                      cl::desc("Compare the GPU with the interpreter")};
  cl::opt<bool> time{"time", in, cl::desc("Print µs, TFLOPS and GB/s")};
  cl::opt<bool> explain{"explain", in, cl::desc(explainHelp)};
};

/// One run, from its bound arguments to its results, which replace them.
struct Run {
  const Options &options;
  Program &program;
  tile::KernelOp kernel;
  interp::Arguments &arguments;

  LogicalResult onCpu();
  LogicalResult onGpu(Gpu &gpu);
};
} // namespace

static LogicalResult checkOptions(const Options &options) {
  if (options.path.empty())
    return fail("run needs a kernel or a module; see 'tilewright run --help'");
  if (options.directory.empty() && !options.check && !options.time)
    return fail("run needs --out DIR for its results, or --check or --time");
  if (fs::exists(options.directory) && !fs::is_directory(options.directory))
    return fail("--out takes a directory, but " + options.directory +
                " is a file");
  if (options.check && options.device == Device::Cpu)
    return fail("--check compares the GPU with the interpreter, so it cannot "
                "take --device cpu");
  return success();
}

/// Null stands for the CPU. Prints the choice.
static FailureOr<Gpu *> chooseDevice(const Options &options) {
  std::string reason;
  if (options.device != Device::Cpu) {
    bool present = false;
    llvm::Expected<Gpu *> gpu = Gpu::getFirst(present);
    if (gpu) {
      outs() << "device: cuda (" << (*gpu)->getName() << ")\n";
      return *gpu;
    }
    std::string cause = toString(gpu.takeError());
    if (options.check || options.device == Device::Cuda)
      return fail((options.check ? "--check" : "--device cuda") +
                  Twine(" needs a GPU: ") + cause);
    if (present)
      reason = " (not the GPU: " + cause + ")";
  }
  outs() << "device: cpu" << reason << '\n';
  return static_cast<Gpu *>(nullptr);
}

LogicalResult Run::onCpu() {
  if (options.explain && program.module) {
    outs() << "launch: no variant; the interpreter runs the module's source\n";
  } else if (options.explain) {
    FailureOr<Compilation> compiled = options.compileFor(
        program, arguments, options.tuning, OutputKind::Module);
    if (failed(compiled))
      return failure();
    outs() << compiled->explanation;
  }
  if (failed(
          interp::run(kernel, arguments, interp::Fp8Sums::InF32, llvm::outs())))
    return failure();
  if (!options.time)
    return success();
  // Further runs would change the result of a kernel that works in place.
  FailureOr<interp::Arguments> scratch = orFail(arguments.clone());
  if (failed(scratch))
    return failure();
  return reportTime(kernel, *scratch, [&](int64_t count) {
    while (count-- > 0)
      if (failed(interp::run(kernel, *scratch)))
        return failure();
    return success();
  });
}

LogicalResult Run::onGpu(Gpu &gpu) {
  if (!options.tuning.empty() && failed(orFail(readFile(options.tuning))))
    return failure();
  FailureOr<GpuCall> launch =
      GpuCall::prepare(gpu, options, program, arguments,
                       options.tuning.empty() ? getTuningPath(options.path)
                                              : options.tuning.getValue());
  if (failed(launch) || (options.explain && failed(launch->explain())))
    return failure();
  FailureOr<Reference> reference;
  if (options.check &&
      failed(reference = Reference::compute(kernel, arguments)))
    return failure();
  // The results come back before timing runs the kernel again.
  if (failed(launch->run(1)) || failed(launch->download(arguments)))
    return failure();
  if (options.check &&
      failed(reference->compare(arguments, "on the GPU", outs())))
    return failure();
  if (!options.time)
    return success();
  return reportTime(kernel, arguments,
                    [&](int64_t count) { return launch->run(count); });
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

static LogicalResult save(ArrayRef<Output> outputs, StringRef directory) {
  if (std::error_code error =
          fs::create_directories(directory, true, fs::perms::all_all))
    return fail("cannot create " + directory + ": " + error.message());
  if (failed(writeOutputs(outputs)))
    return failure();
  for (const Output &output : outputs)
    outs() << "wrote " << output.path << '\n';
  return success();
}

LogicalResult cli::runCommand(ArrayRef<const char *> words) {
  Options options;
  if (failed(options.parse(words)) || failed(checkOptions(options)))
    return failure();
  FailureOr<Program> program = Program::load(options.path, options.definitions);
  if (failed(program))
    return failure();
  if (program->module && !(options.target.empty() && options.tuning.empty()))
    return fail("--target and --tuning cannot change " + options.path +
                ", which is already compiled");
  if (!options.target.empty() &&
      findTargets(*program->source, options.target).empty())
    return failure();
  tile::KernelOp kernel = program->source->getKernel();

  std::vector<std::string> inputFiles;
  FailureOr<interp::Arguments> arguments =
      options.bind(*program->source, inputFiles);
  if (failed(arguments))
    return failure();

  bool saves = !options.directory.empty();
  SmallVector<Output> outputs =
      planOutputs(kernel, *arguments, options.directory);
  if (saves && failed(checkOutputs(outputs, inputFiles)))
    return failure();
  FailureOr<Gpu *> gpu = chooseDevice(options);
  if (failed(gpu))
    return failure();
  outs().flush();
  Run run{options, *program, kernel, *arguments};
  if (failed(*gpu ? run.onGpu(**gpu) : run.onCpu()))
    return failure();
  return saves ? save(outputs, options.directory) : success();
}
