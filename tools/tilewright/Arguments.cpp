//===- Arguments.cpp - From NAME=VALUE to a kernel's arguments ------------===//

#include "tilewright/Jit/Arguments.h"
#include "Call.h"
#include "Files.h"
#include "tilewright/Interpreter/Evaluate.h"
#include "tilewright/Tensor/TensorFile.h"

#include "llvm/ADT/StringMap.h"

using namespace tilewright;
using namespace tilewright::cli;
using tile::ArgumentAttr;

std::string cli::describeType(tile::KernelOp kernel, ArgumentAttr argument) {
  std::string text = formatv("{0}", argument.getElementType());
  llvm::raw_string_ostream out(text);
  for (auto [axis, size] :
       llvm::enumerate(argument.getShape().getValue().getResults()))
    tile::printSize(out << (axis == 0 ? "[" : ", "), size, kernel.getDims());
  return argument.isTensor() ? text + "]" : text;
}

namespace {
struct Reader {
  Expected<interp::Arguments> readAll(const jit::Module &module);
  Error collect(StringRef binding);
  Error checkRequest();
  Expected<HostTensor> read(ArgumentAttr argument, StringRef location);
  Expected<HostTensor> parseScalar(ArgumentAttr argument, StringRef typed);
  Expected<HostTensor> make(ArgumentAttr argument, const tw_tensor &shape,
                            uint64_t seed);

  ArgumentAttr find(StringRef name) const;
  std::string describe(ArgumentAttr argument) const {
    return argument.getName().str() + ": " + describeType(kernel, argument);
  }

  tile::KernelOp kernel;
  const LaunchOptions &request;
  std::vector<std::string> &inputFiles;
  SmallVector<ArgumentAttr> signature{
      kernel.getSignature().getAsRange<ArgumentAttr>()};
  SmallVector<StringRef> dimNames{
      kernel.getDims().getAsValueRange<StringAttr>()};
  /// Negative until they are known.
  SmallVector<int64_t> dims = SmallVector<int64_t>(dimNames.size(), -1);
  /// What follows the equals sign, by name.
  llvm::StringMap<StringRef> given = {};
};
} // namespace

ArgumentAttr Reader::find(StringRef name) const {
  for (ArgumentAttr argument : signature)
    if (argument.getName() == name)
      return argument;
  return {};
}

Error Reader::collect(StringRef binding) {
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
    return Error::success();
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
  return Error::success();
}

Error Reader::checkRequest() {
  for (auto [index, name] : llvm::enumerate(request.transposed)) {
    ArgumentAttr argument = find(name);
    if (!argument || argument.getRank() < 2 || !given.contains(name))
      return fail("--transpose takes an argument that is read from a file and "
                  "has two or more axes, unlike '" +
                  name + "'");
    if (is_contained(
            ArrayRef<std::string>(request.transposed).take_front(index), name))
      return fail("--transpose names '" + name + "' twice");
  }
  SmallVector<std::string> missing;
  for (ArgumentAttr argument : signature)
    if (!argument.getOut() && !given.contains(argument.getName()))
      missing.push_back(describe(argument));
  if (missing.empty() || request.random.getNumOccurrences())
    return Error::success();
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
  auto file = TAKE(readFile(path));
  StringRef bytes = file->getBuffer();
  return restate(path.ends_with_insensitive(marker.drop_back())
                     ? parseSafetensors(bytes, location.substr(path.size() + 1))
                     : parseNpy(bytes),
                 path + ": ");
}

Expected<HostTensor> Reader::read(ArgumentAttr argument, StringRef location) {
  StringRef name = argument.getName(), path;
  std::string prefix =
      formatv("argument '{0}' is {1}", name, describeType(kernel, argument));
  HostTensor tensor = TAKE(restate(readTensor(location, path), prefix + "; "));
  inputFiles.push_back(path.str());

  // Files cannot tell index from i64.
  const ElementType &type = interp::getElementType(argument.getElementType());
  unsigned rank = argument.getRank();
  if (tensor.getType().safetensorsCode != type.safetensorsCode ||
      tensor.getRank() != rank)
    return fail(prefix + ", but " + location + " holds " + tensor.describe());
  if (is_contained(request.transposed, name))
    tensor.swapAxes(rank - 2, rank - 1);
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

Expected<HostTensor> Reader::parseScalar(ArgumentAttr argument,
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
  HostTensor scalar = TAKE(HostTensor::zeros(type, {}));
  scalar.set(0, *bits);
  return scalar;
}

/// An `out` tensor of zeros or a random input, in its declared order.
Expected<HostTensor> Reader::make(ArgumentAttr argument, const tw_tensor &shape,
                                  uint64_t seed) {
  SmallVector<int64_t> sizes(ArrayRef(shape.sizes, shape.rank));
  StringRef name = argument.getName();
  unsigned rank = argument.getRank();
  if (argument.getColumnMajor())
    std::swap(sizes[rank - 2], sizes[rank - 1]);
  const ElementType &type = interp::getElementType(argument.getElementType());
  HostTensor tensor = TAKE(
      restate(HostTensor::zeros(type, sizes), "argument '" + name + "': "));
  if (argument.getColumnMajor())
    tensor.swapAxes(rank - 2, rank - 1);
  if (!argument.getOut())
    fillRandom(tensor, seed);
  if (rank == 0)
    outs() << "random: " << name << '=' << type.format(tensor.get(0)) << '\n';
  return tensor;
}

Expected<interp::Arguments> Reader::readAll(const jit::Module &module) {
  SmallVector<StringRef> bindings(ArrayRef<std::string>(request.bindings));
  StringRef(request.random)
      .split(bindings, ',', /*MaxSplit=*/-1, /*KeepEmpty=*/false);
  for (StringRef binding : bindings)
    TRY(collect(binding.ltrim()));
  TRY(checkRequest());

  // What was given comes first, since it decides the sizes of the rest.
  std::vector<std::optional<HostTensor>> values(signature.size());
  std::vector<tw_arg> args(signature.size());
  for (auto [argument, value, arg] : zip_equal(signature, values, args)) {
    StringRef typed = given.lookup(argument.getName());
    if (typed.empty())
      continue;
    value = TAKE(argument.isTensor() ? read(argument, typed)
                                     : parseScalar(argument, typed));
    arg = jit::toLaunchArgument(*value, value->getData());
  }
  TRY(module.complete(args.data(), dims.data(), "the command line"));

  interp::Arguments arguments{{}, dims};
  for (auto [index, argument, value, arg] :
       llvm::enumerate(signature, values, args))
    arguments.values.push_back(
        value ? std::move(*value)
              : TAKE(make(argument, arg.as.tensor, /*seed=*/index)));
  return arguments;
}

Error Call::bind(const LaunchOptions &options) {
  if (options.sms.getNumOccurrences() && options.sms == 0)
    return fail("--sms must be at least 1");
  placement.smBudget = options.sms;
  arguments =
      TAKE(Reader{op, options, inputFiles}.readAll(kernel->getSignature()));
  // The driver aligns memory to 256 bytes, and no two of these are near.
  for (auto [index, value] : llvm::enumerate(arguments.values))
    args.push_back(jit::toLaunchArgument(
        value, reinterpret_cast<void *>((index + 1) << 48)));
  return Error::success();
}
