//===- Module.cpp - tilewright._native ------------------------------------===//

#include "Call.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

using namespace tilewright;
using namespace tilewright::python;
using jit::Facade;
using Sizes = decltype(jit::KernelOptions::sizes);
using Texts = std::vector<std::string>;

static nb::object getManifest(const Kernel &kernel) {
  return nb::module_::import_("json").attr("loads")(
      toText(kernel.facade.manifest));
}

static void openKernel(Kernel *self, const std::string &name,
                       const nb::bytes &content, const Texts &definitions,
                       const std::string &target,
                       const std::string &cacheFolder,
                       const std::string &tuningPath, unsigned variants,
                       const Sizes &sizes, const std::string &chosen,
                       unsigned backgroundThreads) {
  std::string bytes(content.c_str(), content.size());
  Kernel kernel;
  deliver(unlocked([&](jit::Report &said) {
    kernel.facade.open(name, bytes,
                       {definitions, target, cacheFolder, tuningPath, variants,
                        sizes, chosen, backgroundThreads},
                       said);
  }));
  nb::object arguments = getManifest(kernel)["arguments"];
  for (nb::handle each : arguments) {
    auto has = [&](const char *key) {
      return PyObject_IsTrue(each.attr("get")(key).ptr()) == 1;
    };
    kernel.formals.push_back(
        {nb::cast<std::string>(each["name"]), has("shape"), has("written"),
         has("out"), has("column_major"),
         has("shape") && nb::len(nb::object(each["shape"])) == 2,
         nb::cast<std::string>(each["type"]) == "f8E4M3FN",
         nb::cast<std::string>(each["type"]) == "i16"});
  }
  new (self) Kernel(std::move(kernel));
}

/// A `__call__` in Python would add a tenth to the cost of the commonest call,
/// so only the others go on to tilewright.Kernel's `_call`.
static PyObject *callKernel(PyObject *self, PyObject *args, PyObject *named) {
  try {
    nb::object result = nb::borrow(Py_NotImplemented);
    if (nb::inst_ready(self) && (!named || PyDict_Size(named) == 0))
      result = Call::runPlain(*nb::inst_ptr<Kernel>(self),
                              nb::borrow<nb::tuple>(args), std::nullopt, 0);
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

static nb::tuple compile(const Kernel &kernel) {
  std::string module;
  jit::Report report = unlocked(
      [&](jit::Report &said) { module = kernel.facade.compile(said); });
  deliver(report);
  return nb::make_tuple(nb::bytes(module.data(), module.size()),
                        toText(report.explanation));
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
  module.def("set_package_folders", &Facade::setPackageFolders);
  module.def("is_compiling", &Facade::isCompiling);
  module.def("stop_compiling",
             [] { unlocked([](jit::Report &) { Facade::stopCompiling(); }); });
  module.def("order", [](int device, uintptr_t first, uintptr_t second) {
    deliver(unlocked([&](jit::Report &said) {
      Facade::order(device, first, second, said);
    }));
  });
  module.def("synchronize", [](int device, uintptr_t stream) {
    deliver(unlocked(
        [&](jit::Report &said) { Facade::synchronize(device, stream, said); }));
  });
  module.def("mark", [](int device, uintptr_t stream) {
    deliver(unlocked([&](jit::Report &said) {
      stream = Facade::mark(device, stream, said);
    }));
    return stream;
  });
  module.def("passed", &Facade::pass);

  static PyType_Slot slots[] = {
      {Py_tp_call, reinterpret_cast<void *>(callKernel)}, {0, nullptr}};
  nb::class_<Kernel>(module, "Kernel", nb::type_slots(slots))
      .def("__init__", openKernel)
      .def_prop_ro("parameters",
                   [](const Kernel &self) { return self.facade.parameters; })
      .def("_read_manifest", getManifest)
      .def("_run_plain", &Call::runPlain, "args"_a, "stream"_a.none(),
           "sm_budget"_a)
      .def("_run_for_layer", &Call::runForLayer)
      .def("_compile", compile);
  nb::class_<Call>(module, "Call")
      .def(nb::init<const Kernel &, const nb::tuple &, uintptr_t, uint32_t>())
      .def("complete", &Call::complete)
      .def("run", [](Call &self) { self.run(); })
      .def("plan", &Call::plan)
      .def("tune", [](Call &self, nb::handle filter, nb::handle progress,
                      unsigned candidates, unsigned warmup, unsigned repeats,
                      Sizes sizes) {
        return self.tune(
            filter, progress,
            {{}, {}, candidates, warmup, repeats, std::move(sizes)});
      });
}
