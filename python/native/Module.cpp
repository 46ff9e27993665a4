//===- Module.cpp - tilewright._native ------------------------------------===//

#include "PyTorch.h"
#include "tilewright/Jit/Facade.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <unistd.h>

using namespace tilewright;
using namespace tilewright::python;
using Fault = jit::Report::Fault;
using Sizes = decltype(jit::TuneOptions::sizes);

/// Diagnostics quote the user's file, which may hold any bytes.
static nb::object toText(const std::string &bytes) {
  return nb::steal(
      PyUnicode_DecodeUTF8(bytes.data(), Py_ssize_t(bytes.size()), "replace"));
}

/// Prints, warns and raises, as `report` says.
static void deliver(const jit::Report &report) {
  if (report.fault != Fault::None || !report.warnings.empty() ||
      !report.printed.empty())
    nb::module_::import_("tilewright._errors")
        .attr("deliver")(int(report.fault), toText(report.message),
                         toText(report.warnings), toText(report.printed));
}

namespace {
/// Lets other threads run Python while it lives.
class Unlocked {
public:
  ~Unlocked() {
    try {
      PyEval_RestoreThread(state);
    } catch (...) {
      // Python is exiting, and ends this thread by unwinding it. That would
      // abort the process.
      while (true)
        pause();
    }
  }

private:
  PyThreadState *state = PyEval_SaveThread();
};
} // namespace

/// Makes a call of the compiler's without the GIL, and delivers its report.
template <typename Function>
static auto perform(Function function) {
  jit::Report report;
  auto result = (Unlocked(), function(report));
  deliver(report);
  return result;
}

static void refuse(const std::string &message) {
  deliver({Fault::Argument, message, "", "", ""});
}

static std::string describeDevice(int device) {
  return device < 0 ? "the host" : "cuda:" + std::to_string(device);
}

static tw_arg readScalar(nb::handle object) {
  tw_arg arg{TW_ARG_REAL, {}};
  bool isPlain =
      PyFloat_CheckExact(object.ptr()) || PyLong_CheckExact(object.ptr());
  // Reading a number out of a tensor would wait for its device.
  if (!isPlain && nb::hasattr(object, "__dlpack__"))
    throw BadArgument{"is a tensor, but must be a number"};
  if (PyIndex_Check(object.ptr())) {
    arg.kind = TW_ARG_INTEGER;
    arg.as.integer = PyLong_AsLongLong(object.ptr());
  } else {
    arg.as.real = PyFloat_AsDouble(object.ptr());
  }
  if (!PyErr_Occurred())
    return arg;
  PyErr_Clear();
  throw BadArgument{"must be a number that fits 64 bits, not " +
                    std::string(nb::repr(object).c_str())};
}

static nb::tuple getShape(const tw_tensor &tensor) {
  return nb::tuple(
      nb::cast(std::vector<int64_t>(tensor.sizes, tensor.sizes + tensor.rank)));
}

namespace {
struct Formal {
  std::string name;
  bool isTensor, isWritten, isOut, isColumnMajor;
};

/// One call's arguments, as the runtime takes them.
struct Call {
  std::vector<tw_arg> args;
  /// The position of the first tensor, which says where the call runs.
  std::optional<size_t> first;
  jit::Placement placement;
  bool isComplete = true;
};

/// Its methods take a pair for each tensor, as borrowCapsule does, unless they
/// say otherwise.
class Kernel {
public:
  explicit Kernel(jit::Facade opened);

  /// A whole call on plain PyTorch tensors; NotImplemented for any other.
  nb::object runPlain(const nb::tuple &args, std::optional<uintptr_t> stream,
                      uint32_t smBudget);
  /// The device, and the shape of each `out` tensor that is None.
  nb::tuple complete(const nb::tuple &args);
  void run(const nb::tuple &args, uintptr_t stream, uint32_t smBudget);
  tw_launch_plan plan(const nb::tuple &args, uintptr_t stream,
                      uint32_t smBudget);
  std::vector<jit::Trial> tune(const nb::tuple &args, uintptr_t stream,
                               uint32_t smBudget, const nb::callable &filter,
                               const nb::callable &progress,
                               unsigned candidates, unsigned warmup,
                               unsigned repeats, Sizes sizes);
  nb::tuple compile();

