//===- Explain.cpp - What the compiler decided, and why -------------------===//

#include "Variant.h"
#include "tilewright/IR/Cta.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using llvm::formatv;

static unsigned getLine(Operation *op) {
  auto location = op->getLoc()->findInstanceOf<FileLineColLoc>();
  return location ? location.getLine() : 0;
}

static void explainFacts(raw_ostream &out, const Variant &variant) {
  auto facts = variant.launch.getAs<ArrayAttr>("facts");
  if (facts.empty())
    out << "  takes any strides and alignment\n";
  for (auto fact : facts.getAsRange<DictionaryAttr>()) {
    auto number = [&](StringRef name) {
      return fact.getAs<IntegerAttr>(name).getValue().getZExtValue();
    };
    out << "  needs "
        << variant.getKernel()
               .getArgument(number("argument"))
               .getName()
               .getValue()
        << " contiguous along axis " << number("contiguous_axis")
        << (number("aligned") ? ", aligned to 16 bytes" : "")
        << (number("whole_rows") ? ", with rows of whole 16 bytes" : "")
        << "\n";
  }
}

static void explainSchedule(raw_ostream &out, tile::KernelOp kernel) {
  out << "  schedule:";
  for (NamedAttribute setting :
       kernel->getAttrOfType<DictionaryAttr>(cta::attr::schedule)) {
    out << " " << setting.getName().getValue() << "=";
    setting.getValue().print(out, /*elideType=*/true);
  }
  out << "\n";
}

static void explainAccesses(raw_ostream &out, tile::KernelOp kernel) {
  // The chunks of one access read alike, and are counted.
  std::map<std::pair<unsigned, std::string>, int> lines;
  kernel.walk([&](Operation *op) {
    auto reason = op->getAttrOfType<StringAttr>(cta::attr::reason);
    if (!reason)
      return;
    StringRef path =
        llvm::TypeSwitch<Operation *, StringRef>(op)
            .Case([](cta::TmaLoadOp load) {
              return load.getMulticast().empty() ? "TMA" : "TMA with multicast";
            })
            .Case([](cta::TmaStoreOp) { return "TMA"; })
            .Case(
                [](cta::CopyOp) { return "copied by the producer's threads"; })
            .Default(StringRef("direct"));
    bool onDevice = isa<cta::TmaLoadOp, cta::TmaStoreOp>(op) &&
                    op->getOperand(0).getDefiningOp<tile::ViewOp>();
    ++lines[{getLine(op),
             formatv("{0} {1}: {2}{3} ({4})",
                     tile::isPerElement(op) ? op->getName().stripDialect()
                     : isa<tile::StoreOp, cta::TmaStoreOp>(op) ? "store"
                                                               : "load",
                     tile::TensorArgument::of(op->getOperand(0)).getName(),
                     path,
                     onDevice ? ", by a descriptor made on the device" : "",
                     reason.getValue())}];
  });
  for (const auto &[line, count] : lines) {
    out << "  line " << line.first << ", " << line.second;
    out << (count > 1 ? formatv(", in {0} chunks\n", count).str() : "\n");
  }
}

static void explainRegisters(raw_ostream &out, const Variant &variant) {
  out << "  " << variant.launch.getAs<IntegerAttr>("threads").getInt()
      << " threads; registers: ";
  if (variant.assembly.cubin.empty())
    out << "unknown, since ptxas was not found";
  else
    out << variant.assembly.registers << " each at launch";
  for (auto role : variant.getKernel().getBody()->getOps<cta::RoleOp>())
    if (std::optional<uint64_t> registers = role.getRegisters())
      out << ", " << *registers
          << (role->getNextNode() ? " for producers" : " for consumers");
  out << "\n";
  for (const std::string &complaint : variant.assembly.complaints)
    out << "    ptxas: " << complaint << "\n";
}

static void explainSharedMemory(raw_ostream &out, tile::KernelOp kernel) {
  out << "  shared memory: "
      << kernel->getAttrOfType<IntegerAttr>(cta::attr::sharedBytes).getInt()
      << " of " << Target::of(kernel).sharedBytes << " bytes\n";
  for (Operation &op : *kernel.getBody()) {
    if (auto ring = dyn_cast<cta::RingOp>(op))
      out << formatv("    line {0}, ring: {1} x {2} bytes\n", getLine(ring),
                     ring.getDepthAttr().getInt(), ring.getSlotBytes());
    else if (auto staging = dyn_cast<cta::StagingOp>(op))
      out << formatv("    line {0}, output staging: {1} x {2} bytes a warp\n",
                     getLine(staging), staging.getDepthAttr().getInt(),
                     staging.getSlotBytes());
    else if (auto alloc = dyn_cast<cta::AllocOp>(op))
      out << formatv("    line {0}, a tile from registers: {1} bytes\n",
                     getLine(alloc), alloc.getType().getBytes());
  }
}

std::string tilewright::explain(ArrayRef<Variant> variants) {
  std::string text;
  llvm::raw_string_ostream out(text);
  for (auto [i, variant] : llvm::enumerate(variants)) {
    tile::KernelOp kernel = variant.getKernel();
    out << kernel.getSymName() << ", variant " << i << ", for "
        << Target::of(kernel).name << "\n";
    explainFacts(out, variant);
    explainSchedule(out, kernel);
    explainAccesses(out, kernel);
    explainRegisters(out, variant);
    explainSharedMemory(out, kernel);
  }
  return text;
}
