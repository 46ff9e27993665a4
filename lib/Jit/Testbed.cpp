//===- Testbed.cpp - Trying kernels on copies of a call's tensors ---------===//

#include "Testbed.h"
#include "tilewright/Jit/Arguments.h"
#include "tilewright/Tensor/Compare.h"

extern "C" {
#include "runtime/src/overlap.h"
}

using namespace mlir;
using namespace tilewright;
using namespace tilewright::jit;

/// Four times an H100's L2.
static constexpr size_t coldBytes = 200 << 20, mostCopies = 32;
static constexpr size_t allocationAlignment = 256;
/// Waiting for a graph takes some microseconds, the same for every kernel.
static constexpr double replayMicroseconds = 1000;
/// Tensor cores lose bits of an fp8 sum, and how many depends on the tiles.
static constexpr double fp8Error = 0x1p-7;
/// The errors of longer sums mostly cancel, and their bound would pass
/// anything.
static constexpr int64_t longestSum = 1 << 16;

static bool hasElements(const tw_arg &arg) {
  return arg.kind == TW_ARG_TENSOR &&
         !llvm::is_contained(ArrayRef(arg.as.tensor.sizes, arg.as.tensor.rank),
                             0);
}

Testbed::Span Testbed::getSpan(const tw_tensor &tensor) {
  Extent extent = {};
  twi_measure(&tensor, &extent);
  return {reinterpret_cast<char *>(extent.first),
          reinterpret_cast<char *>(extent.last + 1)};
}

/// Tensors keep their alignment, and any memory that they share.
Error Testbed::addCopy() {
  SmallVector<tw_arg, 0> args(originals);
  for (Span span : spans) {
    size_t skew = uintptr_t(span.start) % allocationAlignment;
    size_t bytes = span.end - span.start;
    void *memory = TAKE(gpu.allocateZeros(skew + bytes));
    char *start = static_cast<char *>(memory) + skew;
    TRY(gpu.copy(start, span.start, bytes));
    for (auto [arg, original] : llvm::zip(args, originals))
      if (auto *data = static_cast<char *>(original.as.tensor.data);
          hasElements(original) && data >= span.start && data < span.end)
        arg.as.tensor.data = start + (data - span.start);
  }
  copies.push_back(std::move(args));
  return Error::success();
}

Error Testbed::prepare() {
  SmallVector<Span> all;
  for (const tw_arg &arg : llvm::make_filter_range(originals, hasElements))
    all.push_back(getSpan(arg.as.tensor));
  llvm::sort(all, [](Span a, Span b) { return a.start < b.start; });
  size_t bytes = 1;
  for (Span span : all) {
    if (spans.empty() || spans.back().end <= span.start)
      spans.push_back(span);
    spans.back().end = std::max(spans.back().end, span.end);
    bytes += span.end - span.start;
  }
  // The caller's work on any stream comes first.
  TRY(gpu.synchronize());
  while (copies.size() < std::min(coldBytes / bytes + 1, mostCopies))
    TRY(addCopy());
  return gpu.synchronize();
}

Error Testbed::launch(const tw_kernel *code, size_t copy, void *stream) {
  tw_launch_options options = {sizeof options, smBudget, stream, workspace,
                               workspaceBytes};
  return toError(
      tw_kernel_launch(code, copies[copy].data(), originals.size(), &options));
}

/// The elements of `tensor`, in a host copy of its span.
HostTensor Testbed::view(const tw_tensor &tensor, HostTensor &span) {
  auto first = static_cast<char *>(tensor.data) - getSpan(tensor).start;
  return HostTensor::borrow(getElementType(tensor.dtype),
                            span.getData() + first,
                            ArrayRef(tensor.sizes, tensor.rank),
                            ArrayRef(tensor.strides, tensor.rank));
}

Expected<double> Testbed::getSlack(unsigned argument) {
  const tw_tensor &tensor = originals[argument].as.tensor;
  if (slacks.count(argument) || !getElementType(tensor.dtype).isFloat())
    return slacks[argument];
  HostTensor wanted = TAKE(view(tensor, reference.at(argument)).clone());
  // No sum is taken to be longer than the longest axis.
  double error = 0;
  for (const tw_arg &arg : llvm::make_filter_range(originals, hasElements))
    for (int64_t size : ArrayRef(arg.as.tensor.sizes, arg.as.tensor.rank))
      error = std::max(
          {error, getSumError(std::min(2 * size, longestSum)),
           getElementType(arg.as.tensor.dtype).isFp8() ? fp8Error : 0});
  return slacks[argument] = getLargestFinite(wanted) * error;
}

