//===- KernelSource.cpp - Read a kernel file with its settings ------------===//
//
// A first, silent parse finds the aliases. A setting then goes in front of the
// definition that it replaces, which lives on under a name that nothing uses:
//
//   #BM = 64 : index #BM$default = 128 : index
//
// In `#tile.one_of<X, ...>` it replaces X instead, so the choices still bind.
// A `#tile.any_of` that is not set gets a list in front of it in the same way.
// Every line keeps its number, so diagnostics can quote the user's own text.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Source/KernelSource.h"
#include "Kernels.h"
#include "Parameters.h"
#include "Remedies.h"
#include "Screen.h"
#include "Tokens.h"
#include "tilewright/IR/Cta.h"
#include "tilewright/IR/Protection.h"
#include "tilewright/Source/Hazards.h"
#include "tilewright/Source/Text.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/Support/VirtualFileSystem.h"

using namespace mlir;
using namespace tilewright;
using llvm::createStringError;
using llvm::Expected;

static constexpr StringLiteral replacedSuffix = "$default";
static constexpr StringLiteral choicesSuffix = "$choices";
static constexpr size_t maxFileMiB = 4;

KernelSource::KernelSource(StringRef fileName, const Settings &settings,
                           raw_ostream &diagnostics,
                           std::shared_ptr<MLIRContext> shared)
    : fileName(fileName), settings(settings), diagnostics(diagnostics),
      context(shared ? std::move(shared)
                     : std::make_shared<MLIRContext>(
                           MLIRContext::Threading::DISABLED)),
      printer(sourceManager, context.get(), diagnostics, origins) {
  context->printOpOnDiagnostic(false);
  context->loadDialect<tile::TileDialect, cta::CtaDialect>();
}

LogicalResult KernelSource::fail(const Twine &message) {
  llvm::SMDiagnostic(fileName, llvm::SourceMgr::DK_Error, message.str())
      .print(nullptr, diagnostics);
  return failure();
}

LogicalResult KernelSource::failAt(const char *where, const Twine &message) {
  auto [line, column] =
      sourceManager.getLineAndColumn(SMLoc::getFromPointer(where));
  return emitError(FileLineColLoc::get(context.get(), fileName, line, column),
                   message);
}

LogicalResult KernelSource::readText(StringRef bytes) {
  if (bytes.size() > maxFileMiB << 20)
    return fail("a kernel file is limited to " + Twine(maxFileMiB) + " MiB");
  // A diagnostic would otherwise open any file that a `loc(...)` names.
  sourceManager.setVirtualFileSystem(
      llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>());
  Expected<std::string> normalized = normalizeText(bytes);
  if (!normalized)
    return fail(toString(normalized.takeError()));
  text = std::move(*normalized);
  sourceManager.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBuffer(text, fileName), SMLoc());
  origins = Origins(fileName, text);
  std::optional<Hazard> hazard = findHazard(text);
  return hazard ? failAt(hazard->where, hazard->message) : success();
}

namespace {
/// One parse, without verification. Its parameters point into `text`.
struct Parse {
  Parse(StringRef text, StringRef fileName, MLIRContext &context) {
    llvm::SourceMgr buffers;
    buffers.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(text, fileName),
                               SMLoc());
    Block block;
    // It fails, so that the next handler prints the diagnostic.
    ScopedDiagnosticHandler reword(&context, [&](Diagnostic &error) {
      addRemedy(error, buffers);
      return failure();
    });
    ParserConfig config(&context, /*verifyAfterParse=*/false);
    if (succeeded(parseAsmSourceFile(buffers, &block, config, &state))) {
      module = ModuleOp::create(FileLineColLoc::get(&context, fileName, 1, 1));
      module->getBody()->getOperations().splice(module->getBody()->end(),
                                                block.getOperations());
    }
    parameters = getParameters(state);
    for (const auto &alias : state.getAttributeAliasDefs()) {
      StringRef name = alias.name;
      auto list = dyn_cast_if_present<ArrayAttr>(alias.value);
      if (!list || !name.consume_back(choicesSuffix))
        continue;
      SmallVector<int64_t> &values = choices[name.str()];
      for (Attribute each : SetVector<Attribute>(list.begin(), list.end()))
        if (auto size = dyn_cast<IntegerAttr>(each);
            size && size.getType().isIndex())
          values.push_back(size.getInt());
    }
  }

  AsmParserState state;
  /// Null if the parse failed.
  OwningOpRef<ModuleOp> module;
  SmallVector<Parameter> parameters;
  std::map<std::string, SmallVector<int64_t>> choices;
};
} // namespace

static llvm::Error checkName(StringRef name, ArrayRef<Parameter> parameters) {
  auto names = llvm::map_to_vector(
      parameters, [](const Parameter &each) { return each.getName(); });
  if (llvm::count(names, name) == 1)
    return llvm::Error::success();
  if (llvm::is_contained(names, name))
    return createStringError("-D " + name + " could mean #" + name + " or !" +
                             name + "; rename one of them");
  return createStringError(
      "unknown parameter '" + name + "'; " +
      (names.empty() ? "the file has none"
                     : "the parameters are " + llvm::join(names, ", ")));
}

