//===- runtime.h - Load and launch Tilewright modules ---------------------===//
// A module is the contents of a .twm file. A kernel is a module loaded into one
// CUDA context. The CUDA driver is opened by the first tw_kernel_load, so a
// program that links this library starts on a machine that has none.
//
// A function that returns tw_status leaves a message for tw_last_error when it
// fails. Each can return TW_INVALID_ARGUMENT for a null pointer, and each that
// creates a handle TW_OUT_OF_MEMORY; the lists below leave those out.
//
// Enumerations only gain values. A struct that starts with `struct_size` only
// gains fields, at its end, and zero is each field's default.

#ifndef TILEWRIGHT_RUNTIME_H
#define TILEWRIGHT_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifndef TW_API
#define TW_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tw_status {
  TW_OK = 0,
  /// The call is wrong; compiling again is not the cure.
  TW_INVALID_ARGUMENT = 1,
  /// The bytes are not a module, or are damaged.
  TW_INVALID_MODULE = 2,
  /// The module does not serve this runtime, device, layout or SM budget.
  /// Compiling again, for what the message names, can help.
  TW_UNSUPPORTED = 3,
  /// There is no usable CUDA driver, or no GPU.
  TW_UNAVAILABLE = 4,
  /// A driver call failed; the message names it and its error.
  TW_DRIVER_ERROR = 5,
  TW_IO_ERROR = 6,
  TW_OUT_OF_MEMORY = 7
} tw_status;

/// Element types. TW_I1 takes one byte and TW_INDEX eight. Only a tensor holds
/// TW_UI8.
typedef enum tw_dtype {
  TW_I1 = 1,
  TW_I8 = 2,
  TW_I16 = 3,
  TW_I32 = 4,
  TW_I64 = 5,
  TW_INDEX = 6,
  TW_F8E4M3FN = 7,
  TW_F8E5M2 = 8,
  TW_F16 = 9,
  TW_BF16 = 10,
  TW_F32 = 11,
  TW_UI8 = 12
} tw_dtype;

#define TW_MAX_RANK 8
#define TW_MAX_DIMS 64

/// A strided view of device memory.
typedef struct tw_tensor {
  /// The element at index (0, ..., 0). May be null if the tensor is empty.
  void *data;
  /// TW_I64 and TW_INDEX stand for each other.
  tw_dtype dtype;
  int32_t rank;
  int64_t sizes[TW_MAX_RANK];
  /// In elements, of any sign.
  int64_t strides[TW_MAX_RANK];
} tw_tensor;

typedef enum tw_arg_kind {
  TW_ARG_TENSOR = 1,
  /// For a scalar of any type. An integer type must hold it, signed; i1 takes
  /// 0 or 1.
  TW_ARG_INTEGER = 2,
  /// For a scalar of a float type, to which it is rounded, ties to even. A
  /// value past the type's range is refused.
  TW_ARG_REAL = 3
} tw_arg_kind;

/// One argument of a launch.
typedef struct tw_arg {
  tw_arg_kind kind;
  union {
    tw_tensor tensor;
    int64_t integer;
    double real;
  } as;
} tw_arg;

#define TW_WORKSPACE_ALIGNMENT 128

typedef struct tw_launch_options {
  /// sizeof(tw_launch_options).
  uint32_t struct_size;
  /// The most thread blocks to launch, and so the most SMs to occupy, rounded
  /// down to whole clusters. Zero is the whole device. A launch with a budget
  /// does not start before the stream's earlier kernels have finished.
  uint32_t sm_budget;
  /// A CUstream or cudaStream_t of the kernel's context, or of a green context
  /// on its device. Null is the legacy default stream: that of a green context,
  /// if one is current. In a green context, a launch counts only its SMs.
  void *stream;
  /// Device memory of at least the plan's `workspace_bytes`, aligned to
  /// TW_WORKSPACE_ALIGNMENT and apart from every argument. Ignored if the plan
  /// needs none. The caller owns it, and zeroes it once, before its first use.
  /// Launches of any kernels may then share it, if they cannot run at the same
  /// time: those on one stream, for example.
  void *workspace;
  uint64_t workspace_bytes;
} tw_launch_options;

/// What a launch would do.
typedef struct tw_launch_plan {
  /// sizeof(tw_launch_plan), set by the caller.
  uint32_t struct_size;
  /// A position in the manifest's "variants".
  uint32_t variant;
  /// Thread blocks in the grid; zero if nothing would be launched.
  uint32_t blocks;
  /// 1 if the driver compiled the variant's PTX, 0 if it took the cubin.
  uint32_t from_ptx;
  /// The workspace that the launch needs; zero if it needs none.
  uint64_t workspace_bytes;
} tw_launch_plan;

