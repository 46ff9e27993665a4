//===- Gpu.h - A device and its memory, through the driver ------*- C++ -*-===//

#ifndef TILEWRIGHT_TOOL_GPU_H
#define TILEWRIGHT_TOOL_GPU_H

#include "Errors.h"
#include "tilewright/Tensor/HostTensor.h"

namespace tilewright::cli {

/// One device, whose primary context is current while this lives.
class Gpu {
public:
  /// The first device that there is a target for. An error says why there is
  /// none, and `present` then tells whether the machine seems to have a GPU.
  static llvm::Expected<std::unique_ptr<Gpu>> open(bool &present);
  ~Gpu();

  int getOrdinal() const { return ordinal; }
  StringRef getName() const { return name; }
  StringRef getTarget() const { return target; }

  /// Copies a tensor to memory that is aligned to 256 bytes, and lives as long
  /// as this object. An empty tensor gives null.
  llvm::Expected<void *> upload(const HostTensor &tensor);
  /// As `upload`, for `bytes` zeros.
  llvm::Expected<void *> allocateZeros(size_t bytes);
  llvm::Error download(void *address, HostTensor &tensor);
  /// Waits for every launch, and gives the error of one that failed.
  llvm::Error synchronize();

private:
  struct Driver;
  Gpu();
  llvm::Error selectDevice();

  std::unique_ptr<Driver> driver;
  int ordinal = 0, device = 0;
  std::string name;
  StringRef target;
  void *context = nullptr;
  std::vector<uint64_t> allocations;
};

} // namespace tilewright::cli

#endif // TILEWRIGHT_TOOL_GPU_H
