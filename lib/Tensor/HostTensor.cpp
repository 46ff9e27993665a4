//===- HostTensor.cpp - A tensor in host memory ---------------------------===//

#include "tilewright/Tensor/HostTensor.h"

#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <random>

using namespace llvm;
using namespace tilewright;

std::optional<int64_t> HostTensor::countBytes(const ElementType &type,
                                              ArrayRef<int64_t> sizes) {
  // An empty tensor still has strides, so its other sizes must not overflow.
  int64_t bytes = type.getBytes();
  for (int64_t size : sizes)
    if (size < 0 || MulOverflow(bytes, std::max<int64_t>(size, 1), bytes))
      return std::nullopt;
  return is_contained(sizes, 0) ? 0 : bytes;
}

Expected<HostTensor> HostTensor::zeros(const ElementType &type,
                                       ArrayRef<int64_t> sizes) {
  HostTensor tensor;
  tensor.type = &type;
  tensor.sizes.assign(sizes);
  std::optional<int64_t> bytes = countBytes(type, sizes);
  if (bytes)
    tensor.data.reset(
        static_cast<char *>(std::calloc(std::max<int64_t>(*bytes, 1), 1)));
  if (!tensor.data)
    return createStringError("not enough memory for " + tensor.describe());
  tensor.numElements = *bytes / type.getBytes();
  tensor.strides.assign(sizes.size(), 1);
  for (size_t axis = sizes.size(); axis > 1; --axis)
    tensor.strides[axis - 2] =
        tensor.strides[axis - 1] * std::max<int64_t>(sizes[axis - 1], 1);
  return tensor;
}

static void keep(void *) {}

HostTensor HostTensor::borrow(const ElementType &type, void *data,
                              ArrayRef<int64_t> sizes,
                              ArrayRef<int64_t> strides) {
  HostTensor tensor;
  tensor.type = &type;
  tensor.sizes.assign(sizes);
  tensor.strides.assign(strides);
  tensor.numElements = countBytes(type, sizes).value_or(0) / type.getBytes();
  tensor.data = {static_cast<char *>(data), keep};
  return tensor;
}

Expected<HostTensor> HostTensor::clone() const {
  Expected<HostTensor> copy = zeros(*type, sizes);
  if (!copy)
    return copy;
  if (data.get_deleter() != keep) {
    copy->strides = strides;
    std::memcpy(copy->getData(), getData(), getNumBytes());
    return copy;
  }
  SmallVector<int64_t, 5> indices(getRank());
  for (int64_t i = 0, offset = 0; i < numElements; ++i) {
    copy->set(i, get(offset));
    for (size_t axis = getRank(); axis-- > 0; indices[axis] = 0) {
      offset += strides[axis];
      if (++indices[axis] < sizes[axis])
        break;
      offset -= sizes[axis] * strides[axis];
    }
  }
  return copy;
}

void HostTensor::swapAxes(unsigned first, unsigned second) {
  std::swap(sizes[first], sizes[second]);
  std::swap(strides[first], strides[second]);
}

SmallVector<int64_t> HostTensor::getIndices(int64_t offset) const {
  SmallVector<int64_t> indices;
  for (auto [size, stride] : zip_equal(sizes, strides))
    indices.push_back(offset / stride % size);
  return indices;
}

std::string HostTensor::describe() const {
  return formatv("{0}[{1}]", type->name, iterator_range(sizes));
}

void tilewright::fillRandom(HostTensor &tensor, uint64_t seed) {
  // The standard fixes this engine's output, but not its distributions'.
  std::mt19937_64 engine(seed);
  auto uniform = [&] { return std::ldexp(double((engine() >> 11) + 1), -53); };
  const ElementType &type = tensor.getType();
  auto draw = [&]() -> Bits {
    if (!type.isFloat())
      return type.width == 1 ? engine() & 1 : Bits(int8_t(engine()));
    double radius = std::sqrt(-2 * std::log(uniform()));
    return type.fromFloat(radius * std::cos(2 * numbers::pi * uniform()));
  };
  // Picking from a pool is many times faster than drawing each element.
  constexpr int64_t poolSize = 1 << 16;
  int64_t count = tensor.getNumElements();
  std::vector<Bits> pool(std::min(count, poolSize));
  std::generate(pool.begin(), pool.end(), draw);
  for (int64_t i = 0; i < count; ++i)
    tensor.set(i, pool[i < poolSize ? i : engine() % poolSize]);
}
