// Memory, a stream and kernels on device 0. A failure throws.

#pragma once

#include <cuda_runtime_api.h>
#include <tilewright/runtime.h>

#include <memory>
#include <stdexcept>
#include <vector>

inline void check(cudaError_t error) {
  if (error != cudaSuccess)
    throw std::runtime_error(cudaGetErrorString(error));
}

inline void check(tw_status status) {
  if (status != TW_OK)
    throw std::runtime_error(tw_last_error());
}

template <auto release>
struct Releaser {
  template <class T>
  void operator()(T *handle) const {
    release(handle);
  }
};

/// Owns what `release` frees.
template <class T, auto release>
using Owned = std::unique_ptr<T, Releaser<release>>;

/// Does its work in order, and owns the memory that it hands out.
class Stream {
public:
  Stream() {
    cudaStream_t made = nullptr;
    check(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking));
    stream.reset(made);
  }

  cudaStream_t get() const { return stream.get(); }

  template <class T>
  T *zeros(size_t count) {
    void *made = nullptr;
    check(cudaMalloc(&made, count * sizeof(T)));
    memory.emplace_back(made);
    check(cudaMemsetAsync(made, 0, count * sizeof(T), get()));
    return static_cast<T *>(made);
  }

  /// `from` is pageable, so CUDA has taken its bytes when this returns.
  template <class T>
  void write(T *to, const std::vector<T> &from) {
    check(cudaMemcpyAsync(to, from.data(), from.size() * sizeof(T),
                          cudaMemcpyHostToDevice, get()));
  }

  template <class T>
  T *upload(const std::vector<T> &from) {
    T *to = zeros<T>(from.size());
    write(to, from);
    return to;
  }

  template <class T>
  std::vector<T> read(const T *from, size_t count) {
    std::vector<T> to(count);
    check(cudaMemcpyAsync(to.data(), from, count * sizeof(T),
                          cudaMemcpyDeviceToHost, get()));
    check(cudaStreamSynchronize(get()));
    return to;
  }

  /// The options of a launch here. The workspace grows to `workspaceBytes`,
  /// which it cannot do during a capture.
  tw_launch_options options(uint64_t workspaceBytes) {
    if (workspaceBytes > room) {
      workspace = zeros<char>(workspaceBytes);
      room = workspaceBytes;
    }
    return {.struct_size = sizeof(tw_launch_options),
            .stream = get(),
            .workspace = workspace,
            .workspace_bytes = room};
  }

private:
  Owned<CUstream_st, cudaStreamDestroy> stream;
  std::vector<Owned<void, cudaFree>> memory;
  char *workspace = nullptr;
  uint64_t room = 0;
};

/// An embedded kernel, from the names in its header. See KERNEL.
template <class Args, auto load, auto plan, auto launch>
class Kernel {
public:
  Kernel() {
    tw_kernel *loaded = nullptr;
    check(load(0, &loaded));
    kernel.reset(loaded);
  }

  void operator()(Stream &stream, const Args &args) const {
    tw_launch_options options = stream.options(0);
    tw_launch_plan planned = {.struct_size = sizeof planned};
    check(plan(kernel.get(), &args, &options, &planned));
    options = stream.options(planned.workspace_bytes);
    check(launch(kernel.get(), &args, &options));
  }

private:
  Owned<tw_kernel, tw_kernel_release> kernel;
};

#define KERNEL(name)                                                           \
  Kernel<name##_args, name##_load, name##_plan, name##_launch>

/// The launches that `enqueue` makes, to be replayed as one.
class Graph {
public:
  template <class F>
  Graph(Stream &stream, F enqueue) : stream(stream) {
    // This run gives the workspace its size.
    enqueue();
    check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
    enqueue();
    cudaGraph_t captured = nullptr;
    check(cudaStreamEndCapture(stream.get(), &captured));
    Owned<CUgraph_st, cudaGraphDestroy> graph(captured);
    cudaGraphExec_t made = nullptr;
    check(cudaGraphInstantiate(&made, captured, 0));
    ready.reset(made);
  }

  void replay() { check(cudaGraphLaunch(ready.get(), stream.get())); }

private:
  Stream &stream;
  Owned<CUgraphExec_st, cudaGraphExecDestroy> ready;
};
