//===- Arguments.cpp - From NAME=VALUE to a kernel's arguments ------------===//

#include "Arguments.h"
#include "Files.h"
#include "tilewright/Interpreter/Evaluate.h"
#include "tilewright/Jit/Arguments.h"
#include "tilewright/Jit/Module.h"
#include "tilewright/Tensor/TensorFile.h"

#include "llvm/ADT/StringMap.h"

using namespace tilewright;
using namespace tilewright::cli;
using llvm::Expected;
using tile::ArgumentAttr;

std::string cli::describeType(tile::KernelOp kernel, ArgumentAttr argument) {
  std::string text = formatv("{0}", argument.getElementType());
  llvm::raw_string_ostream out(text);
  for (auto [axis, size] :
       enumerate(argument.getShape().getValue().getResults()))
    tile::printSize(out << (axis == 0 ? "[" : ", "), size, kernel.getDims());
  return argument.isTensor() ? text + "]" : text;
}

namespace {
class Reader {
public:
  Reader(tile::KernelOp kernel, const ArgumentRequest &request,
         std::vector<std::string> &inputFiles)
      : kernel(kernel), request(request), inputFiles(inputFiles),
        signature(kernel.getSignature().getAsRange<ArgumentAttr>()),
        dimNames(kernel.getDims().getAsValueRange<StringAttr>()),
        dims(dimNames.size(), -1) {}

  FailureOr<interp::Arguments> readAll(const jit::Module &module);

private:
  LogicalResult collect(StringRef binding);
  LogicalResult checkRequest();
  FailureOr<HostTensor> read(ArgumentAttr argument, StringRef location);
  FailureOr<HostTensor> parseScalar(ArgumentAttr argument, StringRef typed);
  FailureOr<HostTensor> make(ArgumentAttr argument, const tw_tensor &shape,
                             uint64_t seed);

  ArgumentAttr find(StringRef name) const;
  std::string describe(ArgumentAttr argument) const {
    return argument.getName().str() + ": " + describeType(kernel, argument);
  }

  tile::KernelOp kernel;
  const ArgumentRequest &request;
  std::vector<std::string> &inputFiles;
  SmallVector<ArgumentAttr> signature;
  SmallVector<StringRef> dimNames;
  /// Negative until they are known.
  SmallVector<int64_t> dims;
  /// What follows the equals sign, by name.
  llvm::StringMap<StringRef> given;
};
} // namespace

ArgumentAttr Reader::find(StringRef name) const {
  for (ArgumentAttr argument : signature)
    if (argument.getName() == name)
      return argument;
  return {};
}

LogicalResult Reader::collect(StringRef binding) {
  auto [name, value] = binding.split('=');
  if (name.empty() || value.empty())
    return fail("expected NAME=FILE or NAME=NUMBER, not '" + binding + "'");
  if (!given.try_emplace(name, value).second)
    return fail("'" + name + "' is given twice");
  if (auto *dim = llvm::find(dimNames, name); dim != dimNames.end()) {
    int64_t &size = dims[dim - dimNames.begin()];
    if (value.getAsInteger(10, size) || size < 0)
      return fail("dimension '" + name +
                  "' takes a whole number, zero or more, not '" + value + "'");
    return success();
  }
  ArgumentAttr argument = find(name);
  if (!argument) {
    for (auto absent : kernel.getBody()->getOps<tile::AbsentOp>())
      if (absent.getDeclaration().getName() == name)
        return fail("'" + name +
                    "' is an argument only when the parameter after its 'if' "
                    "is true; set that with -D");
    auto names = llvm::map_to_vector(
        signature, [](ArgumentAttr each) { return each.getName().getValue(); });
    append_range(names, dimNames);
    return fail("unknown argument '" + name + "'; " + kernel.getSymName() +
                " has " + (names.empty() ? "none" : llvm::join(names, ", ")));
  }
  if (argument.getOut())
    return fail("'" + name + "' is an 'out' argument, so it takes no file; " +
                "it is allocated, and saved in the --out directory");
  return success();
}

LogicalResult Reader::checkRequest() {
  for (auto [index, name] : enumerate(request.transposed)) {
    ArgumentAttr argument = find(name);
    if (!argument || argument.getRank() < 2 || !given.contains(name))
      return fail("--transpose takes an argument that is read from a file and "
                  "has two or more axes, unlike '" +
                  name + "'");
    if (is_contained(request.transposed.take_front(index), name))
      return fail("--transpose names '" + name + "' twice");
  }
  SmallVector<std::string> missing;
  for (ArgumentAttr argument : signature)
    if (!argument.getOut() && !given.contains(argument.getName()))
      missing.push_back(describe(argument));
  if (missing.empty() || request.random)
    return success();
  return fail(formatv("missing {0} {1}; give NAME=FILE or NAME=NUMBER, or use "
                      "--random",
                      missing.size() == 1 ? "argument" : "arguments",
                      llvm::join(missing, ", ")));
}

/// Reads FILE.npy, FILE.safetensors or FILE.safetensors:TENSOR.
static Expected<HostTensor> readTensor(StringRef location, StringRef &path) {
  constexpr StringLiteral marker = ".safetensors:";
  size_t at = location.find_insensitive(marker);
  path = at == StringRef::npos ? location
                               : location.take_front(at + marker.size() - 1);
  auto file = readFile(path);
  if (!file)
    return file.takeError();
  StringRef bytes = (*file)->getBuffer();
  Expected<HostTensor> tensor =
      path.ends_with_insensitive(marker.drop_back())
          ? parseSafetensors(bytes, location.substr(path.size() + 1))
          : parseNpy(bytes);
  if (!tensor)
    return llvm::createStringError(path + ": " + toString(tensor.takeError()));
  return tensor;
}