LogicalResult KernelSource::parseWithParameters(StringRef kernelName) {
  Parse defaults = [&] {
    ScopedDiagnosticHandler silence(context.get(), [](Diagnostic &) {});
    return Parse(text, fileName, *context);
  }();
  if (!defaults.choices.empty())
    return fail("the name of an alias cannot end in " + choicesSuffix);
  for (const auto &[name, value] : settings) {
    if (StringRef(name).starts_with(schedulePrefix) ||
        StringRef(name).starts_with(layoutPrefix))
      continue;
    llvm::Error error = checkName(name, defaults.parameters);
    if (!error)
      continue;
    // A syntax error or a missing kernel may be why the name was not found.
    std::string message = toString(std::move(error));
    module = std::move(Parse(text, fileName, *context).module);
    return module && succeeded(findKernel(kernelName)) ? fail(message)
                                                       : failure();
  }

  std::string edited;
  const char *copied = text.data();
  for (const Parameter &parameter : defaults.parameters) {
    auto setting = settings.find(parameter.getName().str());
    if (setting == settings.end()) {
      SmallVector<std::string> sizes = findAnyOfSizes(parameter.alias.end());
      if (sizes.empty())
        continue;
      edited.append(copied, parameter.alias.end());
      edited += (choicesSuffix + " = [#tile.index<" +
                 llvm::join(sizes, ">, #tile.index<") + ">] " + parameter.alias)
                    .str();
      copied = parameter.alias.end();
      continue;
    }
    Expected<std::string> value = parameter.toSource(setting->second);
    if (!value)
      return failAt(parameter.alias.data(),
                    "parameter '" + setting->first + "' cannot be '" +
                        setting->second + "': " + toString(value.takeError()));
    if (StringRef subject = findOneOfSubject(parameter.alias.end());
        !subject.empty()) {
      edited.append(copied, subject.begin());
      edited += *value + std::string(subject.count('\n'), '\n');
      copied = subject.end();
      continue;
    }
    edited.append(copied, parameter.alias.end());
    edited += (" = " + *value + " " + parameter.alias + replacedSuffix).str();
    copied = parameter.alias.end();
  }
  edited += copied;

  Parse parse(edited, fileName, *context);
  for (const Parameter &parameter : parse.parameters)
    if (!parameter.alias.ends_with(replacedSuffix))
      parameters.emplace(parameter.getName(), parameter.formatValue());
  module = std::move(parse.module);
  if (!module || failed(findKernel(kernelName)))
    return failure();
  choices = std::move(parse.choices);
  for (const auto &alias : findAliasesOfOthers(kernel, parse.state))
    choices.erase(alias.getKey().str());
  return success();
}

LogicalResult KernelSource::findKernel(StringRef name) {
  llvm::Error error = tilewright::findKernel(*module, name).moveInto(kernel);
  return error ? fail(toString(std::move(error))) : success();
}

LogicalResult KernelSource::read(StringRef bytes, const ParseOptions &options) {
  if (failed(readText(bytes)) || failed(parseWithParameters(options.kernel)) ||
      failed(verifyOrder(*module)))
    return failure();
  hasOthers = eraseOtherKernels(kernel);
  lostChoices = kernel->removeAttr(tile::TileDialect::hadChoicesAttrName) &&
                !StringRef(text).contains("#tile.any_of");
  hasRoles = contains<cta::RoleOp>(kernel);
  if (!(options.takesCta && hasRoles) && failed(refuseCta(*module, hasRoles)))
    return failure();
  // The kernel's parser has done this for its own body, but not for functions.
  tile::dropLeadingAxes(module->getRegion());
  if (failed(applySchedule()) || failed(tile::verifyScalarsApart(*module)) ||
      failed(verify(*module)) || failed(tile::inlineCalls(*module)))
    return failure();
  tile::unprotect(*module);
  if (failed(verify(*module)))
    return failure();
  tile::expandOffsets(kernel);
  return applyLayouts();
}

std::unique_ptr<KernelSource> KernelSource::parse(StringRef fileName,
                                                  StringRef bytes,
                                                  const Settings &settings,
                                                  raw_ostream &diagnostics,
                                                  ParseOptions options) {
  std::unique_ptr<KernelSource> source(new KernelSource(
      fileName, settings, diagnostics, std::move(options.context)));
  return succeeded(source->read(bytes, options)) ? std::move(source) : nullptr;
}

std::unique_ptr<KernelSource> KernelSource::with(const Settings &more,
                                                 raw_ostream &diagnostics,
                                                 bool shareContext) const {
  Settings all = more;
  all.insert(settings.begin(), settings.end());
  return parse(fileName, text, all, diagnostics,
               {hasRoles, shareContext ? context : nullptr,
                getKernel().getSymName().str()});
}

bool tilewright::haveSameSignature(const KernelSource &a,
                                   const KernelSource &b) {
  return debugString(a.getKernel().getSignature()) ==
         debugString(b.getKernel().getSignature());
}
