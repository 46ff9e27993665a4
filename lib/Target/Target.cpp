//===- Target.cpp - What each GPU generation can do -----------------------===//

#include "tilewright/Target/Target.h"

using namespace mlir;
using namespace tilewright;

static constexpr Rates hopperRates = {
    /*sms=*/132,
    /*mmaClock=*/0.422,
    /*mmaStart=*/3.93,
    /*sharedLine=*/0.441,
    /*elementOp=*/0.00736,
    /*epilogueByte=*/0.0104,
    /*besideCores=*/0.216,
    /*alone=*/0.526,
    /*heldStart=*/13.7,
    /*wait=*/141,
    /*swapped=*/2.59,
    /*hiddenEpilogue=*/0.5,
    /*box=*/29.2,
    /*arrivingByte=*/0.00643,
    /*latency=*/990,
    /*launch=*/1840,
    /*secondTeam=*/265,
    /*split=*/1030,
    /*multicast=*/884,
    /*item=*/169,
    /*combine=*/410,
    /*combinedByte=*/0.0519,
    /*sharedClock=*/0.000953,
    /*sharedRead=*/8.19e-5,
    /*loadedByte=*/5.35e-7,
    /*streamedByte=*/6.15e-6,
    /*memoryByte=*/0.000225,
    /*cacheBytes=*/3.51e6,
    /*unevenness=*/0.755,
    /*runBytes=*/14.3,
    /*inStep=*/17.7,
    /*scattered=*/4.51,
    /*gathered=*/1.78,
    /*copy=*/389,
    /*copiedLine=*/3.94,
    /*crossing=*/12.5,
    /*queue=*/5430,
    /*plainLaunch=*/1300,
    /*block=*/163,
    /*plainOp=*/0.00508,
    /*line=*/0.322,
    /*plainBox=*/7.65,
    /*pass=*/13.8,
    /*exchange=*/1.52,
    /*stall=*/38.3,
    /*reduction=*/69.5,
    /*turn=*/48.4,
    /*lonely=*/1.7,
};

static constexpr Target hopper = {
    /*name=*/"sm_90a",
    /*major=*/9,
    /*minor=*/0,
    /*ptxVersion=*/80,
    /*inlinePtxVersion=*/83,
    /*sharedBytes=*/232448,
    /*threadsPerSm=*/2048,
    /*registersPerSm=*/65536,
    /*registersPerThread=*/255,
    /*maxClusterSize=*/16,
    /*hasFp8=*/true,
    /*widensFp8=*/false,
    /*hasTma=*/true,
    /*hasWgmma=*/true,
    /*movesRegisters=*/true,
    /*hasHopperExtras=*/true,
    hopperRates,
};

namespace {
/// A typical device of a generation, as its data sheet has it.
struct Device {
  int64_t sms;
  double gigahertz;
  /// Of bf16, in one clock of one SM, with mma.sync.
  double multiplies;
  double terabytesPerSecond, cacheMiB;
};
} // namespace

/// Rates that nobody has fitted: Hopper's, scaled by the data sheets.
static constexpr Rates scaleRates(Device device) {
  constexpr Device fitted = {132, 1.95, 2048, 4.8, 50};
  double slower = fitted.gigahertz / device.gigahertz;
  Rates rates = hopperRates;
  rates.sms = device.sms;
  rates.mmaClock = fitted.multiplies / device.multiplies / device.gigahertz;
  rates.mmaStart = rates.heldStart = rates.box = 0;
  rates.sharedClock = rates.sharedRead = 0;
  rates.sharedLine = 1 / device.gigahertz;
  rates.elementOp *= slower;
  rates.plainOp *= slower;
  rates.epilogueByte *= 2 * slower;
  rates.memoryByte *= fitted.terabytesPerSecond / device.terabytesPerSecond;
  rates.cacheBytes *= device.cacheMiB / fitted.cacheMiB;
  return rates;
}

/// A target that uses nothing later than Ampere's, but for fp8.
static constexpr Target withMmaSync(StringRef name, int capability,
                                    int ptxVersion, int inlinePtxVersion,
                                    int64_t sharedKiB, int64_t threadsPerSm,
                                    Device device) {
  Target target = hopper;
  target.name = name;
  target.major = capability / 10;
  target.minor = capability % 10;
  target.ptxVersion = ptxVersion;
  target.inlinePtxVersion = inlinePtxVersion;
  target.sharedBytes = sharedKiB << 10;
  target.threadsPerSm = threadsPerSm;
  target.maxClusterSize = 1;
  target.hasFp8 = capability >= 89;
  target.widensFp8 = capability == 100;
  target.hasTma = target.hasWgmma = false;
  target.movesRegisters = target.hasHopperExtras = false;
  target.rates = scaleRates(device);
  return target;
}

/// The default first. The devices are the A100, A10, L40S, B200 and RTX 5090.
static constexpr Target targets[] = {
    hopper,
    withMmaSync("sm_80", 80, 80, 80, 163, 2048, {108, 1.41, 1024, 2.0, 40}),
    withMmaSync("sm_86", 86, 80, 80, 99, 1536, {72, 1.7, 512, 0.6, 6}),
    withMmaSync("sm_89", 89, 80, 84, 99, 1536, {142, 2.5, 512, 0.86, 96}),
    withMmaSync("sm_100", 100, 86, 86, 227, 2048, {148, 1.9, 1024, 8.0, 126}),
    withMmaSync("sm_120", 120, 87, 87, 99, 1536, {170, 2.4, 256, 1.8, 96}),
};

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

RegisterSplit Target::splitRegisters(int64_t consumerGroups, int64_t blocks,
                                     int64_t producer) const {
  constexpr int64_t threadsPerGroup = 128;
  int64_t groups = consumerGroups + 1;
  int64_t atLaunch = getRegistersAtLaunch(groups * threadsPerGroup *
                                          std::max<int64_t>(blocks, 1));
  if (!movesRegisters)
    return {atLaunch, atLaunch, atLaunch};
  if (producer == 0)
    producer = consumerGroups <= 2 ? 40 : 32;
  return {atLaunch, producer,
          roundDown((atLaunch * groups - producer) / consumerGroups, *this)};
}

int64_t Target::getMmaWidth(int64_t columns, bool isInteger) {
  columns = std::min(columns, mmaColumns);
  return isInteger && columns > 24 ? columns / 16 * 16 : columns;
}

ArrayRef<Target> Target::getAll() { return targets; }

const Target *Target::find(StringRef name) {
  for (const Target &target : targets)
    if (target.name == name)
      return &target;
  return nullptr;
}

const Target *Target::forDevice(int major, int minor) {
  const Target *best = nullptr;
  for (const Target &target : targets) {
    std::pair own(target.major, target.minor), device(major, minor);
    if ((target.name.ends_with("a") ? own == device : own <= device) &&
        (!best || own > std::pair(best->major, best->minor)))
      best = &target;
  }
  return best;
}

const Target &Target::of(Operation *op) {
  for (; op; op = op->getParentOp())
    if (auto name = op->getAttrOfType<StringAttr>(attrName))
      if (const Target *target = find(name))
        return *target;
  return targets[0];
}
