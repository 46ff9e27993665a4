//===- WriteModule.cpp - The .twm file; see docs/module-format.md ---------===//

#include "Variant.h"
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

static json::Value describeArgument(tile::KernelOp kernel, unsigned index) {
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
  object["read"] = tile::isRead(kernel, index);
  object["written"] = tile::isWritten(kernel, index);
  return object;
}

static json::Value addBlob(std::string &payload, StringRef bytes) {
  json::Object blob{{"offset", payload.size()}, {"size", bytes.size()}};
  payload += bytes;
  return blob;
}

static json::Value describeVariant(const Variant &variant,
                                   std::string &payload) {
  tile::KernelOp kernel = variant.getKernel();
  json::Object object = *toJson(variant.launch).getAsObject();
  object["target"] = Target::of(kernel).name;
  object["schedule"] = toJson(kernel->getAttr(cta::attr::schedule));
  if (auto work = kernel->getAttrOfType<AffineMapAttr>(cta::attr::work)) {
    ArrayRef<AffineExpr> counts = work.getValue().getResults();
    json::Value product = toExpression(counts[0], kernel);
    for (AffineExpr count : counts.drop_front())
      product = json::Array{"mul", product, toExpression(count, kernel)};
    object["work"] = product;
  }
  object["ptx"] = addBlob(payload, variant.ptx);
  if (!variant.assembly.cubin.empty()) {
    object["cubin"] = addBlob(payload, variant.assembly.cubin);
    object["registers"] = variant.assembly.registers;
  }
  return object;
}

std::string tilewright::writeModule(tile::KernelOp source,
                                    ArrayRef<Variant> variants,
                                    const CompileOptions &options) {
  std::string payload;
  json::Object manifest{{"kernel", source.getSymName()},
                        {"source", addBlob(payload, options.source)},
                        {"dims", toJson(source.getDims())}};
  json::Object parameters;
  for (const auto &[name, value] : options.parameters)
    parameters[name] = value;
  json::Array arguments, described;
  for (unsigned i : llvm::seq(source.getNumArguments()))
    arguments.push_back(describeArgument(source, i));
  for (const Variant &variant : variants)
    described.push_back(describeVariant(variant, payload));
  manifest["parameters"] = std::move(parameters);
  manifest["arguments"] = std::move(arguments);
  manifest["variants"] = std::move(described);

  using llvm::support::endian::write;
  constexpr auto little = llvm::endianness::little;
  std::string text, checked, file = "TWMODULE";
  llvm::raw_string_ostream(text) << json::Value(std::move(manifest));
  llvm::raw_string_ostream body(checked), out(file);
  write<uint64_t>(body, {text.size(), payload.size()}, little);
  body << text << payload;
  write<uint32_t>(
      out, {formatVersion, llvm::crc32(llvm::arrayRefFromStringRef(checked))},
      little);
  out << checked;
  return file;
}
