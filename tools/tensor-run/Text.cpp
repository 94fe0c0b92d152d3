//===- Text.cpp - Numbers and arrays as text ------------------------------===//

#include "tensor-run/Text.h"

#include "TensorDialect/Dialect/IR/TDOps.h"

#include <charconv>

using namespace mlir;
using namespace mlir::td;

/// Beyond this many elements, `kEdge` are shown at each end of a dimension.
static constexpr int64_t kMaxPrinted = 1000;
static constexpr int64_t kEdge = 3;

static std::optional<uint64_t> parseInteger(StringRef text, Type type) {
  if (type.isInteger(1)) {
    if (text == "1" || text.equals_insensitive("true"))
      return 1;
    return text == "0" || text.equals_insensitive("false")
               ? std::optional<uint64_t>(0)
               : std::nullopt;
  }
  unsigned bits = 8 * getElementBytes(type);
  int64_t withSign = 0;
  uint64_t without = 0;
  if (!type.isUnsignedInteger() && !text.getAsInteger(10, withSign) &&
      llvm::isIntN(bits, withSign))
    return withSign;
  if (!type.isIndex() && !type.isSignedInteger() &&
      !text.getAsInteger(10, without) && llvm::isUIntN(bits, without))
    return without;
  return std::nullopt;
}

static std::optional<uint64_t> parseFloat(StringRef text, FloatType type) {
  const llvm::fltSemantics &semantics = type.getFloatSemantics();
  if (text.starts_with("-") && !APFloat::semanticsHasSignedRepr(semantics))
    return std::nullopt;
  APFloat number(semantics);
  auto status = number.convertFromString(text, APFloat::rmNearestTiesToEven);
  if (!status) {
    llvm::consumeError(status.takeError());
    return std::nullopt;
  }
  if ((*status & APFloat::opOverflow) != 0)
    return std::nullopt;
  return number.bitcastToAPInt().getZExtValue();
}

std::optional<Scalar> td::parseNumber(StringRef text, Type type) {
  SmallVector<StringRef, 2> parts = {text};
  if (auto complex = dyn_cast<ComplexType>(type)) {
    auto [real, imaginary] = text.split(',');
    parts = {real, text.contains(',') ? imaginary : "0"};
    type = complex.getElementType();
  }
  Scalar scalar;
  size_t bytes = getElementBytes(type);
  for (auto [index, part] : llvm::enumerate(parts)) {
    std::optional<uint64_t> bits = isa<FloatType>(type)
                                       ? parseFloat(part, cast<FloatType>(type))
                                       : parseInteger(part, type);
    if (!bits)
      return std::nullopt;
    std::memcpy(&scalar.bytes[index * bytes], &*bits, bytes);
  }
  return scalar;
}

/// The shortest text that reads back as the same number.
static std::string formatFloat(const APFloat &number, bool isDouble) {
  std::array<char, 32> buffer{};
  char *end = buffer.data() + buffer.size();
  end = (isDouble ? std::to_chars(buffer.data(), end, number.convertToDouble())
                  : std::to_chars(buffer.data(), end, number.convertToFloat()))
            .ptr;
  return {buffer.data(), end};
}

static std::string format(const std::byte *element, Type type, bool isSigned) {
  if (auto complex = dyn_cast<ComplexType>(type)) {
    Type part = complex.getElementType();
    std::string imaginary = format(element + getElementBytes(part), part, true);
    return format(element, part, true) + (imaginary[0] == '-' ? "" : "+") +
           imaginary + "j";
  }
  uint64_t word = 0;
  std::memcpy(&word, element, getElementBytes(type));
  APInt bits(8 * getElementBytes(type), word);
  if (auto real = dyn_cast<FloatType>(type))
    return formatFloat(APFloat(real.getFloatSemantics(), bits), real.isF64());
  if (type.isInteger(1))
    return word != 0 ? "true" : "false";
  return llvm::toString(bits, 10, isSigned);
}

void td::printArray(raw_ostream &os, const NpyArray &npy, Type elementType) {
  const runtime::Layout &layout = npy.array.layout;
  if (layout.isEmpty()) {
    os << "[]";
    return;
  }
  bool isCut = layout.numElements() > kMaxPrinted;
  // Short dimensions are never cut, and many of them can still be too much.
  int64_t left = 10 * kMaxPrinted;
  std::function<void(size_t, int64_t)> print = [&](size_t dim, int64_t offset) {
    if (dim == layout.rank()) {
      --left;
      os << format(npy.array.at(offset), elementType, npy.type.kind != 'u');
      return;
    }
    std::string separator =
        dim + 1 == layout.rank() ? ", " : ",\n" + std::string(dim + 1, ' ');
    int64_t size = layout.sizes[dim];
    os << '[';
    for (int64_t i = 0; i < size; ++i) {
      os << (i == 0 ? "" : separator);
      if (left <= 0) {
        os << "...";
        break;
      }
      if (isCut && i == kEdge && size > 2 * kEdge) {
        os << "..." << separator;
        i = size - kEdge;
      }
      print(dim + 1, offset + i * layout.strides[dim]);
    }
    os << ']';
  };
  print(0, layout.offset);
}
