//===- WriteModule.cpp - The .twm file; see docs/module-format.md ---------===//

#include "Variant.h"
#include "tilewright/Analysis/InPlace.h"
#include "tilewright/IR/Cta.h"

#include "mlir/Support/DebugStringHelper.h"
#include "llvm/Support/CRC.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace tilewright;
namespace json = llvm::json;

static constexpr uint32_t formatVersion = 1;

static json::Value toJson(Attribute attribute) {
  if (auto flag = dyn_cast<BoolAttr>(attribute))
    return flag.getValue();
  if (auto number = dyn_cast<IntegerAttr>(attribute))
    return number.getInt();
  if (auto text = dyn_cast<StringAttr>(attribute))
    return text.str();
  if (auto list = dyn_cast<ArrayAttr>(attribute))
    return json::Array(llvm::map_range(list, toJson));
  json::Object object;
  for (NamedAttribute field : cast<DictionaryAttr>(attribute))
    object[field.getName().str()] = toJson(field.getValue());
  return object;
}

static json::Value toExpression(AffineExpr size, tile::KernelOp kernel) {
  if (auto constant = dyn_cast<AffineConstantExpr>(size))
    return constant.getValue();
  if (auto symbol = dyn_cast<AffineSymbolExpr>(size))
    return kernel.getDimName(symbol.getPosition());
  auto binary = cast<AffineBinaryOpExpr>(size);
  AffineExprKind kind = size.getKind();
  return json::Array{kind == AffineExprKind::Add        ? "add"
                     : kind == AffineExprKind::Mul      ? "mul"
                     : kind == AffineExprKind::FloorDiv ? "floordiv"
                     : kind == AffineExprKind::CeilDiv  ? "ceildiv"
                                                        : "mod",
                     toExpression(binary.getLHS(), kernel),
                     toExpression(binary.getRHS(), kernel)};
}

static json::Value describeArgument(ArrayRef<tile::KernelOp> choices,
                                    unsigned index) {
  tile::KernelOp kernel = choices[0];
  tile::ArgumentAttr argument = kernel.getArgument(index);
  json::Object object{{"name", argument.getName().getValue()},
                      {"type", debugString(argument.getElementType())}};
  if (!argument.isTensor())
    return object;
  json::Array shape;
  for (AffineExpr size : argument.getShape().getValue().getResults())
    shape.push_back(toExpression(size, kernel));
  object["shape"] = std::move(shape);
  object["column_major"] = argument.getColumnMajor();
  object["out"] = argument.getOut();
  object["read"] = llvm::any_of(
      choices, [&](auto each) { return tile::isRead(each, index); });
  object["written"] = llvm::any_of(
      choices, [&](auto each) { return tile::isWritten(each, index); });
  return object;
}

using Races = std::map<unsigned, std::set<unsigned>>;

static Races listAllPairs(tile::KernelOp kernel) {
  Races races;
  for (unsigned written : llvm::seq(kernel.getNumArguments()))
    if (tile::isWritten(kernel, written))
      for (unsigned other : llvm::seq(kernel.getNumArguments()))
        if (other != written && kernel.getArgument(other).isTensor())
          races[written].insert(other);
  return races;
}

static Races findRaces(tile::KernelOp kernel) {
  // Nothing is proved of code in roles.
  if (contains<cta::RoleOp>(kernel))
    return listAllPairs(kernel);
  return findInPlaceRaces(*cloneExpanded(kernel));
}

/// What holds for any of `choices`, which are one kernel with other settings,
/// each in a context of its own.
static json::Array describeArguments(ArrayRef<tile::KernelOp> choices) {
  tile::KernelOp first = choices[0];
  json::Array arguments;
  for (unsigned i : llvm::seq(first.getNumArguments()))
    arguments.push_back(describeArgument(choices, i));
  std::vector<Races> found(choices.size());
  runSideBySide(choices.size(),
                [&](size_t i) { found[i] = findRaces(choices[i]); });
  Races races;
  for (Races &own : found)
    for (auto &[written, others] : own)
      races[written].merge(others);
  for (const auto &[written, others] : races)
    (*arguments[written].getAsObject())["apart_from"] = json::Array(others);
  return arguments;
}

namespace {
/// Holds equal blobs once. They must outlive it.
struct Payload {
  json::Value add(StringRef blob) {
    auto [place, isNew] = offsets.try_emplace(blob, bytes.size());
    if (isNew)
      bytes += blob;
    return json::Object{{"offset", place->second}, {"size", blob.size()}};
  }

  std::string bytes;
  std::map<StringRef, size_t> offsets;
};
} // namespace

