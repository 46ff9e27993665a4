//===- Safetensors.cpp - The safetensors file format ----------------------===//
//
// A file is the header's length in eight bytes, the header, and the data. The
// header is JSON, with offsets from the start of the data:
//
//   {"w": {"dtype": "BF16", "shape": [128, 64], "data_offsets": [0, 16384]}}
//
//===----------------------------------------------------------------------===//

#include "RawData.h"
#include "tilewright/Tensor/TensorFile.h"

#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace llvm;
using namespace tilewright;

/// A valid header has three levels, and the JSON parser recurses without limit.
static bool isShallow(StringRef text) {
  constexpr int maxDepth = 16;
  int depth = 0;
  bool inString = false;
  for (size_t i = 0; i < text.size() && depth <= maxDepth; ++i) {
    char c = text[i];
    if (c == '"')
      inString = !inString;
    else if (inString)
      i += c == '\\';
    else
      depth += (c == '{' || c == '[') - (c == '}' || c == ']');
  }
  return depth <= maxDepth;
}

/// Removes everything up to the data from `bytes`.
static Expected<json::Object> consumeHeader(StringRef &bytes) {
  if (bytes.size() < 8)
    return createStringError("the header is cut short");
  uint64_t length = support::endian::read64le(bytes.data());
  bytes = bytes.drop_front(8);
  if (!bytes.empty() && !bytes.ltrim().starts_with("{"))
    return createStringError("not a .safetensors file: it has no JSON header");
  if (length > bytes.size())
    return createStringError(
        formatv("the header is cut short: it has {0} of its {1} bytes",
                bytes.size(), length));
  StringRef text = bytes.take_front(length);
  bytes = bytes.drop_front(length);
  if (!isShallow(text))
    return createStringError("the header is nested too deeply");
  Expected<json::Value> header = json::parse(text);
  if (!header)
    return createStringError("the header is not JSON: " +
                             toString(header.takeError()));
  // The text starts with a brace, so it is an object.
  json::Object tensors = std::move(*header->getAsObject());
  tensors.erase("__metadata__");
  return tensors;
}

static std::string listNames(const json::Object &tensors) {
  constexpr size_t maxListed = 20;
  SmallVector<StringRef> names;
  for (const auto &entry : tensors)
    names.push_back(entry.first);
  sort(names);
  std::string list = join(ArrayRef(names).take_front(maxListed), ", ");
  if (names.size() > maxListed)
    list += formatv(" and {0} more", names.size() - maxListed);
  return names.empty() ? "none" : list;
}

Expected<HostTensor> tilewright::parseSafetensors(StringRef bytes,
                                                  StringRef name) {
  Expected<json::Object> tensors = consumeHeader(bytes);
  if (!tensors)
    return tensors.takeError();
  if (name.empty() && tensors->size() != 1)
    return createStringError("name a tensor, as FILE:TENSOR; the file has " +
                             listNames(*tensors));
  if (name.empty())
    name = tensors->begin()->first;
  const json::Value *entry = tensors->get(name);
  if (!entry)
    return createStringError("there is no tensor '" + name +
                             "'; the file has " + listNames(*tensors));

  std::string code;
  std::vector<int64_t> shape, offsets;
  json::Path::Root root(name);
  json::ObjectMapper fields(*entry, root);
  if (!fields || !fields.map("dtype", code) || !fields.map("shape", shape) ||
      !fields.map("data_offsets", offsets))
    return createStringError("the header is malformed: " +
                             toString(root.getError()));
  const ElementType *type = find_if(ElementType::all(), [&](const auto &each) {
    return each.safetensorsCode == code;
  });
  if (type == ElementType::all().end())
    return createStringError("tensor '" + name + "' holds " + code +
                             ", which no kernel takes");
  if (offsets.size() != 2 || offsets[0] < 0 || offsets[0] > offsets[1])
    return createStringError("the data_offsets of '" + name +
                             "' are not a start and an end");
  if (uint64_t(offsets[1]) > bytes.size())
    return createStringError(
        formatv("the data is cut short: '{0}' ends at byte {1} of {2}", name,
                offsets[1], bytes.size()));
  return readRowMajor(*type, shape, bytes.slice(offsets[0], offsets[1]));
}

void tilewright::writeSafetensors(raw_ostream &out, const HostTensor &tensor,
                                  StringRef name) {
  json::Object entry{{"dtype", tensor.getType().safetensorsCode},
                     {"shape", json::Array(tensor.getSizes())},
                     {"data_offsets", json::Array{0, tensor.getNumBytes()}}};
  std::string header =
      formatv("{0}", json::Value(json::Object{{name, std::move(entry)}}));
  // Readers that map the file want its elements aligned.
  header.resize(alignTo(header.size(), 8), ' ');
  support::endian::write<uint64_t>(out, header.size(), endianness::little);
  out << header;
  writeRowMajor(out, tensor);
}
