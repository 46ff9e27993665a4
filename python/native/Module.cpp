//===- Module.cpp - tilewright._native ------------------------------------===//

#include "DlPack.h"
#include "tilewright/Jit/Kernel.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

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

static void refuse(const std::string &message) {
  deliver({Fault::Argument, message, "", ""});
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

namespace {
struct Formal {
  std::string name;
  bool isTensor, isWritten;
};

/// One call's arguments, as the runtime takes them.
struct Call {
  std::vector<tw_arg> args;
  /// The first tensor, which says where the call runs.
  const Formal *first = nullptr;
  BorrowedTensor leader{{}, -1, false, nullptr};

  /// Returns false for a tensor that Python has to export first.
  bool add(const Formal &formal, nb::handle object);
};

class Kernel {
public:
  Kernel(const std::string &name, const nb::bytes &content,
         std::vector<std::string> definitions, std::string target,
         std::string cacheFolder, std::string tuningPath, unsigned variants);

  bool run(const nb::tuple &args, std::optional<uintptr_t> stream,
           uint32_t smBudget);
  std::optional<std::vector<jit::Trial>>
  tune(const nb::tuple &args, uint32_t smBudget, const nb::callable &filter,
       const nb::callable &progress, unsigned candidates, unsigned warmup,
       unsigned repeats, Sizes sizes);
  nb::tuple compile();

  std::unique_ptr<jit::Kernel> kernel;
  nb::object manifest;

private:
  /// None if Python has to export a tensor first.
  std::optional<Call> read(const nb::tuple &args) const;

  std::vector<Formal> formals;
};
} // namespace

bool Call::add(const Formal &formal, nb::handle object) {
  if (!formal.isTensor) {
    args.push_back(readScalar(object));
    return true;
  }
  BorrowedTensor tensor{};
  if (!borrow(object, tensor))
    return false;
  if (tensor.isReadOnly && formal.isWritten)
    throw BadArgument{"is read-only, but the kernel writes it"};
  if (!first) {
    first = &formal;
    leader = tensor;
  }
  if (tensor.device != leader.device)
    throw BadArgument{"is on " + describeDevice(tensor.device) + ", but " +
                      first->name + " is on " + describeDevice(leader.device)};
  args.push_back({TW_ARG_TENSOR, {tensor.view}});
  return true;
}

Kernel::Kernel(const std::string &name, const nb::bytes &content,
               std::vector<std::string> definitions, std::string target,
               std::string cacheFolder, std::string tuningPath,
               unsigned variants) {
  jit::Report report;
  kernel = jit::Kernel::open(name, std::string(content.c_str(), content.size()),
                             {std::move(definitions), std::move(target),
                              std::move(cacheFolder), std::move(tuningPath),
                              variants},
                             report);
  deliver(report);
  manifest =
      nb::module_::import_("json").attr("loads")(toText(kernel->getManifest()));
  for (nb::handle each : manifest["arguments"]) {
    bool isTensor = nb::borrow<nb::dict>(each).contains("shape");
    formals.push_back({nb::cast<std::string>(each["name"]), isTensor,
                       isTensor && nb::cast<bool>(each["written"])});
  }
}

std::optional<Call> Kernel::read(const nb::tuple &args) const {
  Call call;
  call.args.reserve(formals.size());
  for (size_t i = 0; i < formals.size(); ++i) {
    try {
      if (!call.add(formals[i], args[i]))
        return std::nullopt;
    } catch (const BadArgument &fault) {
      refuse(formals[i].name + " " + fault.predicate);
    }
  }
  return call;
}

bool Kernel::run(const nb::tuple &args, std::optional<uintptr_t> stream,
                 uint32_t smBudget) {
  std::optional<Call> call = read(args);
  if (!call)
    return false;
  jit::Placement placement{call->leader.device, nullptr, smBudget};
  if (stream)
    placement.stream = reinterpret_cast<void *>(*stream);
  else if (call->leader.api && placement.device >= 0)
    placement.stream = call->leader.getCurrentStream();
  jit::Report report;
  {
    nb::gil_scoped_release unlocked;
    kernel->run(call->args.data(), call->args.size(), placement, report);
  }
  deliver(report);
  return true;
}

std::optional<std::vector<jit::Trial>>
Kernel::tune(const nb::tuple &args, uint32_t smBudget,
             const nb::callable &filter, const nb::callable &progress,
             unsigned candidates, unsigned warmup, unsigned repeats,
             Sizes sizes) {
  std::optional<Call> call = read(args);
  if (!call)
    return std::nullopt;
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
  std::vector<jit::Trial> trials = [&] {
    nb::gil_scoped_release unlocked;
    return kernel->tune(call->args.data(), call->args.size(),
                        {call->leader.device, nullptr, smBudget}, options,
                        report);
  }();
  if (raised)
    std::rethrow_exception(raised);
  deliver(report);
  return trials;
}

nb::tuple Kernel::compile() {
  jit::Report report;
  auto [module, explanation] = [&] {
    nb::gil_scoped_release unlocked;
    return kernel->compile(report);
  }();
  deliver(report);
  return nb::make_tuple(nb::bytes(module.data(), module.size()),
                        toText(explanation));
}

// NOLINTNEXTLINE: the macro's names and parameters are nanobind's.
NB_MODULE(_native, module) {
  using namespace nb::literals;
  // Loaded kernels live until the process ends.
  nb::set_leak_warnings(false);
  module.attr("VERSION") = TILEWRIGHT_VERSION;
  nb::class_<jit::Trial>(module, "Trial")
      .def_ro("choice", &jit::Trial::choice)
      .def_ro("microseconds", &jit::Trial::microseconds)
      .def_ro("estimate", &jit::Trial::estimate)
      .def_ro("fault", &jit::Trial::fault);
  nb::class_<Kernel>(module, "Kernel")
      .def(nb::init<const std::string &, const nb::bytes &,
                    std::vector<std::string>, std::string, std::string,
                    std::string, unsigned>())
      .def_ro("manifest", &Kernel::manifest)
      .def_prop_ro("parameters",
                   [](Kernel &self) { return self.kernel->getParameters(); })
      .def("run", &Kernel::run, "args"_a, "stream"_a.none(), "sm_budget"_a)
      .def("tune", &Kernel::tune)
      .def("compile", &Kernel::compile);
}
