//===- Checks.cpp - What an op requires of its inputs ---------------------===//

#include "TensorDialect/Symbolic/Checks.h"

using namespace mlir;
using namespace mlir::td;

std::string Check::format(StringRef unknown) const {
  std::string text;
  StringRef rest = message;
  for (Expr value : values) {
    auto [before, after] = rest.split("{}");
    text += before;
    text +=
        value.isConstant() ? std::to_string(value.getStatic()) : unknown.str();
    rest = after;
  }
  return text + rest.str();
}

void Checks::appendDetail(Check &check, StringRef &message, Expr value) {
  auto [before, after] = message.split("{}");
  check.message += before.str() + "{}";
  check.values.push_back(value);
  message = after;
}

void Checks::appendDetail(Check &check, StringRef &message, const Exprs &list) {
  auto [before, after] = message.split("{}");
  SmallVector<StringRef> holes(list.size(), "{}");
  check.message += before.str() + "[" + llvm::join(holes, ", ") + "]";
  llvm::append_range(check.values, list);
  message = after;
}

void Checks::requireFits(const Exprs &sizes, int64_t elementBytes) {
  Expr fits = fitsInMemory(sizes, elementBytes);
  if (isProved(fits))
    return;
  require(fits, "the result's size overflows: a tensor must have fewer than "
                "2^63 bytes");
  open.back().isSizeLimit = true;
}

void Checks::requireShape(Exprs &sizes, ArrayRef<int64_t> shape) {
  for (auto [dim, size, declared] : llvm::enumerate(sizes, shape)) {
    if (ShapedType::isDynamic(declared))
      continue;
    // common.C6
    require(isEqual(size, Expr(declared)),
            "dimension {} of the result has size {}, but its type says {}",
            static_cast<int64_t>(dim), size, declared);
    size = declared;
  }
}

const Check *Checks::findRefuted() const {
  const Check *found = llvm::find_if(
      open, [](const Check &check) { return isRefuted(check.holds); });
  return found == open.end() ? nullptr : found;
}

bool Checks::areProved() const {
  return llvm::all_of(open, [](const Check &check) {
    return check.isSizeLimit && !isRefuted(check.holds);
  });
}