static json::Value describeCount(const Count &count, tile::KernelOp kernel) {
  json::Value size = count.dim
                         ? json::Value(kernel.getDimName(*count.dim).str())
                         : count.constant;
  if (count.dim && count.constant != 0)
    size = json::Array{"add", std::move(size), count.constant};
  if (count.groups)
    size =
        json::Array{"add", std::move(size),
                    json::Array{"mul", kernel.getDimName(*count.groups).str(),
                                count.padding}};
  return json::Array{"ceildiv", std::move(size), count.step};
}

static json::Value describeCost(const Cost &cost, tile::KernelOp kernel) {
  json::Object object{{"trips", describeCount(cost.trips, kernel)}};
  if (!kernel->hasAttr(cta::attr::work)) {
    json::Value work = describeCount(cost.grid[0], kernel);
    for (const Count &count : llvm::drop_begin(cost.grid))
      work = json::Array{"mul", std::move(work), describeCount(count, kernel)};
    object["work"] = std::move(work);
  }
#define WRITE(name) object[#name] = cost.terms.name;
  TWI_COST_TERMS(WRITE)
#undef WRITE
  if (cost.terms.crowding != 0)
    object["crowding"] = cost.terms.crowding;
  if (cost.terms.item_crowding != 0)
    object["item_crowding"] = cost.terms.item_crowding;
  if (cost.terms.longest != 0)
    object["longest"] = cost.terms.longest;
  if (cost.occupancy > 1)
    object["occupancy"] = cost.occupancy;
  return object;
}

static json::Value describeSizes(const SizeRanges &sizes,
                                 tile::KernelOp kernel) {
  json::Array ranges;
  for (unsigned dim : llvm::seq<unsigned>(kernel.getDims().size()))
    if (auto range = sizes.find(kernel.getDimName(dim).str());
        range != sizes.end())
      ranges.push_back(json::Object{{"dim", dim},
                                    {"min", range->second.first},
                                    {"max", range->second.second}});
  return ranges;
}

static json::Value describeVariant(const Variant &variant, Payload &payload) {
  tile::KernelOp kernel = variant.getKernel();
  json::Object object = *toJson(variant.launch).getAsObject();
  object["target"] = Target::of(kernel).name;
  object["schedule"] =
      toJson(cta::getSchedule(kernel).toAttribute(kernel.getContext()));
  if (auto work = kernel->getAttrOfType<AffineMapAttr>(cta::attr::work)) {
    ArrayRef<AffineExpr> counts = work.getValue().getResults();
    json::Value product = toExpression(counts[0], kernel);
    for (AffineExpr count : counts.drop_front())
      product = json::Array{"mul", product, toExpression(count, kernel)};
    object["work"] = product;
  }
  const Recipe &recipe = variant.recipe;
  if (!recipe.choice.empty())
    object["choice"] = toObject(recipe.choice);
  json::Array sizes(llvm::map_range(recipe.sizes, [&](const SizeRanges &each) {
    return describeSizes(each, kernel);
  }));
  if (!sizes.empty())
    object["sizes"] = std::move(sizes.front());
  if (sizes.size() > 1)
    object["or_sizes"] = json::Array(llvm::drop_begin(sizes));
  if (recipe.cost)
    object["cost"] = describeCost(*recipe.cost, kernel);
  if (variant.isPending)
    object["pending"] = describePending(recipe);
  object["ptx"] = payload.add(variant.ptx);
  if (!variant.assembly.cubin.empty()) {
    object["cubin"] = payload.add(variant.assembly.cubin);
    object["registers"] = variant.assembly.registers;
  }
  return object;
}

std::string
tilewright::writeModule(const KernelSource &source,
                        ArrayRef<std::unique_ptr<Variant>> variants) {
  tile::KernelOp kernel = source.getKernel();
  Payload payload;
  json::Object manifest{{"kernel", kernel.getSymName()},
                        {"source", payload.add(source.getText())},
                        {"parameters", toObject(source.getSettings())},
                        {"dims", toJson(kernel.getDims())}};
  json::Array described;
  SmallVector<tile::KernelOp> choices = {kernel};
  for (const std::unique_ptr<Variant> &variant : variants) {
    described.push_back(describeVariant(*variant, payload));
    if (!variant->recipe.choice.empty() && variant->source.get() != &source)
      choices.push_back(variant->source->getKernel());
  }
  manifest["arguments"] = describeArguments(choices);
  manifest["variants"] = std::move(described);

  using llvm::support::endian::write;
  constexpr auto little = llvm::endianness::little;
  std::string text, checked, file = "TWMODULE";
  llvm::raw_string_ostream(text) << json::Value(std::move(manifest));
  llvm::raw_string_ostream body(checked), out(file);
  write<uint64_t>(body, {text.size(), payload.bytes.size()}, little);
  body << text << payload.bytes;
  write<uint32_t>(
      out, {formatVersion, llvm::crc32(llvm::arrayRefFromStringRef(checked))},
      little);
  out << checked;
  return file;
}

std::string tilewright::describeSignature(const KernelSource &source) {
  return writeModule(source, {});
}