typedef struct tw_module tw_module;
typedef struct tw_kernel tw_kernel;

/// Describes the latest failure on this thread; "" if there has been none.
/// Ownership: the library's. Valid until this thread's next tw_ call.
/// Threading: any thread; each has its own message.
TW_API const char *tw_last_error(void);

/// Verifies a module held in memory. Needs no driver.
/// Ownership: `image` is borrowed for this call only. Release `*out` with
///   tw_module_release.
/// Threading: any thread, concurrently. A module never changes once open.
/// Errors (`*out` is then NULL): TW_INVALID_MODULE; TW_UNSUPPORTED, a format
///   version that this runtime does not read.
TW_API tw_status tw_module_open(const void *image, size_t size,
                                tw_module **out);

/// As tw_module_open, on the contents of a file.
/// Errors: also TW_IO_ERROR. Every message starts with `path`.
TW_API tw_status tw_module_open_file(const char *path, tw_module **out);

/// The module's manifest, as JSON. `size`, unless null, receives its length.
/// Ownership: the module's; null-terminated, and valid until it is released.
/// Threading: any thread, concurrently.
/// Errors: returns NULL if `module` is null.
TW_API const char *tw_module_manifest(const tw_module *module, size_t *size);

/// As tw_module_manifest, for the source that the module was compiled from.
TW_API const char *tw_module_source(const tw_module *module, size_t *size);

/// Checks `args` against the kernel's signature, as a launch does, and reads no
/// tensor. `dims`, unless null, receives the value of each of the manifest's
/// "dims", of which there are at most TW_MAX_DIMS. Needs no driver.
/// Ownership: `args` is borrowed for this call only.
/// Threading: any thread, concurrently.
/// Errors: TW_INVALID_ARGUMENT, arguments that break the signature or overlap.
TW_API tw_status tw_module_bind(const tw_module *module, const tw_arg *args,
                                size_t count, int64_t *dims);

/// Gives up a module. Kernels loaded from it stay valid. Null is ignored.
/// Threading: any thread, once no other call is using this handle.
TW_API void tw_module_release(tw_module *module);

/// The `device` that stands for the calling thread's current context.
#define TW_CURRENT_CONTEXT (-1)

/// Loads every variant that the device can run and the driver takes. `device`
/// is an ordinal, for that device's primary context (the one that the CUDA
/// runtime and PyTorch use), or TW_CURRENT_CONTEXT. The thread's current
/// context is left as it was.
/// Ownership: release `*out` with tw_kernel_release. It keeps the module and a
///   primary context alive until then; any other context must outlive it.
/// Threading: any thread, concurrently. May block on the driver, so load before
///   capturing a graph.
/// Errors (`*out` is then NULL): TW_UNAVAILABLE; TW_INVALID_ARGUMENT, no such
///   device or no current context; TW_UNSUPPORTED, built for other GPUs;
///   TW_DRIVER_ERROR otherwise, as when the driver takes no variant.
TW_API tw_status tw_kernel_load(tw_module *module, int device, tw_kernel **out);

/// Checks `args`, which are in the kernel's order, and enqueues the best
/// variant that applies. Never allocates or synchronises, so a graph can
/// capture it. Null `options` are the defaults.
/// Ownership: `args` and `options` are borrowed for this call only. The device
///   memory must stay valid until the kernel has run.
/// Threading: any thread, concurrently, whatever its current context.
/// Errors: TW_INVALID_ARGUMENT, arguments that break the kernel's signature or
///   overlap, or a workspace that breaks its rules; TW_UNSUPPORTED, no
///   variant applies, or an option is newer than this runtime; TW_DRIVER_ERROR.
///   Nothing is then enqueued, unless the call that failed is the one that
///   restores the thread's context.
TW_API tw_status tw_kernel_launch(const tw_kernel *kernel, const tw_arg *args,
                                  size_t count,
                                  const tw_launch_options *options);

/// Makes the checks and choices of tw_kernel_launch, and launches nothing. The
/// workspace is not checked, since this is how to learn its size.
/// Ownership, threading and errors: as tw_kernel_launch.
TW_API tw_status tw_kernel_plan(const tw_kernel *kernel, const tw_arg *args,
                                size_t count, const tw_launch_options *options,
                                tw_launch_plan *plan);

/// Unloads a kernel. Null is ignored.
/// Threading: any thread, once no other call is using this handle, its launches
///   have finished, and no graph that captured one will be replayed.
TW_API void tw_kernel_release(tw_kernel *kernel);

#ifdef __cplusplus
}
#endif

#endif // TILEWRIGHT_RUNTIME_H