FailureOr<HostTensor> Reader::read(ArgumentAttr argument, StringRef location) {
  StringRef name = argument.getName(), path;
  std::string prefix =
      formatv("argument '{0}' is {1}", name, describeType(kernel, argument));
  FailureOr<HostTensor> tensor =
      orFail(readTensor(location, path), prefix + "; ");
  if (failed(tensor))
    return failure();
  inputFiles.push_back(path.str());

  // Files cannot tell index from i64.
  const ElementType &type = interp::getElementType(argument.getElementType());
  unsigned rank = argument.getRank();
  if (tensor->getType().safetensorsCode != type.safetensorsCode ||
      tensor->getRank() != rank)
    return fail(prefix + ", but " + location + " holds " + tensor->describe());
  if (is_contained(request.transposed, name))
    tensor->swapAxes(rank - 2, rank - 1);
  return tensor;
}

static std::optional<Bits> parseNumber(const ElementType &type,
                                       StringRef typed) {
  if (type.isFloat()) {
    APFloat number(*type.semantics);
    std::optional<APFloat::opStatus> status = llvm::expectedToOptional(
        number.convertFromString(typed, APFloat::rmNearestTiesToEven));
    if (!status || (*status & APFloat::opOverflow))
      return std::nullopt;
    return number.bitcastToAPInt().getZExtValue();
  }
  if (type.width == 1) {
    if (!llvm::is_contained<StringRef>({"true", "false", "1", "0"}, typed))
      return std::nullopt;
    return typed == "true" || typed == "1";
  }
  int64_t number = 0;
  if (typed.getAsInteger(10, number) || !llvm::isIntN(type.width, number))
    return std::nullopt;
  return number;
}

FailureOr<HostTensor> Reader::parseScalar(ArgumentAttr argument,
                                          StringRef typed) {
  const ElementType &type = interp::getElementType(argument.getElementType());
  std::optional<Bits> bits = parseNumber(type, typed);
  if (!bits)
    return fail(formatv("argument '{0}' takes {1} that fits {2}, not '{3}'",
                        argument.getName().getValue(),
                        type.isFloat()    ? "a number"
                        : type.width == 1 ? "a truth value"
                                          : "a whole number",
                        type.name, typed));
  FailureOr<HostTensor> scalar = orFail(HostTensor::zeros(type, {}));
  if (succeeded(scalar))
    scalar->set(0, *bits);
  return scalar;
}

/// An `out` tensor of zeros or a random input, in its declared order.
FailureOr<HostTensor> Reader::make(ArgumentAttr argument,
                                   const tw_tensor &shape, uint64_t seed) {
  SmallVector<int64_t> sizes(ArrayRef(shape.sizes, shape.rank));
  StringRef name = argument.getName();
  unsigned rank = argument.getRank();
  if (argument.getColumnMajor())
    std::swap(sizes[rank - 2], sizes[rank - 1]);
  const ElementType &type = interp::getElementType(argument.getElementType());
  FailureOr<HostTensor> tensor =
      orFail(HostTensor::zeros(type, sizes), "argument '" + name + "': ");
  if (failed(tensor))
    return failure();
  if (argument.getColumnMajor())
    tensor->swapAxes(rank - 2, rank - 1);
  if (!argument.getOut())
    fillRandom(*tensor, seed);
  if (rank == 0)
    outs() << "random: " << name << '=' << type.format(tensor->get(0)) << '\n';
  return tensor;
}

FailureOr<interp::Arguments> Reader::readAll(const jit::Module &module) {
  SmallVector<StringRef> bindings(request.bindings);
  if (request.random)
    request.random->split(bindings, ',', /*MaxSplit=*/-1, /*KeepEmpty=*/false);
  for (StringRef binding : bindings)
    if (failed(collect(binding.ltrim())))
      return failure();
  if (failed(checkRequest()))
    return failure();

  // What was given comes first, since it decides the sizes of the rest.
  std::vector<std::optional<HostTensor>> values(signature.size());
  std::vector<tw_arg> args(signature.size());
  for (auto [argument, value, arg] : zip_equal(signature, values, args)) {
    StringRef typed = given.lookup(argument.getName());
    if (typed.empty())
      continue;
    value = argument.isTensor() ? read(argument, typed)
                                : parseScalar(argument, typed);
    if (!value)
      return failure();
    arg = jit::toLaunchArgument(*value, value->getData());
  }
  if (failed(
          check(module.complete(args.data(), dims.data(), "the command line"))))
    return failure();

  interp::Arguments arguments{{}, dims};
  for (auto [index, argument, value, arg] :
       enumerate(signature, values, args)) {
    if (!value && !(value = make(argument, arg.as.tensor, /*seed=*/index)))
      return failure();
    arguments.values.push_back(std::move(*value));
  }
  return arguments;
}

FailureOr<interp::Arguments>
cli::bindArguments(const KernelSource &source, const ArgumentRequest &request,
                   std::vector<std::string> &inputFiles) {
  FailureOr<jit::Module> module = orFail(jit::Module::describe(source));
  if (failed(module))
    return failure();
  return Reader(source.getKernel(), request, inputFiles).readAll(*module);
}
