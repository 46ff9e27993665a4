//===- HostTensor.h - A tensor in host memory -------------------*- C++ -*-===//

#ifndef TILEWRIGHT_TENSOR_HOSTTENSOR_H
#define TILEWRIGHT_TENSOR_HOSTTENSOR_H

#include "tilewright/Tensor/ElementType.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"

#include <cstring>

namespace tilewright {

/// Unless it is borrowed, a tensor owns its elements, which fill one block of
/// memory with the axes in any order. A tensor with no axes is a scalar.
class HostTensor {
public:
  /// A tensor with the last axis contiguous. Fails if memory cannot hold it.
  static llvm::Expected<HostTensor> zeros(const ElementType &type,
                                          llvm::ArrayRef<int64_t> sizes);
  llvm::Expected<HostTensor> clone() const;
  /// A view of the caller's memory, with any strides. Its clone is dense.
  static HostTensor borrow(const ElementType &type, void *data,
                           llvm::ArrayRef<int64_t> sizes,
                           llvm::ArrayRef<int64_t> strides);

  /// The bytes that a tensor takes; none if a size is negative or the total is
  /// past 63 bits.
  static std::optional<int64_t> countBytes(const ElementType &type,
                                           llvm::ArrayRef<int64_t> sizes);

  const ElementType &getType() const { return *type; }
  unsigned getRank() const { return sizes.size(); }
  llvm::ArrayRef<int64_t> getSizes() const { return sizes; }
  /// In elements.
  llvm::ArrayRef<int64_t> getStrides() const { return strides; }
  int64_t getNumElements() const { return numElements; }
  int64_t getNumBytes() const { return numElements * type->getBytes(); }
  char *getData() { return data.get(); }
  const char *getData() const { return data.get(); }

  /// Changes the view, and moves no element.
  void swapAxes(unsigned first, unsigned second);

  /// `offset` is the sum of each index times its stride.
  Bits get(int64_t offset) const {
    switch (type->width) {
    case 1:
      return read<uint8_t>(offset) != 0;
    case 8:
      return read<uint8_t>(offset);
    case 16:
      return read<uint16_t>(offset);
    case 32:
      return read<uint32_t>(offset);
    default:
      return read<uint64_t>(offset);
    }
  }
  void set(int64_t offset, Bits bits) {
    unsigned bytes = type->getBytes();
    std::memcpy(data.get() + offset * bytes, &bits, bytes);
  }

  /// The index along each axis of the element at `offset`.
  llvm::SmallVector<int64_t> getIndices(int64_t offset) const;

  /// Such as "f16[128, 64]".
  std::string describe() const;

private:
  static_assert(llvm::endianness::native == llvm::endianness::little,
                "files, GPUs and this class all put the low byte first");
  HostTensor() = default;

  template <typename Word>
  Word read(int64_t offset) const {
    Word word;
    std::memcpy(&word, data.get() + offset * sizeof(Word), sizeof(Word));
    return word;
  }

  const ElementType *type = nullptr;
  llvm::SmallVector<int64_t, 5> sizes, strides;
  int64_t numElements = 0;
  std::unique_ptr<char, void (*)(void *)> data{nullptr, std::free};
};

/// Fills `tensor` from `seed`, the same on every run: floats from the standard
/// normal distribution, and integers evenly from -128 to 127.
void fillRandom(HostTensor &tensor, uint64_t seed);

} // namespace tilewright

#endif // TILEWRIGHT_TENSOR_HOSTTENSOR_H
