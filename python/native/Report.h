//===- Report.h - Calling the compiler from Python --------------*- C++ -*-===//

#ifndef TILEWRIGHT_PYTHON_NATIVE_REPORT_H
#define TILEWRIGHT_PYTHON_NATIVE_REPORT_H

#include "tilewright/Jit/Facade.h"

#include <nanobind/nanobind.h>
#include <unistd.h>

namespace tilewright::python {

namespace nb = nanobind;
using Fault = jit::Report::Fault;

/// Diagnostics quote the user's file, which may hold any bytes.
inline nb::object toText(const std::string &bytes) {
  return nb::steal(
      PyUnicode_DecodeUTF8(bytes.data(), Py_ssize_t(bytes.size()), "replace"));
}

/// Prints, warns and raises, as `report` says.
inline void deliver(const jit::Report &report) {
  if (report.fault != Fault::None || !report.warnings.empty() ||
      !report.printed.empty())
    nb::module_::import_("tilewright._errors")
        .attr("deliver")(int(report.fault), toText(report.message),
                         toText(report.warnings), toText(report.printed));
}

/// Calls `function` without the GIL, and returns its report.
template <typename Function>
jit::Report unlocked(Function function) {
  jit::Report report;
  PyThreadState *state = PyEval_SaveThread();
  function(report);
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    // Python is exiting, and ends this thread by unwinding it, which would
    // abort the process.
    while (true)
      pause();
  }
  return report;
}

} // namespace tilewright::python

#endif // TILEWRIGHT_PYTHON_NATIVE_REPORT_H