/// The first of the elements at which two dense tensors disagree.
static std::optional<int64_t>
findFault(const HostTensor &got, const HostTensor &wanted, double slack) {
  for (int64_t i = 0, count = wanted.getNumElements(); i < count; ++i)
    if (got.get(i) != wanted.get(i) &&
        !agree(wanted.getType(), got.get(i), wanted.get(i), slack))
      return i;
  return std::nullopt;
}

Expected<std::string> Testbed::compare(unsigned argument) {
  HostTensor &bytes = latest.at(argument), &known = reference.at(argument);
  if (std::memcmp(bytes.getData(), known.getData(), bytes.getNumBytes()) == 0)
    return "";
  const tw_tensor &tensor = originals[argument].as.tensor;
  const ElementType &type = getElementType(tensor.dtype);
  double slack = TAKE(getSlack(argument));
  // Whole spans compare quickest. Only a fault needs its element's indices.
  auto flatten = [&](HostTensor &span) {
    return HostTensor::borrow(type, span.getData(),
                              span.getNumBytes() / type.getBytes(), 1);
  };
  if (!findFault(flatten(bytes), flatten(known), slack))
    return "";

  HostTensor got = TAKE(view(tensor, bytes).clone());
  HostTensor wanted = TAKE(view(tensor, known).clone());
  std::optional<int64_t> at = findFault(got, wanted, slack);
  // Between its rows may lie another argument, which has its own turn.
  if (!at)
    return "";
  SmallVector<int64_t> indices = wanted.getIndices(*at);
  return formatv("{0}[{1}] is {2}, but {3} with the defaults",
                 kernel.getArgument(argument).getName().getValue(),
                 llvm::iterator_range(indices), type.format(got.get(*at)),
                 type.format(wanted.get(*at)));
}

Expected<std::string> Testbed::check(const tw_kernel *code) {
  tw_launch_options options = {sizeof options, smBudget, nullptr, nullptr, 0};
  tw_launch_plan plan = {sizeof plan, 0, 0, 0, 0};
  tw_status status =
      tw_kernel_plan(code, copies[0].data(), originals.size(), &options, &plan);
  if (status == TW_UNSUPPORTED)
    return StringRef(tw_last_error()).rsplit(": ").second.str();
  TRY(status);
  if (plan.workspace_bytes > workspaceBytes)
    workspace = TAKE(gpu.allocateZeros(workspaceBytes = plan.workspace_bytes));
  auto written = llvm::filter_to_vector(
      llvm::seq<unsigned>(originals.size()), [&](unsigned i) {
        return hasElements(originals[i]) && tile::isWritten(kernel, i);
      });
  // Each run starts from the caller's values.
  for (unsigned index : written) {
    Span from = getSpan(originals[index].as.tensor);
    TRY(gpu.copy(getSpan(copies[0][index].as.tensor).start, from.start,
                 from.end - from.start));
  }
  TRY(launch(code, 0, nullptr));
  TRY(gpu.synchronize());
  for (unsigned index : written) {
    Span span = getSpan(copies[0][index].as.tensor);
    bool isFirst = !reference.count(index);
    auto &results = isFirst ? reference : latest;
    if (!results.count(index))
      results.emplace(index, TAKE(HostTensor::zeros(getElementType(TW_I8),
                                                    span.end - span.start)));
    TRY(gpu.download(span.start, results.at(index)));
    if (std::string fault = isFirst ? "" : TAKE(compare(index)); !fault.empty())
      return fault;
  }
  return "";
}

Expected<Testbed::Replay> Testbed::capture(const tw_kernel *code) {
  auto captureRounds = [&](size_t rounds) -> Expected<Replay> {
    size_t launches = rounds * copies.size();
    void *graph = TAKE(gpu.captureGraph([&](void *stream) -> Error {
      for (size_t i : llvm::seq(launches))
        TRY(launch(code, i % copies.size(), stream));
      return Error::success();
    }));
    return Replay{graph, launches};
  };
  Replay once = TAKE(captureRounds(1));
  auto rounds = size_t(
      std::min(replayMicroseconds / TAKE(gpu.timeGraph(once.graph)), 16.0));
  return rounds > 1 ? captureRounds(rounds) : once;
}

Expected<double> Testbed::time(Replay replay) {
  return TAKE(gpu.timeGraph(replay.graph)) / double(replay.launches);
}