  jit::Facade kernel;
  nb::object manifest;

private:
  /// Returns false if `borrow` gives nothing for some tensor.
  template <typename Borrow>
  bool read(const nb::tuple &args, Call &call, Borrow borrow) const;
  Call read(const nb::tuple &args, uintptr_t stream, uint32_t smBudget) const;
  /// Calls `noteWrites` unless the call was refused before it began.
  template <typename Function>
  void launch(Call &call, Function noteWrites);

  std::vector<Formal> formals;
};
} // namespace

Kernel::Kernel(jit::Facade opened) : kernel(std::move(opened)) {
  manifest =
      nb::module_::import_("json").attr("loads")(toText(kernel.manifest));
  for (nb::handle each : manifest["arguments"]) {
    bool isTensor = nb::borrow<nb::dict>(each).contains("shape");
    auto has = [&](const char *key) {
      return isTensor && nb::cast<bool>(each[key]);
    };
    formals.push_back({nb::cast<std::string>(each["name"]), isTensor,
                       has("written"), has("out"), has("column_major")});
  }
}

template <typename Borrow>
bool Kernel::read(const nb::tuple &args, Call &call, Borrow borrow) const {
  call.args.resize(formals.size());
  int &device = call.placement.device;
  for (size_t i = 0, given = args.size(); i < formals.size(); ++i) {
    const Formal &formal = formals[i];
    nb::handle object = i < given ? nb::handle(args[i]) : Py_None;
    try {
      if (object.is_none()) {
        call.isComplete = false;
        if (!formal.isOut)
          return false;
      } else if (!formal.isTensor) {
        call.args[i] = readScalar(object);
      } else if (std::optional<BorrowedTensor> tensor = borrow(object)) {
        if (tensor->isReadOnly && formal.isWritten)
          throw BadArgument{"is read-only, but the kernel writes it"};
        if (!call.first)
          call.first = i, device = tensor->device;
        if (tensor->device != device)
          throw BadArgument{"is on " + describeDevice(tensor->device) +
                            ", but " + formals[*call.first].name + " is on " +
                            describeDevice(device)};
        call.args[i] = {TW_ARG_TENSOR, {tensor->view}};
      } else {
        return false;
      }
    } catch (const BadArgument &fault) {
      refuse(formal.name + " " + fault.predicate);
    }
  }
  return true;
}

Call Kernel::read(const nb::tuple &args, uintptr_t stream,
                  uint32_t smBudget) const {
  Call call{{}, {}, {-1, reinterpret_cast<void *>(stream), smBudget}};
  read(args, call, borrowCapsule);
  return call;
}

template <typename Function>
void Kernel::launch(Call &call, Function noteWrites) {
  using Clock = std::chrono::steady_clock;
  std::exception_ptr interruption;
  // Only the main thread handles signals.
  if (call.placement.device < 0 && gettid() == getpid())
    call.placement.isStopped = [&, asked = Clock::now()]() mutable {
      if (Clock::now() - asked < std::chrono::milliseconds(50))
        return false;
      nb::gil_scoped_acquire locked;
      if (PyErr_CheckSignals() != 0)
        interruption = std::make_exception_ptr(nb::python_error());
      asked = Clock::now();
      return bool(interruption);
    };
  jit::Report report;
  (Unlocked(), kernel.run(call.args, call.placement, report));
  if (report.fault == Fault::None || report.fault == Fault::Run)
    noteWrites();
  if (interruption)
    std::rethrow_exception(interruption);
  deliver(report);
}

