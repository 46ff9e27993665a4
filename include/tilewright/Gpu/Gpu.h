//===- Gpu.h - A device, its streams and its memory -------------*- C++ -*-===//

#ifndef TILEWRIGHT_GPU_GPU_H
#define TILEWRIGHT_GPU_GPU_H

#include "tilewright/Support/Errors.h"
#include "tilewright/Target/Target.h"
#include "tilewright/Tensor/HostTensor.h"

extern "C" {
#include "runtime/src/context.h"
}

#define CUDA(...) TRY(TWI_CUDA(__VA_ARGS__))

namespace tilewright {

using LoadedKernel = std::unique_ptr<tw_kernel, void (*)(tw_kernel *)>;

/// One device that there is a target for. It keeps the primary context alive.
class Gpu {
public:
  /// A device stays open, since the driver may be gone when statics are
  /// destroyed.
  static Expected<Gpu *> get(int ordinal);
  /// The first such device. An error says why there is none, and `present` then
  /// tells whether the machine seems to have a GPU.
  static Expected<Gpu *> getFirst(bool &present);
  /// For the end of a program that has finished with its launches.
  static void closeAll();
  ~Gpu();

  int getOrdinal() const { return ordinal; }
  llvm::StringRef getName() const { return name; }
  const Target &getTarget() const { return *target; }

  struct Context {
    CUcontext handle;
    /// Zero if it shares the primary context's code, as a green one does.
    uint64_t codeSpace;
  };
  /// Where the caller's work on `stream` runs. For a default stream that is the
  /// current context, or the primary one if none of this device's is current.
  Expected<Context> locate(void *stream) const;

  /// Makes what `second` is given next wait for what `first` has been given.
  Error order(void *first, void *second);
  /// The graph that `stream` is being captured into, or null.
  static Expected<void *> findCapture(void *stream);
  /// Keeps `object` for as long as `graph`, or what is made from it, lives.
  static Error attach(void *graph, std::shared_ptr<const void> object);

  /// Takes code of the primary context that nothing will launch again.
  void retire(LoadedKernel code);
  /// Unloads that code, once there is enough to be worth waiting for the
  /// device.
  Error unloadRetired();

private:
  friend class GpuScope;
  static Expected<Gpu *> find(int ordinal);

  int ordinal = 0;
  Device device = {};
  std::string name;
  const Target *target = nullptr;
  CUmemoryPool pool = nullptr;
  std::vector<LoadedKernel> retired;
  /// The scratch memory of graphs that have ended.
  std::vector<CUdeviceptr> unowned;
};

/// A stream's context is current on this thread while its scope lives, and so
/// does the memory that is allocated here.
class GpuScope {
public:
  static Expected<std::unique_ptr<GpuScope>> enter(Gpu &gpu, void *stream);
  ~GpuScope();

  /// An event behind the stream's work so far.
  Expected<CUevent> mark();
  /// Whether a mark has been reached. If so, it is destroyed.
  static bool pass(CUevent mark);
  /// Waits for the stream alone.
  Error finish() { return toError(TWI_CUDA(cuStreamSynchronize, stream)); }

  /// Memory is aligned to 256 bytes. No bytes give null.
  Expected<void *> allocateZeros(size_t bytes);
  Expected<void *> upload(const HostTensor &tensor);
  Error download(void *address, HostTensor &tensor);
  Error copy(void *to, const void *from, size_t bytes);
  /// Waits for every launch, and gives the error of one that failed.
  Error synchronize();

  /// Records what `enqueue` puts on the stream that it is given. The result
  /// lasts as long as this scope.
  Expected<void *> captureGraph(llvm::function_ref<Error(void *)> enqueue);
  /// Runs a graph, waits, and gives the microseconds that both took.
  Expected<double> timeGraph(void *graph);

  /// Gives `use` zeros for what it enqueues on the scope's stream. They come
  /// and go in the stream's order. A graph that captures the stream instead
  /// keeps them, and `use` must leave them fit for the next replay.
  Error withScratch(size_t bytes, llvm::function_ref<Error(void *)> use);

private:
  GpuScope(Gpu &gpu, CUstream stream, bool pushed)
      : gpu(gpu), stream(stream), pushed(pushed) {}
  Expected<void *> allocate(size_t bytes);
  Error createPool();
  Error createOwnStream();
  Expected<void *> giveScratchTo(void *graph, size_t bytes);

  Gpu &gpu;
  CUstream stream, ownStream = nullptr;
  bool pushed;
  std::vector<void *> allocations;
  std::vector<CUgraphExec> graphs;
};

} // namespace tilewright

#endif // TILEWRIGHT_GPU_GPU_H
