//===- CudaDriver.cpp - The CUDA driver, opened at run time ---------------===//

#include "CudaDriver.h"

#include "llvm/Support/FormatVariadic.h"

#include <dlfcn.h>

using namespace llvm;
using namespace tilewright;

static constexpr int errorNoDevice = 100;

namespace {
struct Library {
  /// It stays open, since its threads outlive any context.
  void *handle = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  CudaDriver driver;
  std::string fault;

  Library() {
    if (!handle) {
      fault = std::string("cannot load the CUDA driver: ") + dlerror();
      return;
    }
#define RESOLVE(name, ...) resolve(driver.name, #name);
    DRIVER_FUNCTIONS(RESOLVE)
#undef RESOLVE
  }

  template <typename Function>
  void resolve(Function &function, const char *name) {
    function = reinterpret_cast<Function>(dlsym(handle, name));
    if (!function)
      fault = std::string("the CUDA driver lacks ") + name;
  }
};
} // namespace

Expected<const CudaDriver &> CudaDriver::open(bool &present) {
  static const Library library;
  present = library.handle != nullptr;
  if (!library.fault.empty())
    return createStringError(library.fault);
  int status = library.driver.cuInit(0);
  present = status != errorNoDevice;
  if (!present)
    return createStringError("the CUDA driver finds no GPU");
  if (Error error = library.driver.check("cuInit", status))
    return error;
  return library.driver;
}

Error CudaDriver::check(StringRef function, int status) const {
  if (status == 0)
    return Error::success();
  const char *text = nullptr;
  cuGetErrorString(status, &text);
  return createStringError(
      formatv("the CUDA driver's {0} failed: {1} (error {2})", function,
              text ? text : "unknown cause", status));
}
