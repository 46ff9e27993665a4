//===- RawData.cpp - The elements that follow a file's header -------------===//

#include "RawData.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace tilewright;

Expected<HostTensor> tilewright::readRowMajor(const ElementType &type,
                                              ArrayRef<int64_t> sizes,
                                              StringRef data) {
  std::optional<int64_t> bytes = HostTensor::countBytes(type, sizes);
  if (!bytes)
    return createStringError(formatv("the header gives the impossible shape "
                                     "[{0}]",
                                     iterator_range(sizes)));
  if (uint64_t(*bytes) != data.size())
    return createStringError(
        formatv("the data is {0}: the header's shape and type need {1} bytes, "
                "but there are {2}",
                uint64_t(*bytes) > data.size() ? "cut short" : "too long",
                *bytes, data.size()));
  Expected<HostTensor> tensor = HostTensor::zeros(type, sizes);
  if (tensor)
    copy(data, tensor->getData());
  return tensor;
}

static void writeAxis(raw_ostream &out, const HostTensor &tensor, unsigned axis,
                      int64_t offset) {
  unsigned bytes = tensor.getType().getBytes();
  const char *first = tensor.getData() + offset * bytes;
  if (axis == tensor.getRank()) {
    out.write(first, bytes);
    return;
  }
  int64_t size = tensor.getSizes()[axis], stride = tensor.getStrides()[axis];
  if (axis + 1 == tensor.getRank() && stride == 1) {
    out.write(first, size * bytes);
    return;
  }
  for (int64_t i = 0; i < size; ++i)
    writeAxis(out, tensor, axis + 1, offset + i * stride);
}

void tilewright::writeRowMajor(raw_ostream &out, const HostTensor &tensor) {
  if (tensor.getNumElements() != 0)
    writeAxis(out, tensor, 0, 0);
}
