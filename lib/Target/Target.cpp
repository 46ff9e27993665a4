//===- Target.cpp - What each GPU generation can do -----------------------===//

#include "tilewright/Target/Target.h"

using namespace mlir;
using namespace tilewright;

static const Target targets[] = {{
    /*name=*/"sm_90a",
    /*ptxVersion=*/"+ptx83",
    /*sharedBytes=*/232448,
    /*registersPerSm=*/65536,
    /*registersPerThread=*/255,
    /*maxThreads=*/1024,
    /*maxClusterSize=*/8,
    /*mmaRows=*/64,
    /*mmaColumns=*/256,
    /*mmaDepthBytes=*/32,
    /*tmaBoxExtent=*/256,
}};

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
