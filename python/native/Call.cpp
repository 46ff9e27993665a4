//===- Call.cpp - One call's arguments, for the runtime -------------------===//

#include "Call.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <numeric>
#include <string_view>

using namespace tilewright;
using namespace tilewright::python;

static std::string describeDevice(int device) {
  return device < 0 ? "the host" : "cuda:" + std::to_string(device);
}

/// Unlike Python's bool, it is not an index.
static bool isNumPyBool(nb::handle object) {
  return std::string_view(nb::repr(object.type()).c_str()) ==
         "<class 'numpy.bool'>";
}

static tw_arg readScalar(nb::handle object) {
  tw_arg arg{TW_ARG_REAL, {}};
  bool isPlain =
      PyFloat_CheckExact(object.ptr()) || PyLong_CheckExact(object.ptr());
  // Reading a number out of a tensor would wait for its device. NumPy's
  // scalars may have DLPack too, but no length.
  if (!isPlain && nb::hasattr(object, "__dlpack__") &&
      nb::hasattr(object, "__len__"))
    throw BadArgument{"is a tensor, but must be a number"};
  if (PyIndex_Check(object.ptr())) {
    arg.kind = TW_ARG_INTEGER;
    arg.as.integer = PyLong_AsLongLong(object.ptr());
  } else if (!isPlain && isNumPyBool(object)) {
    arg.kind = TW_ARG_INTEGER;
    arg.as.integer = PyObject_IsTrue(object.ptr());
  } else {
    arg.as.real = PyFloat_AsDouble(object.ptr());
  }
  if (!PyErr_Occurred())
    return arg;
  PyErr_Clear();
  throw BadArgument{"must be a number that fits 64 bits, not " +
                    std::string(nb::repr(object).c_str())};
}

static std::vector<int64_t> getShape(const tw_arg &arg) {
  const tw_tensor &tensor = arg.as.tensor;
  return {tensor.sizes,
          tensor.sizes + (arg.kind == TW_ARG_TENSOR ? tensor.rank : 0)};
}

template <typename Borrow>
bool Call::read(const nb::tuple &objects, Borrow borrow) {
  for (size_t i = 0, given = objects.size(); i < args.size(); ++i) {
    const Kernel::Formal &formal = kernel.formals[i];
    nb::handle object = i < given ? nb::handle(objects[i]) : Py_None;
    try {
      if (object.is_none() && formal.isOut) {
        isComplete = false;
      } else if (!object.is_none() && !formal.isTensor) {
        args[i] = readScalar(object);
      } else if (std::optional<BorrowedTensor> tensor = borrow(object)) {
        if (tensor->isReadOnly && formal.isWritten)
          throw BadArgument{"is read-only, but the kernel writes it"};
        if (!first)
          first = i, placement.device = tensor->device;
        if (tensor->device != placement.device)
          throw BadArgument{"is on " + describeDevice(tensor->device) +
                            ", but " + kernel.formals[*first].name + " is on " +
                            describeDevice(placement.device)};
        args[i] = {TW_ARG_TENSOR, {tensor->view}};
      } else {
        return false;
      }
    } catch (const BadArgument &fault) {
      deliver(
          {Fault::Argument, formal.name + " " + fault.predicate, "", "", ""});
    }
  }
  return true;
}

Call::Call(const Kernel &kernel, const nb::tuple &objects, uintptr_t stream,
           uint32_t smBudget)
    : Call(kernel) {
  placement = {-1, reinterpret_cast<void *>(stream), smBudget};
  read(objects, borrowCapsule);
}

nb::tuple Call::complete() {
  jit::Report report;
  kernel.facade.complete(args, report);
  deliver(report);
  nb::list shapes;
  for (const tw_arg &arg : args)
    shapes.append(getShape(arg));
  return nb::make_tuple(placement.device, shapes);
}

template <typename Function>
bool Call::ask(Function function) {
  nb::gil_scoped_acquire locked;
  try {
    return !raised && function();
  } catch (...) {
    raised = std::current_exception();
    return false;
  }
}

void Call::run(const PyTorch *torch, nb::handle written) {
  using Clock = std::chrono::steady_clock;
  // Only the main thread handles signals.
  if (placement.device < 0 && gettid() == getpid())
    placement.isStopped = [this, asked = Clock::now()]() mutable {
      if (Clock::now() - asked < std::chrono::milliseconds(50))
        return false;
      asked = Clock::now();
      return !ask([] {
        return PyErr_CheckSignals() == 0 ? true : throw nb::python_error();
      });
    };
  jit::Report report = unlocked(
      [&](jit::Report &said) { kernel.facade.run(args, placement, said); });
  if (torch && (report.fault == Fault::None || report.fault == Fault::Run))
    torch->incrementVersion(written);
  raised ? std::rethrow_exception(raised) : deliver(report);
}

