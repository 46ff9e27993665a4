//===- Signature.cpp - The entry point's parameters and facts -------------===//

#include "Signature.h"
#include "tilewright/IR/Cta.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace tilewright;
using lowering::Signature;

Type lowering::getRegisterType(Type type) {
  type = getElementTypeOrSelf(type);
  if (tile::isFp8(type))
    return IntegerType::get(type.getContext(), 8);
  return type.isIndex() ? IntegerType::get(type.getContext(), 64) : type;
}

Type lowering::getMemoryType(Type type) {
  type = getRegisterType(type);
  return type.isInteger(1) ? IntegerType::get(type.getContext(), 8) : type;
}

Value Signature::get(StringRef kind, Type type, ArrayRef<Field> fields,
                     NamedAttrList more) {
  more.set("kind", builder.getStringAttr(kind));
  for (auto [name, value] : fields)
    more.set(name, builder.getI64IntegerAttr(value));
  Attribute description = more.getDictionary(builder.getContext());
  if (auto *known = llvm::find(parameters, description);
      known != parameters.end())
    return entry->getArgument(known - parameters.begin());
  parameters.push_back(description);
  return entry->addArgument(type, kernel.getLoc());
}

Value Signature::getPointer(unsigned argument) {
  return get("pointer", builder.getI64Type(), {{"argument", argument}});
}

Value Signature::getStride(unsigned argument, unsigned axis) {
  return get("stride", builder.getI64Type(),
             {{"argument", argument}, {"axis", axis}});
}

Value Signature::getDim(unsigned dim) {
  return get("dim", builder.getI64Type(), {{"dim", dim}});
}

Value Signature::getScalar(unsigned argument) {
  return get("scalar",
             getMemoryType(kernel.getArgument(argument).getTileElement()),
             {{"argument", argument}});
}

Value Signature::getWorkspace() {
  hasWorkspace = true;
  return get("workspace", builder.getI64Type(), {});
}

int64_t Signature::reserveDescriptors(int64_t count) {
  return std::exchange(descriptors, descriptors + count);
}

Value Signature::getTensorMap(unsigned argument, ArrayRef<int64_t> axes,
                              ArrayRef<int64_t> box, int64_t swizzle,
                              Elements elements, bool remainder) {
  relyOn(argument, Reliance::Aligned);
  NamedAttrList shape;
  shape.set("axes", builder.getI64ArrayAttr(axes));
  shape.set("box", builder.getI64ArrayAttr(box));
  if (elements == Elements::Rounded)
    shape.set("tf32", builder.getBoolAttr(true));
  if (elements == Elements::Added)
    shape.set("adds", builder.getBoolAttr(true));
  if (remainder)
    shape.set("remainder", builder.getBoolAttr(true));
  Value map = get("tensor_map", builder.getType<LLVM::LLVMPointerType>(),
                  {{"argument", argument}, {"swizzle", swizzle}}, shape);
  if (!llvm::is_contained(tensorMaps, map))
    tensorMaps.push_back(map);
  return map;
}

void Signature::relyOn(unsigned argument, Reliance level) {
  Reliance &known = reliances.try_emplace(argument, level).first->second;
  known = std::max(known, level);
}

NamedAttrList Signature::finish(LLVM::LLVMFuncOp function) {
  function.setFunctionType(
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                  llvm::to_vector(entry->getArgumentTypes())));
  // TMA reads a map where the launch put it, so it must never be copied.
  for (Value map : tensorMaps)
    function.setArgAttrs(
        cast<BlockArgument>(map).getArgNumber(),
        {{LLVM::LLVMDialect::getByValAttrName(),
          TypeAttr::get(LLVM::LLVMArrayType::get(builder.getI8Type(), 128))},
         {LLVM::LLVMDialect::getAlignAttrName(), builder.getI64IntegerAttr(64)},
         {NVVM::NVVMDialect::getGridConstantAttrName(),
          builder.getUnitAttr()}});

  SmallVector<Attribute> facts;
  for (auto [argument, level] : reliances)
    facts.push_back(builder.getDictionaryAttr(
        {{"argument", builder.getI64IntegerAttr(argument)},
         {"contiguous_axis", builder.getI64IntegerAttr(
                                 kernel.getFactsOf(argument).getContiguous())},
         {"aligned", builder.getBoolAttr(level >= Reliance::Aligned)},
         {"whole_rows", builder.getBoolAttr(level >= Reliance::WholeRows)}}));
  NamedAttrList fields;
  fields.set("params", builder.getArrayAttr(parameters));
  fields.set("facts", builder.getArrayAttr(facts));
  if (Attribute pairs = kernel->getAttr(cta::attr::distinct))
    fields.set("distinct", pairs);
  if (hasWorkspace)
    fields.set("workspace",
               builder.getDictionaryAttr(
                   {{"fixed", builder.getI64IntegerAttr(workspaceUnit)},
                    {"per_block",
                     builder.getI64IntegerAttr(descriptors * workspaceUnit)}}));
  return fields;
}
