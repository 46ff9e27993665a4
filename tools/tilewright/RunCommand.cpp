//===- RunCommand.cpp - tilewright run ------------------------------------===//

#include "Arguments.h"
#include "Commands.h"
#include "Files.h"
#include "Program.h"
#include "Timing.h"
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
  tilewright run kernels/gemm.mlir --random M=1024,N=1024,K=1024 --time
)";

namespace {
enum class Device : uint8_t { Any, Cpu };

struct Options : CommandLine {
  Options()
      : CommandLine("run", "Run a kernel or a module, on the GPU or the CPU",
                    helpText) {}

  cl::opt<std::string> path{in, cl::Positional, cl::desc("K.mlir|K.twm")};
  cl::list<std::string> bindings{in, cl::Positional, cl::desc("ARG...")};
  cl::list<std::string> definitions{
      "D", in, cl::Prefix, cl::value_desc("NAME=VALUE"),
      cl::desc("Set a parameter, or schedule.KEY; may be repeated")};
  cl::opt<Device> device{
      "device", in, cl::init(Device::Any),
      cl::desc("Where to run; by default the GPU, if there is one"),
      cl::values(clEnumValN(Device::Cpu, "cpu", "The interpreter"))};
  cl::opt<std::string> directory{
      "out", in, cl::value_desc("DIR"),
      cl::desc("Where to save results; optional with --time")};
  cl::list<std::string> transposed{
      "transpose", in, cl::value_desc("NAME"),
      cl::desc("Swap the last two axes of NAME's file; may be repeated")};
  cl::opt<std::string> random{
      "random", in, cl::value_desc("M=...,N=..."),
      cl::desc("Make the inputs that are not given, with these dimensions")};
  cl::opt<bool> time{"time", in, cl::desc("Print µs, TFLOPS and GB/s")};
};

/// One run, from its bound arguments to its results, which replace them.
struct Run {
  const Options &options;
  Program &program;
  tile::KernelOp kernel;
  interp::Arguments &arguments;

  LogicalResult onCpu();
};
} // namespace

static LogicalResult checkOptions(const Options &options) {
  if (options.path.empty())
    return fail("run needs a kernel or a module; see 'tilewright run --help'");
  if (options.directory.empty() && !options.time)
    return fail("run needs --out DIR for its results, or --time");
  if (fs::exists(options.directory) && !fs::is_directory(options.directory))
    return fail("--out takes a directory, but " + options.directory +
                " is a file");
  return success();
}

static FailureOr<interp::Arguments> clone(const interp::Arguments &arguments) {
  interp::Arguments copy{{}, arguments.dims};
  for (const HostTensor &value : arguments.values) {
    FailureOr<HostTensor> tensor = orFail(value.clone());
    if (failed(tensor))
      return failure();
    copy.values.push_back(std::move(*tensor));
  }
  return copy;
}

LogicalResult Run::onCpu() {
  if (failed(interp::run(kernel, arguments)))
    return failure();
  if (!options.time)
    return success();
  // Further runs would change the result of a kernel that works in place.
  FailureOr<interp::Arguments> scratch = clone(arguments);
  if (failed(scratch))
    return failure();
  return reportTime(kernel, *scratch, [&](int64_t count) {
    while (count-- > 0)
      if (failed(interp::run(kernel, *scratch)))
        return failure();
    return success();
  });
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
  tile::KernelOp kernel = program->source->getKernel();

  ArgumentRequest request{options.bindings, options.transposed, std::nullopt};
  if (options.random.getNumOccurrences())
    request.random = options.random;
  std::vector<std::string> inputFiles = {options.path};
  FailureOr<interp::Arguments> arguments =
      bindArguments(kernel, request, inputFiles);
  if (failed(arguments))
    return failure();

  bool saves = !options.directory.empty();
  SmallVector<Output> outputs =
      planOutputs(kernel, *arguments, options.directory);
  if (saves && failed(checkOutputs(outputs, inputFiles)))
    return failure();
  outs() << "device: cpu\n";
  outs().flush();
  Run run{options, *program, kernel, *arguments};
  if (failed(run.onCpu()))
    return failure();
  return saves ? save(outputs, options.directory) : success();
}
