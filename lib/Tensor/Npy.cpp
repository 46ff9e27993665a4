//===- Npy.cpp - NumPy's file format --------------------------------------===//
//
// A file is the magic string, a version, the header's length, the header and
// the elements. The header is a Python dictionary:
//
//   {'descr': '<f2', 'fortran_order': False, 'shape': (128, 64), }
//
//===----------------------------------------------------------------------===//

#include "RawData.h"
#include "tilewright/Tensor/TensorFile.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace tilewright;

static constexpr StringLiteral magic = "\x93NUMPY";

namespace {
struct Header {
  std::optional<StringRef> descr;
  std::optional<bool> fortranOrder;
  std::optional<SmallVector<int64_t>> shape;
};

/// Each method returns whether it found what it was to read.
class HeaderParser {
public:
  explicit HeaderParser(StringRef text) : rest(text) {}

  bool parse(Header &header) {
    return parseList("{", "}", [&] { return parseEntry(header); }) &&
           rest.trim().empty() && header.descr && header.fortranOrder &&
           header.shape;
  }

private:
  bool consume(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }

  bool parseList(StringRef open, StringRef close, function_ref<bool()> item) {
    if (!consume(open))
      return false;
    while (!consume(close)) {
      if (!item())
        return false;
      if (!consume(","))
        return consume(close);
    }
    return true;
  }

  bool parseString(StringRef &value) {
    for (StringRef quote : {"'", "\""}) {
      if (consume(quote)) {
        std::tie(value, rest) = rest.split(quote);
        return true;
      }
    }
    return false;
  }

  bool parseSize(int64_t &size) {
    rest = rest.ltrim();
    if (rest.consumeInteger(10, size))
      return false;
    // Python 2 marked long integers.
    rest.consume_front("L");
    return true;
  }

  bool parseEntry(Header &header) {
    StringRef key;
    if (!parseString(key) || !consume(":"))
      return false;
    if (key == "descr")
      return parseString(header.descr.emplace());
    if (key == "fortran_order") {
      header.fortranOrder = consume("True");
      return *header.fortranOrder || consume("False");
    }
    SmallVector<int64_t> &shape = header.shape.emplace();
    return key == "shape" &&
           parseList("(", ")", [&] { return parseSize(shape.emplace_back()); });
  }

  StringRef rest;
};
} // namespace

/// Removes everything up to the elements from `bytes`.
static Expected<Header> consumeHeader(StringRef &bytes) {
  if (bytes.starts_with("PK"))
    return createStringError("this is a zip archive, such as .npz or .pt; save "
                             "the one array with numpy.save");
  if (!magic.starts_with(bytes.take_front(magic.size())))
    return createStringError("not a .npy file: it lacks NumPy's magic string");
  auto cutShort = [] { return createStringError("the header is cut short"); };
  if (!bytes.consume_front(magic) || bytes.size() < 6)
    return cutShort();
  unsigned version = uint8_t(bytes[0]);
  if (version < 1 || version > 3)
    return createStringError("the file has .npy format " + Twine(version) +
                             "; formats 1 to 3 can be read");
  uint32_t length = version == 1 ? support::endian::read16le(bytes.data() + 2)
                                 : support::endian::read32le(bytes.data() + 2);
  bytes = bytes.drop_front(version == 1 ? 4 : 6);
  if (length > bytes.size())
    return cutShort();
  Header header;
  if (!HeaderParser(bytes.take_front(length)).parse(header))
    return createStringError("the header is not a dictionary of one plain "
                             "'descr', 'fortran_order' and 'shape'");
  bytes = bytes.drop_front(length);
  return header;
}

/// What NumPy calls the type that it stores as `code`.
static std::string getNumPyName(StringRef code) {
  StringRef kind = StringSwitch<StringRef>(code.take_front())
                       .Case("f", "float")
                       .Case("u", "uint")
                       .Case("c", "complex")
                       .Default("");
  uint8_t bytes = 0;
  if (kind.empty() || code.drop_front().getAsInteger(10, bytes))
    return ("NumPy's type '" + code + "'").str();
  return (kind + Twine(bytes * 8)).str();
}

Expected<HostTensor> tilewright::parseNpy(StringRef bytes) {
  Expected<Header> header = consumeHeader(bytes);
  if (!header)
    return header.takeError();
  StringRef code = header->descr->ltrim("<>|=");
  const ElementType *type = find_if(ElementType::all(), [&](const auto &each) {
    return !code.empty() && each.npyCode == code;
  });
  if (type == ElementType::all().end())
    return createStringError(
        "the file holds " + getNumPyName(code) + ", which no kernel takes" +
        (code.starts_with("V") ? "; save bf16 and fp8 as .safetensors" : ""));

  SmallVector<int64_t> &shape = *header->shape;
  if (*header->fortranOrder)
    std::reverse(shape.begin(), shape.end());
  Expected<HostTensor> tensor = readRowMajor(*type, shape, bytes);
  if (!tensor)
    return tensor;
  if (*header->fortranOrder)
    for (size_t axis = 0; axis < shape.size() / 2; ++axis)
      tensor->swapAxes(axis, shape.size() - 1 - axis);
  if (header->descr->starts_with(">")) {
    char *data = tensor->getData();
    for (int64_t at = 0; at < tensor->getNumBytes(); at += type->getBytes())
      std::reverse(data + at, data + at + type->getBytes());
  }
  return tensor;
}

void tilewright::writeNpy(raw_ostream &out, const HostTensor &tensor) {
  const ElementType &type = tensor.getType();
  std::string header = formatv(
      "{{'descr': '{0}{1}', 'fortran_order': False, 'shape': ({2}{3}), }",
      type.getBytes() == 1 ? "|" : "<", type.npyCode,
      iterator_range(tensor.getSizes()), tensor.getRank() == 1 ? "," : "");
  // The format pads the header so that the elements start on a 64-byte line.
  size_t used = magic.size() + 4 + header.size() + 1;
  header.append(alignTo(used, 64) - used, ' ').push_back('\n');
  out << magic << '\1' << '\0';
  support::endian::write<uint16_t>(out, header.size(), endianness::little);
  out << header;
  writeRowMajor(out, tensor);
}
