//===- InspectCommand.cpp - tilewright inspect ----------------------------===//
//
// The runtime has verified the manifest, so the fields that it needs are there.
//
//===----------------------------------------------------------------------===//

#include "Files.h"
#include "tilewright/Jit/Module.h"

using namespace tilewright;
using namespace tilewright::cli;
using jit::Module;
namespace json = llvm::json;

static constexpr StringLiteral helpText = R"(
Example:
  tilewright compile kernels/gemm.mlir -o gemm.twm
  tilewright inspect gemm.twm
)";

static std::string spell(const json::Value &value) {
  if (std::optional<StringRef> text = value.getAsString())
    return text->str();
  return formatv("{0}", value);
}

static std::string spell(const json::Object &object, StringRef key) {
  const json::Value *value = object.get(key);
  return value ? spell(*value) : "unknown";
}

static bool isSet(const json::Object &object, StringRef key) {
  return object.getBoolean(key).value_or(false);
}

static std::string spellSize(const json::Value &size, bool nested = false) {
  const json::Array *parts = size.getAsArray();
  if (!parts)
    return spell(size);
  std::string op = spell((*parts)[0]);
  op = op == "add" ? "+" : op == "mul" ? "*" : op;
  return formatv(nested ? "({0} {1} {2})" : "{0} {1} {2}",
                 spellSize((*parts)[1], true), op,
                 spellSize((*parts)[2], true));
}

static std::string spellSettings(const Settings &settings) {
  return settings.empty() ? "none" : spellChoice(settings);
}

static std::string spellSettings(const json::Object *object) {
  Settings settings;
  if (object)
    for (const auto &[key, value] : *object)
      settings.emplace(key.str(), spell(value));
  return spellSettings(settings);
}

static void printArgument(const json::Object &argument) {
  outs() << "  " << (isSet(argument, "out") ? "out " : "")
         << spell(argument, "name") << ": " << spell(argument, "type");
  if (const json::Array *shape = argument.getArray("shape")) {
    outs() << '[';
    llvm::interleaveComma(*shape, outs(), [](const json::Value &size) {
      outs() << spellSize(size);
    });
    outs() << ']' << (isSet(argument, "column_major") ? " column_major" : "");
    for (StringRef use : {"read", "written"})
      if (isSet(argument, use))
        outs() << ", " << use;
  }
  outs() << '\n';
}

static void printFacts(const json::Object &facts,
                       const json::Array &arguments) {
  const json::Object &argument =
      *arguments[*facts.getInteger("argument")].getAsObject();
  outs() << formatv("    {0}: axis {1} contiguous{2}{3}\n",
                    spell(argument, "name"), spell(facts, "contiguous_axis"),
                    isSet(facts, "aligned") ? ", aligned" : "",
                    isSet(facts, "whole_rows") ? ", whole rows" : "");
}

static std::string spellBlob(const json::Object &variant, StringRef key) {
  const json::Object *blob = variant.getObject(key);
  return blob ? spell(*blob, "size") + " bytes" : "none";
}

static std::string spellWorkspace(const json::Object &variant) {
  const json::Object *workspace = variant.getObject("workspace");
  if (!workspace)
    return "none";
  return formatv("{0} bytes, and {1} for each block",
                 spell(*workspace, "fixed"), spell(*workspace, "per_block"));
}

static void printPurpose(const json::Object &variant, const json::Array &dims) {
  if (const json::Object *choice = variant.getObject("choice"))
    outs() << "  choice: " << spellSettings(choice) << '\n';
  if (variant.get("cost"))
    outs() << "  sizes: those at which its cost is the least\n";
  auto printSizes = [&](const json::Array &sizes) {
    for (const json::Value &each : sizes) {
      const json::Object &range = *each.getAsObject();
      outs() << formatv("  size {0}: {1} to {2}\n",
                        spell(dims[*range.getInteger("dim")]),
                        spell(range, "min"), spell(range, "max"));
    }
  };
  if (const json::Array *sizes = variant.getArray("sizes"))
    printSizes(*sizes);
  if (const json::Array *more = variant.getArray("or_sizes"))
    for (const json::Value &sizes : *more) {
      outs() << "  or\n";
      printSizes(*sizes.getAsArray());
    }
}

static void printVariant(const json::Object &variant,
                         const json::Array &arguments) {
  const json::Array &facts = *variant.getArray("facts");
  outs() << "  facts:" << (facts.empty() ? " none\n" : "\n");
  for (const json::Value &each : facts)
    printFacts(*each.getAsObject(), arguments);
  outs() << "  schedule: " << spellSettings(variant.getObject("schedule"))
         << "\n  threads: " << spell(variant, "threads")
         << "\n  blocks in a cluster: " << spell(variant, "cluster")
         << "\n  shared memory: " << spell(variant, "shared_bytes") << " bytes"
         << "\n  grid: "
         << (variant.getBoolean("persistent").value_or(true)
                 ? "persistent"
                 : "one cluster for each work item")
         << "\n  workspace: " << spellWorkspace(variant)
         << "\n  registers: " << spell(variant, "registers")
         << "\n  PTX: " << spellBlob(variant, "ptx")
         << "\n  cubin: " << spellBlob(variant, "cubin") << '\n';
}

/// The manifest has what was set. The defaults are in the source, which another
/// version of Tilewright may have written.
static Settings getParameters(const Module &module) {
  Settings parameters = module.getSettings();
  if (std::unique_ptr<KernelSource> source = module.parseSource(llvm::nulls()))
    parameters.insert(source->getParameters().begin(),
                      source->getParameters().end());
  return parameters;
}

Error cli::inspectCommand(ArrayRef<const char *> words) {
  CommandLine options("inspect",
                      "Print a module's signature, parameters and variants",
                      helpText, "a module");
  TRY(options.parse(words));
  auto file = TAKE(readFile(options.path));
  Module module = TAKE(Module::open(options.path, file->getBuffer()));
  const json::Object &manifest = module.getManifest();
  const json::Array &arguments = *manifest.getArray("arguments");
  outs() << "kernel " << spell(manifest, "kernel") << '\n';
  for (const json::Value &argument : arguments)
    printArgument(*argument.getAsObject());
  outs() << "parameters: " << spellSettings(getParameters(module)) << '\n';
  for (auto [index, value] : llvm::enumerate(module.getVariants())) {
    const json::Object &variant = *value.getAsObject();
    outs() << "variant " << index << ": " << spell(variant, "target") << '\n';
    printPurpose(variant, *manifest.getArray("dims"));
    printVariant(variant, arguments);
  }
  return Error::success();
}
