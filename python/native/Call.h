//===- Call.h - One call's arguments, for the runtime -----------*- C++ -*-===//

#ifndef TILEWRIGHT_PYTHON_NATIVE_CALL_H
#define TILEWRIGHT_PYTHON_NATIVE_CALL_H

#include "PyTorch.h"
#include "Report.h"

namespace tilewright::python {

struct Kernel {
  struct Formal {
    std::string name;
    bool isTensor, isWritten, isOut, isColumnMajor, isMatrix, isE4M3, isI16;
  };
  jit::Facade facade;
  std::vector<Formal> formals;
};

class Call {
public:
  /// Each tensor is a pair, as for borrowCapsule; an `out` tensor may be None.
  Call(const Kernel &kernel, const nb::tuple &objects, uintptr_t stream,
       uint32_t smBudget);
  /// A whole call on plain PyTorch tensors; NotImplemented for any other.
  static nb::object runPlain(const Kernel &kernel, const nb::tuple &objects,
                             std::optional<uintptr_t> stream,
                             uint32_t smBudget);

  /// The same for a layer, which has seen that PyTorch is not watching, and
  /// writes only new tensors. It may pass a matrix as contiguous rows along any
  /// axes, e4m3 as bytes and i16 as i32. Returns false if it did nothing.
  static bool runForLayer(const Kernel &kernel, const nb::args &tensors);

  /// The device, and the shape of each argument.
  nb::tuple complete();
  /// Has `torch` note the writes to `written`, unless the call is refused.
  void run(const PyTorch *torch = nullptr, nb::handle written = {});
  nb::tuple plan();
  nb::list tune(nb::handle filter, nb::handle progress, jit::TuneOptions how);

private:
  explicit Call(const Kernel &kernel)
      : kernel(kernel), args(kernel.formals.size()) {}
  /// Returns false if `borrow` gives nothing for some tensor.
  template <typename Borrow>
  bool read(const nb::tuple &objects, Borrow borrow);
  /// Calls `function` with the GIL. An exception cannot pass through the
  /// compiler, so it waits in `raised`, and the result is false.
  template <typename Function>
  bool ask(Function function);

  const Kernel &kernel;
  std::vector<tw_arg> args;
  jit::Placement placement;
  /// The position of the first tensor, which says where the call runs.
  std::optional<size_t> first;
  bool isComplete = true;
  std::exception_ptr raised;
};

} // namespace tilewright::python

#endif // TILEWRIGHT_PYTHON_NATIVE_CALL_H
