//===- Gpu.h - A device and its memory, through the driver ------*- C++ -*-===//

#ifndef TILEWRIGHT_GPU_GPU_H
#define TILEWRIGHT_GPU_GPU_H

#include "tilewright/Target/Target.h"
#include "tilewright/Tensor/HostTensor.h"

#include <mutex>

namespace tilewright {

struct CudaDriver;

/// One device that there is a target for. It keeps the primary context alive.
class Gpu {
public:
  static llvm::Expected<std::unique_ptr<Gpu>> open(int ordinal);
  /// The first such device. An error says why there is none, and `present` then
  /// tells whether the machine seems to have a GPU.
  static llvm::Expected<std::unique_ptr<Gpu>> openFirst(bool &present);
  ~Gpu();

  int getOrdinal() const { return ordinal; }
  llvm::StringRef getName() const { return name; }
  const Target &getTarget() const { return *target; }

private:
  friend class GpuScope;
  explicit Gpu(const CudaDriver &driver) : driver(driver) {}
  /// Leaves `target` null if there is none for the device.
  llvm::Error attach(int ordinal);
  llvm::Error refuse() const;

  const CudaDriver &driver;
  int ordinal = 0, device = 0, major = 0, minor = 0;
  std::string name;
  const Target *target = nullptr;
  void *context = nullptr, *pool = nullptr;
  std::mutex poolLock;
};

/// A device's context is current on this thread while its scope lives, and so
/// does the memory that is allocated here.
class GpuScope {
public:
  static llvm::Expected<std::unique_ptr<GpuScope>> enter(Gpu &gpu);
  ~GpuScope();

  Gpu &getGpu() const { return gpu; }

  /// Memory is aligned to 256 bytes. No bytes give null.
  llvm::Expected<void *> allocateZeros(size_t bytes);
  llvm::Expected<void *> upload(const HostTensor &tensor);
  llvm::Error download(void *address, HostTensor &tensor);
  llvm::Error copy(void *to, const void *from, size_t bytes);
  /// Waits for every launch, and gives the error of one that failed.
  llvm::Error synchronize();

  /// Records what `enqueue` puts on the stream that it is given. The result
  /// lasts as long as this scope.
  llvm::Expected<void *>
  captureGraph(llvm::function_ref<llvm::Error(void *)> enqueue);
  /// Runs a graph, waits, and gives the microseconds that both took.
  llvm::Expected<double> timeGraph(void *graph);

  /// Gives `use` zeros for what it enqueues on `stream`. They come and go in
  /// the stream's order, so each graph that captures them has its own.
  llvm::Error withScratch(size_t bytes, void *stream,
                          llvm::function_ref<void(void *)> use);

private:
  explicit GpuScope(Gpu &gpu) : gpu(gpu), driver(gpu.driver) {}
  llvm::Error createPool();

  Gpu &gpu;
  const CudaDriver &driver;
  std::vector<uint64_t> allocations;
  std::vector<void *> graphs;
  void *captureStream = nullptr;
};

} // namespace tilewright

#endif // TILEWRIGHT_GPU_GPU_H