nb::object Kernel::runPlain(const nb::tuple &args,
                            std::optional<uintptr_t> stream,
                            uint32_t smBudget) {
  const PyTorch *torch = PyTorch::getIfPlain();
  Call call;
  if (!torch || args.size() > formals.size() ||
      !read(args, call, [&](nb::handle each) { return torch->borrow(each); }) ||
      !call.first)
    return nb::borrow(Py_NotImplemented);
  call.placement.smBudget = smBudget;
  call.placement.stream = torch->getCurrentStream(call.placement.device);
  if (stream && *stream != uintptr_t(call.placement.stream))
    return nb::borrow(Py_NotImplemented);
  if (jit::Report report; !call.isComplete) {
    kernel.complete(call.args, report);
    deliver(report);
  }

  nb::list outs, written;
  for (size_t i = 0, given = args.size(); i < formals.size(); ++i) {
    if (!formals[i].isOut && !formals[i].isWritten)
      continue;
    nb::object tensor = i < given ? nb::borrow(args[i]) : nb::none();
    if (tw_tensor &view = call.args[i].as.tensor; tensor.is_none()) {
      tensor = torch->zeros(args[*call.first], getShape(view),
                            knownTypes[view.dtype - 1].arrayName,
                            formals[i].isColumnMajor);
      std::optional<BorrowedTensor> made = torch->borrow(tensor);
      if (!made)
        return nb::borrow(Py_NotImplemented);
      view = made->view;
    } else if (formals[i].isWritten) {
      written.append(tensor);
    }
    if (formals[i].isOut)
      outs.append(tensor);
  }
  launch(call, [&] {
    if (written.size() != 0)
      torch->incrementVersion(written);
  });
  if (outs.size() > 1)
    return nb::tuple(outs);
  return outs.size() == 0 ? nb::none() : nb::object(outs[0]);
}

nb::tuple Kernel::complete(const nb::tuple &args) {
  Call call = read(args, 0, 0);
  jit::Report report;
  kernel.complete(call.args, report);
  deliver(report);
  nb::dict shapes;
  for (size_t i = 0; i < formals.size(); ++i)
    if (args[i].is_none())
      shapes[nb::int_(i)] = getShape(call.args[i].as.tensor);
  return nb::make_tuple(call.placement.device, shapes);
}

void Kernel::run(const nb::tuple &args, uintptr_t stream, uint32_t smBudget) {
  Call call = read(args, stream, smBudget);
  launch(call, [] {});
}

tw_launch_plan Kernel::plan(const nb::tuple &args, uintptr_t stream,
                            uint32_t smBudget) {
  Call call = read(args, stream, smBudget);
  return perform([&](jit::Report &report) {
    return kernel.plan(call.args, call.placement, report);
  });
}

std::vector<jit::Trial> Kernel::tune(const nb::tuple &args, uintptr_t stream,
                                     uint32_t smBudget,
                                     const nb::callable &filter,
                                     const nb::callable &progress,
                                     unsigned candidates, unsigned warmup,
                                     unsigned repeats, Sizes sizes) {
  Call call = read(args, stream, smBudget);
  // An exception cannot pass through the compiler, so it waits here.
  std::exception_ptr raised;
  auto ask = [&](const nb::callable &function, auto... values) {
    nb::gil_scoped_acquire locked;
    try {
      return !raised && nb::cast<bool>(function(std::move(values)...));
    } catch (...) {
      raised = std::current_exception();
      return false;
    }
  };
  jit::TuneOptions options{
      [&](const auto &values) { return ask(filter, values); },
      [&](const jit::Trial &trial, size_t number, size_t count) {
        return ask(progress, trial, number, count);
      },
      candidates,
      warmup,
      repeats,
      std::move(sizes)};
  jit::Report report;
  std::vector<jit::Trial> trials =
      (Unlocked(), kernel.tune(call.args, call.placement, options, report));
  if (raised)
    std::rethrow_exception(raised);
  deliver(report);
  return trials;
}

nb::tuple Kernel::compile() {
  auto [module, explanation] = perform([&](jit::Report &report) {
    std::string bytes = kernel.compile(report);
    return std::pair(std::move(bytes), report.explanation);
  });
  return nb::make_tuple(nb::bytes(module.data(), module.size()),
                        toText(explanation));
}

namespace {
/// The base of tilewright.Kernel. A method in Python would add a tenth to the
/// cost of the commonest call, so only the others go on to its `_call`.
struct Callable {
  nb::object native;

