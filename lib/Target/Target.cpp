//===- Target.cpp - What each GPU generation can do -----------------------===//

#include "tilewright/Target/Target.h"

using namespace mlir;
using namespace tilewright;

static const Target targets[] = {{
    /*name=*/"sm_90a",
    /*major=*/9,
    /*minor=*/0,
    /*ptxVersion=*/"+ptx83",
    /*combiningPtxVersion=*/"+ptx86",
    /*sharedBytes=*/232448,
    /*threadsPerSm=*/2048,
    /*registersPerSm=*/65536,
    /*registersPerThread=*/255,
    /*maxClusterSize=*/16,
    /*mmaRows=*/64,
    /*mmaColumns=*/256,
    /*mmaDepthBytes=*/32,
    /*tmaBoxExtent=*/256,
}};

/// Registers are given out in eights.
static int64_t roundDown(int64_t registers, const Target &target) {
  return std::min(registers, target.registersPerThread) / 8 * 8;
}

int64_t Target::getSharedBytes(int64_t blocks) const {
  // The driver keeps this much for each block.
  constexpr int64_t reserved = 1024;
  return (sharedBytes + reserved) / std::max<int64_t>(blocks, 1) - reserved;
}

int64_t Target::getRegistersAtLaunch(int64_t threads) const {
  return roundDown(registersPerSm / threads, *this);
}

RegisterSplit Target::splitRegisters(int64_t consumerGroups,
                                     int64_t producer) const {
  constexpr int64_t threadsPerGroup = 128;
  int64_t groups = consumerGroups + 1;
  int64_t atLaunch = getRegistersAtLaunch(groups * threadsPerGroup);
  if (producer == 0)
    producer = consumerGroups <= 2 ? 40 : 32;
  return {atLaunch, producer,
          roundDown((atLaunch * groups - producer) / consumerGroups, *this)};
}

ArrayRef<Target> Target::getAll() { return targets; }

const Target *Target::find(StringRef name) {
  for (const Target &target : targets)
    if (target.name == name)
      return &target;
  return nullptr;
}

const Target &Target::of(Operation *op) {
  for (; op; op = op->getParentOp())
    if (auto name = op->getAttrOfType<StringAttr>(attrName))
      if (const Target *target = find(name))
        return *target;
  return targets[0];
}
