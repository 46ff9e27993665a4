//===- WriteKernel.h - From a fusion to a kernel file -----------*- C++ -*-===//

#ifndef TILEWRIGHT_CONVERSION_WRITEKERNEL_H
#define TILEWRIGHT_CONVERSION_WRITEKERNEL_H

#include "KernelText.h"
#include "Tiling.h"

namespace tilewright::conversion {

KernelFile writeKernel(const Fusion &fusion, const Tiling &tiling);

} // namespace tilewright::conversion

#endif // TILEWRIGHT_CONVERSION_WRITEKERNEL_H