  static PyObject *call(PyObject *self, PyObject *args, PyObject *named) {
    try {
      nb::object result = nb::borrow(Py_NotImplemented);
      if (nb::inst_ready(self) && (!named || PyDict_Size(named) == 0))
        result = nb::inst_ptr<Kernel>(nb::inst_ptr<Callable>(self)->native)
                     ->runPlain(nb::borrow<nb::tuple>(args), std::nullopt, 0);
      if (!result.is(Py_NotImplemented))
        return result.release().ptr();
      return PyObject_Call(nb::getattr(self, "_call").ptr(), args, named);
    } catch (nb::python_error &error) {
      error.restore();
    } catch (const std::exception &error) {
      PyErr_SetString(PyExc_RuntimeError, error.what());
    }
    return nullptr;
  }
};
} // namespace

static void defineStreams(nb::module_ &module) {
  auto at = [](uintptr_t handle) { return reinterpret_cast<void *>(handle); };
  module.def("order", [at](int device, uintptr_t first, uintptr_t second) {
    perform([&](jit::Report &report) {
      return jit::Facade::order(device, at(first), at(second), report), true;
    });
  });
  module.def("synchronize", [at](int device, uintptr_t stream) {
    perform([&](jit::Report &report) {
      return jit::Facade::synchronize(device, at(stream), report), true;
    });
  });
  module.def("mark", [at](int device, uintptr_t stream) {
    return perform([&](jit::Report &report) {
      return uintptr_t(jit::Facade::mark(device, at(stream), report));
    });
  });
  module.def("passed",
             [at](uintptr_t mark) { return jit::Facade::pass(at(mark)); });
}

// NOLINTNEXTLINE: the macro's names and parameters are nanobind's.
NB_MODULE(_native, module) {
  using namespace nb::literals;
  // Some kernels are still loaded when the process ends.
  nb::set_leak_warnings(false);
  module.attr("VERSION") = TILEWRIGHT_VERSION;
  nb::dict types;
  for (const KnownType &type : knownTypes)
    types[type.name] = type.arrayName;
  module.attr("TYPES") = types;
  module.def("enable_pytorch", &PyTorch::enable);
  defineStreams(module);
  nb::class_<tw_launch_plan>(module, "Plan")
      .def_ro("variant", &tw_launch_plan::variant)
      .def_ro("blocks", &tw_launch_plan::blocks)
      .def_ro("workspace_bytes", &tw_launch_plan::workspace_bytes);
  nb::class_<jit::Trial>(module, "Trial")
      .def_ro("choice", &jit::Trial::choice)
      .def_ro("microseconds", &jit::Trial::microseconds)
      .def_ro("estimate", &jit::Trial::estimate)
      .def_ro("fault", &jit::Trial::fault);
  nb::class_<Kernel>(module, "Kernel")
      .def("__init__",
           [](Kernel *self, const std::string &name, const nb::bytes &content,
              std::vector<std::string> definitions, std::string target,
              std::string cacheFolder, std::string tuningPath,
              unsigned variants) {
             jit::Facade::setPackageFolders(nb::cast<std::vector<std::string>>(
                 nb::module_::import_("tilewright._locations")
                     .attr("package_folders")()));
             std::string bytes(content.c_str(), content.size());
             new (self) Kernel(perform([&](jit::Report &report) {
               return jit::Facade(name, bytes,
                                  {std::move(definitions), std::move(target),
                                   std::move(cacheFolder),
                                   std::move(tuningPath), variants},
                                  report);
             }));
           })
      .def_ro("manifest", &Kernel::manifest)
      .def_prop_ro("parameters",
                   [](Kernel &self) { return self.kernel.parameters; })
      .def("run_plain", &Kernel::runPlain, "args"_a, "stream"_a.none(),
           "sm_budget"_a)
      .def("complete", &Kernel::complete)
      .def("run", &Kernel::run)
      .def("plan", &Kernel::plan)
      .def("tune", &Kernel::tune)
      .def("compile", &Kernel::compile);
  static PyType_Slot slots[] = {
      {Py_tp_call, reinterpret_cast<void *>(Callable::call)}, {0, nullptr}};
  nb::class_<Callable>(module, "Callable", nb::type_slots(slots))
      .def("__init__", [](Callable *self, nb::handle_t<Kernel> native) {
        new (self) Callable{nb::borrow(native)};
      });
}
