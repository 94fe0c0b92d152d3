//===- Npy.cpp - NumPy's file format --------------------------------------===//

#include "tensor-run/Npy.h"

#include "TensorDialect/Dialect/IR/TDOps.h"
#include "llvm/Support/Endian.h"

using namespace mlir;
using namespace mlir::td;
using llvm::createStringError;
using runtime::Layout;

static_assert(std::endian::native == std::endian::little);
static constexpr StringLiteral kMagic = "\x93NUMPY";

std::string NpyType::getName() const {
  std::string bits = std::to_string(8 * bytes);
  switch (kind) {
  case 'b':
    return "bool";
  case 'i':
    return "int" + bits;
  case 'u':
    return "uint" + bits;
  case 'f':
    return "float" + bits;
  case 'c':
    return "complex" + bits;
  default:
    return "void" + bits;
  }
}

NpyType NpyType::of(Type elementType) {
  int64_t bytes = getElementBytes(elementType);
  auto complex = dyn_cast<ComplexType>(elementType);
  if (complex && bytes >= 8)
    return {'c', bytes};
  if (isa<Float16Type, Float32Type, Float64Type>(elementType))
    return {'f', bytes};
  if (elementType.isInteger(1))
    return {'b', bytes};
  bool isSigned =
      elementType.isIntOrIndex() && !elementType.isUnsignedInteger();
  return {isSigned ? 'i' : 'u', bytes};
}

bool NpyType::canHold(Type elementType) const {
  NpyType natural = of(elementType);
  if (bytes != natural.bytes || kind == natural.kind)
    return bytes == natural.bytes;
  if (!elementType.isIntOrIndex())
    return natural.kind == 'u' &&
           (kind == 'i' || kind == 'V' || (kind == 'f' && bytes == 1));
  return natural.kind == 'i' && kind == 'u' && !elementType.isSignedInteger();
}

namespace {
/// The header is a Python dictionary with three keys.
struct Header {
  std::optional<StringRef> descr;
  std::optional<bool> isFortran;
  std::optional<std::vector<int64_t>> shape;

  bool parse(StringRef source) {
    text = source;
    if (!take("{"))
      return false;
    while (!take("}")) {
      std::optional<StringRef> key = takeString();
      if (!key || !take(":") || !takeValue(*key))
        return false;
      take(",");
    }
    return descr && isFortran && shape;
  }

private:
  bool take(StringRef token) {
    text = text.ltrim();
    return text.consume_front(token);
  }

  std::optional<StringRef> takeString() {
    for (StringRef quote : {"'", "\""}) {
      if (!take(quote))
        continue;
      StringRef string;
      std::tie(string, text) = text.split(quote);
      return string;
    }
    return std::nullopt;
  }

  bool takeValue(StringRef key) {
    if (key == "descr")
      return (descr = takeString()).has_value();
    if (key == "fortran_order") {
      isFortran = take("True");
      return *isFortran || take("False");
    }
    if (key != "shape" || !take("("))
      return false;
    for (shape.emplace(); !take(")"); take(",")) {
      if (text.consumeInteger(10, shape->emplace_back()) || shape->back() < 0)
        return false;
      take("L");
    }
    return true;
  }

  StringRef text;
};
} // namespace

/// Removes the header from the front of `contents`, and returns it.
static llvm::Expected<StringRef> takeHeader(StringRef &contents) {
  if (contents.starts_with("PK"))
    return createStringError("it is a zip or .npz archive; save one array with "
                             "numpy.save");
  if (!contents.consume_front(kMagic))
    return createStringError("it is not a .npy file");
  size_t prefix = contents.starts_with("\x01") ? 4 : 6;
  if (contents.size() >= prefix && (contents[0] < 1 || contents[0] > 3))
    return createStringError("it has the unknown .npy version " +
                             Twine(static_cast<int>(contents[0])));
  size_t length = 0;
  if (contents.size() >= prefix)
    std::memcpy(&length, contents.data() + 2, prefix - 2);
  if (contents.size() < prefix + length)
    return createStringError("it is cut off within its header");
  StringRef header = contents.substr(prefix, length);
  contents = contents.drop_front(prefix + length);
  return header;
}

static llvm::Expected<NpyType> parseType(StringRef descr) {
  StringRef rest = descr.ltrim("<>|=");
  if (rest.starts_with("O"))
    return createStringError("it holds pickled Python objects, not numbers");
  NpyType type{rest.empty() ? '?' : rest.front(), 0};
  if (!StringRef("biufcV").contains(type.kind) ||
      rest.drop_front().getAsInteger(10, type.bytes) || type.bytes < 1 ||
      type.bytes > 16)
    return createStringError("it has the unsupported type '" + descr + "'");
  return type;
}

llvm::Expected<NpyArray> td::readNpy(StringRef contents,
                                     runtime::Device &host) {
  llvm::Expected<StringRef> text = takeHeader(contents);
  if (!text)
    return text.takeError();
  Header header;
  if (!header.parse(*text))
    return createStringError(text->contains("[(")
                                 ? "it holds records, not numbers"
                                 : "its header is malformed");
  llvm::Expected<NpyType> type = parseType(*header.descr);
  if (!type)
    return type.takeError();
  if (!fitsInMemory(*header.shape, type->bytes))
    return createStringError("its shape overflows");
  size_t bytes = productOf(*header.shape) * type->bytes;
  if (contents.size() != bytes)
    return createStringError(
        Twine(contents.size() < bytes ? "it is cut off" : "it is too long") +
        ": its shape needs " + Twine(bytes) + " bytes of data, but it has " +
        Twine(contents.size()));

  auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(*header.shape)));
  if (*header.isFortran)
    std::ranges::reverse(order);
  NpyArray npy{*type, {}};
  runtime::Status status = runtime::Array::allocate(
      host, Layout::dense(*header.shape, order), type->bytes, npy.array);
  if (status.failed())
    return createStringError(status.getMessage());
  std::byte *data = npy.array.at(0);
  std::memcpy(data, contents.data(), bytes);
  if (header.descr->starts_with(">")) {
    int64_t word =
        type->kind == 'c' ? std::max<int64_t>(type->bytes / 2, 1) : type->bytes;
    for (size_t at = 0; at + word <= bytes; at += word)
      std::reverse(data + at, data + at + word);
  }
  return npy;
}

void td::writeNpy(raw_ostream &os, const NpyArray &npy) {
  const runtime::Array &array = npy.array;
  const Layout &layout = array.layout;
  std::string header;
  llvm::raw_string_ostream text(header);
  text << "{'descr': '" << (npy.type.bytes == 1 ? '|' : '<') << npy.type.kind
       << npy.type.bytes << "', 'fortran_order': False, 'shape': (";
  llvm::interleaveComma(layout.sizes, text);
  text << (layout.rank() == 1 ? ",), }" : "), }");
  // The data starts at a multiple of 64, after a line break.
  text.indent(63 - (kMagic.size() + 4 + header.size()) % 64) << '\n';
  os << kMagic << '\x01' << '\0' << static_cast<char>(header.size() % 256)
     << static_cast<char>(header.size() / 256) << header;

  auto write = [&](int64_t offset, int64_t count) {
    os.write(reinterpret_cast<const char *>(array.at(offset)),
             count * array.elementBytes);
  };
  if (layout.isEmpty())
    return;
  if (layout.isRowMajor())
    return write(layout.offset, layout.numElements());
  runtime::forEachElement(layout, layout, [&](int64_t offset, int64_t) {
    write(offset, 1);
    return true;
  });
}
