//===- TuningFile.h - Saved results of tuning -------------------*- C++ -*-===//
//
// docs/tuning.md defines the format.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DRIVER_TUNINGFILE_H
#define TILEWRIGHT_DRIVER_TUNINGFILE_H

#include "tilewright/Driver/Compile.h"

namespace tilewright {

/// Where the results for the kernel in `kernelPath` are kept, unless a command
/// says: in the file that TILEWRIGHT_TUNING names, or else beside the kernel.
std::string getTuningPath(llvm::StringRef kernelPath);

/// The results in `text` that are for `source` with its settings, the latest
/// first. Those for another version of the kernel get a warning.
llvm::Expected<std::vector<TunedChoice>>
parseTuning(llvm::StringRef text, const KernelSource &source);

/// The same for a file. One that does not exist holds no results.
llvm::Expected<std::vector<TunedChoice>> readTuning(llvm::StringRef path,
                                                    const KernelSource &source);

/// Adds a result to the file, in place of any for the same launches. Processes
/// may do so at the same time.
llvm::Error saveTuning(llvm::StringRef path, const KernelSource &source,
                       const TunedChoice &result, llvm::StringRef device,
                       double microseconds);

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_TUNINGFILE_H