nb::object Call::runPlain(const Kernel &kernel, const nb::tuple &objects,
                          std::optional<uintptr_t> stream, uint32_t smBudget) {
  const PyTorch *torch = PyTorch::getIfPlain();
  auto borrow = [&](nb::handle each) { return torch->borrow(each); };
  Call call(kernel);
  if (!torch || objects.size() > call.args.size() ||
      !call.read(objects, borrow) || !call.first)
    return nb::borrow(Py_NotImplemented);
  call.placement.smBudget = smBudget;
  call.placement.stream = torch->getCurrentStream(call.placement.device);
  if (stream && *stream != uintptr_t(call.placement.stream))
    return nb::borrow(Py_NotImplemented);
  if (!call.isComplete)
    call.complete();

  nb::list outs, written;
  for (size_t i = 0, given = objects.size(); i < call.args.size(); ++i) {
    const Kernel::Formal &formal = kernel.formals[i];
    nb::object tensor = i < given ? nb::borrow(objects[i]) : nb::none();
    if (tw_tensor &view = call.args[i].as.tensor; tensor.is_none()) {
      tensor = torch->zeros(objects[*call.first], getShape(call.args[i]),
                            knownTypes[view.dtype - 1].arrayName,
                            formal.isColumnMajor);
      std::optional<BorrowedTensor> made = borrow(tensor);
      if (!made)
        return nb::borrow(Py_NotImplemented);
      view = made->view;
    } else if (formal.isWritten) {
      written.append(tensor);
    }
    if (formal.isOut)
      outs.append(tensor);
  }
  call.run(written.empty() ? nullptr : torch, written);
  if (outs.size() > 1)
    return nb::tuple(outs);
  return outs.empty() ? nb::none() : nb::object(outs[0]);
}

bool Call::runForLayer(const Kernel &kernel, const nb::args &tensors) {
  const PyTorch *torch = PyTorch::get();
  Call call(kernel);
  if (!torch || tensors.size() != call.args.size() ||
      !call.read(tensors,
                 [&](nb::handle each) { return torch->borrowMemory(each); }))
    return false;
  for (size_t i = 0; i < call.args.size(); ++i) {
    tw_tensor &view = call.args[i].as.tensor;
    if (kernel.formals[i].isE4M3 && view.dtype == TW_UI8)
      view.dtype = TW_F8E4M3FN;
    if (kernel.formals[i].isI16 && view.dtype == TW_I32 && view.rank == 2 &&
        view.strides[1] == 1) {
      view.dtype = TW_I16;
      view.sizes[1] *= 2;
      view.strides[0] *= 2;
    }
    if (!kernel.formals[i].isMatrix || view.rank == 2 || view.rank == 0)
      continue;
    int64_t columns = view.sizes[view.rank - 1];
    int64_t rows = std::accumulate(view.sizes, view.sizes + view.rank - 1,
                                   int64_t(1), std::multiplies());
    view = {view.data,
            view.dtype,
            2,
            {rows, columns},
            {std::max<int64_t>(columns, 1), 1}};
  }
  call.placement.stream = torch->getCurrentStream(call.placement.device);
  call.run();
  return true;
}

nb::tuple Call::plan() {
  tw_launch_plan made;
  deliver(unlocked([&](jit::Report &said) {
    made = kernel.facade.plan(args, placement, said);
  }));
  return nb::make_tuple(made.variant, made.blocks, made.workspace_bytes);
}

nb::list Call::tune(nb::handle filter, nb::handle progress,
                    jit::TuneOptions how) {
  auto toTuple = [](const jit::Trial &trial) {
    return nb::make_tuple(trial.choice, trial.microseconds, trial.estimate,
                          toText(trial.fault));
  };
  how.filter = [&](const auto &values) {
    return ask([&] { return filter(values).is(Py_True); });
  };
  how.progress = [&](const jit::Trial &trial, size_t number, size_t count) {
    return ask([&] { return progress(toTuple(trial), number, count), true; });
  };
  std::vector<jit::Trial> trials;
  jit::Report report = unlocked([&](jit::Report &said) {
    trials = kernel.facade.tune(args, placement, how, said);
  });
  raised ? std::rethrow_exception(raised) : deliver(report);
  nb::list all;
  for (const jit::Trial &trial : trials)
    all.append(toTuple(trial));
  return all;
}
