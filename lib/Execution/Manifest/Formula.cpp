//===- Formula.cpp - The expressions of a manifest ------------------------===//

#include "Execution/Manifest/Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::td;
using manifest::Formula, manifest::Formulas;

Formula::Formula(StringLiteral operation, ArrayRef<Formula> operands)
    : json(llvm::json::Array{operation}) {
  for (const Formula &operand : operands) {
    json.getAsArray()->push_back(operand.json);
    depth = std::max(depth, operand.depth + 1);
  }
}

Formula manifest::operator+(const Formula &a, const Formula &b) {
  return a.json == 0 ? b : b.json == 0 ? a : Formula("add", {a, b});
}

Formula manifest::operator*(const Formula &a, const Formula &b) {
  std::optional<int64_t> x = a.json.getAsInteger(), y = b.json.getAsInteger();
  if (int64_t product = 0; x && y && llvm::MulOverflow(*x, *y, product) == 0)
    return product;
  return x == 1 ? b : y == 1 ? a : Formula("mul", {a, b});
}

llvm::json::Array manifest::toArray(ArrayRef<Formula> formulas) {
  return llvm::json::Array(
      llvm::map_range(formulas, std::mem_fn(&Formula::json)));
}

static int64_t getWidth(Value value) {
  return value.getType().isIntOrFloat()
             ? value.getType().getIntOrFloatBitWidth()
             : 64;
}

static Formula asUnsigned(const Formula &x, int64_t bits) {
  return bits == 64 || bits == 1
             ? x
             : Formula("and", {x, (int64_t{1} << bits) - 1});
}

static Formula asSigned(const Formula &x, int64_t bits) {
  return bits == 1 ? Formula("sub", {0, x}) : x;
}

static Formula narrow(const Formula &x, int64_t bits) {
  if (bits == 64)
    return x;
  return bits == 1
             ? Formula("and", {x, 1})
             : Formula("sar", {Formula("shl", {x, 64 - bits}), 64 - bits});
}

static Formula compare(arith::CmpIPredicate predicate, Formula a, Formula b,
                       int64_t bits) {
  using enum arith::CmpIPredicate;
  if (llvm::is_contained({sgt, sle, ugt, ule}, predicate))
    std::swap(a, b);
  Formula holds = predicate == eq || predicate == ne ? Formula("eq", {a, b})
                  : llvm::is_contained({ult, ule, ugt, uge}, predicate)
                      ? Formula("ult", {a, b})
                      : Formula("lt", {asSigned(a, bits), asSigned(b, bits)});
  return llvm::is_contained({ne, sle, sge, ule, uge}, predicate)
             ? Formula("xor", {holds, 1})
             : holds;
}

static std::optional<Formula> translateConstant(Operation *op) {
  APInt integer;
  if (APFloat number(0.0); matchPattern(op, m_ConstantFloat(&number)))
    integer = number.bitcastToAPInt();
  else if (!matchPattern(op, m_ConstantInt(&integer)))
    return std::nullopt;
  return integer.getBitWidth() == 1 ? int64_t{integer.getBoolValue()}
                                    : integer.getSExtValue();
}

namespace {
struct Operator {
  StringLiteral name = "";
  /// How it takes narrow operands, and whether its result can leave their
  /// range.
  bool isUnsigned = false, wraps = false;
};
} // namespace

static std::optional<Formula> translateBinary(Operation *op,
                                              ArrayRef<Formula> x) {
  Operator found = llvm::StringSwitch<Operator>(op->getName().getStringRef())
                       .Case("arith.addi", {"add", false, true})
                       .Case("arith.subi", {"sub", false, true})
                       .Case("arith.muli", {"mul", false, true})
                       .Case("arith.shli", {"shl", false, true})
                       .Case("arith.divsi", {"div"})
                       .Case("arith.remsi", {"rem"})
                       .Case("arith.minsi", {"min"})
                       .Case("arith.maxsi", {"max"})
                       .Case("arith.shrsi", {"sar"})
                       .Case("arith.andi", {"and"})
                       .Case("arith.ori", {"or"})
                       .Case("arith.xori", {"xor"})
                       .Case("arith.divui", {"udiv", true, true})
                       .Case("arith.remui", {"urem", true, true})
                       .Case("arith.minui", {"umin", true, true})
                       .Case("arith.maxui", {"umax", true, true})
                       .Case("arith.shrui", {"shr", true, true})
                       .Default({});
  int64_t bits = getWidth(op->getResult(0));
  if (found.name.empty())
    return std::nullopt;
  auto take = found.isUnsigned ? asUnsigned : asSigned;
  if (isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
    return Formula(found.name, x);
  Formula result(found.name, {take(x[0], bits), take(x[1], bits)});
  return found.wraps || bits == 1 ? narrow(result, bits) : result;
}

static std::optional<Formula> translateOne(Operation *op, ArrayRef<Formula> x) {
  if (x.empty())
    return translateConstant(op);
  int64_t from = getWidth(op->getOperand(0)), to = getWidth(op->getResult(0));
  if (auto test = dyn_cast<arith::CmpIOp>(op))
    return compare(test.getPredicate(), x[0], x[1], from);
  if (isa<arith::SelectOp>(op))
    return Formula("select", x);
  if (isa<arith::BitcastOp, LLVM::PtrToIntOp>(op))
    return x[0];
  if (isa<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp>(op))
    return to < from ? narrow(x[0], to) : asSigned(x[0], from);
  if (isa<arith::IndexCastUIOp, arith::ExtUIOp>(op))
    return to < from ? narrow(x[0], to) : asUnsigned(x[0], from);
  if (isa<LLVM::CountLeadingZerosOp>(op))
    return Formula("clz", asUnsigned(x[0], from)) + (from - 64);
  if (isa<arith::FloorDivSIOp, arith::CeilDivSIOp>(op) && from != 1) {
    // `div` rounds towards 0.
    Formula isInexact("xor", {Formula("eq", {Formula("rem", x), 0}), 1});
    Formula isNegative("lt", {Formula("xor", x), 0});
    return isa<arith::FloorDivSIOp>(op)
               ? Formula("sub", {Formula("div", x), isInexact * isNegative})
               : Formula("div", x) +
                     isInexact * Formula("xor", {isNegative, 1});
  }
  return translateBinary(op, x);
}

bool manifest::isWide(Type type) { return type.isInteger(128); }

static std::optional<Formulas> translateWide(Operation *op,
                                             ArrayRef<Formula> x) {
  if (APInt number; matchPattern(op, m_ConstantInt(&number)))
    return Formulas{number.trunc(64).getSExtValue(),
                    number.ashr(64).getSExtValue()};
  if (isa<arith::ExtSIOp>(op) && getWidth(op->getOperand(0)) == 64)
    return Formulas{x[0], Formula("sar", {x[0], 63})};
  if (isa<arith::TruncIOp, arith::IndexCastOp>(op) && x.size() == 2)
    return Formulas{narrow(x[0], getWidth(op->getResult(0)))};
  auto select = [](const Formula &condition, ArrayRef<Formula> halves) {
    return Formulas{Formula("select", {condition, halves[0], halves[2]}),
                    Formula("select", {condition, halves[1], halves[3]})};
  };
  if (isa<arith::SelectOp>(op))
    return select(x[0], x.drop_front());
  if (x.size() != 4)
    return std::nullopt;
  Formula borrows("ult", {x[0], x[2]});
  Formula isLess("select", {Formula("eq", {x[1], x[3]}), borrows,
                            Formula("lt", {x[1], x[3]})});
  if (auto test = dyn_cast<arith::CmpIOp>(op);
      test && test.getPredicate() == arith::CmpIPredicate::slt)
    return Formulas{isLess};
  if (isa<arith::MinSIOp>(op))
    return select(isLess, x);
  if (isa<arith::MaxSIOp>(op))
    return select(isLess, {x[2], x[3], x[0], x[1]});
  if (isa<arith::AddIOp>(op))
    return Formulas{x[0] + x[2],
                    x[1] + x[3] + Formula("ult", {x[0] + x[2], x[0]})};
  if (isa<arith::SubIOp>(op))
    return Formulas{Formula("sub", {x[0], x[2]}),
                    Formula("sub", {x[1], x[3] + borrows})};
  if (isa<arith::MulIOp>(op))
    return Formulas{x[0] * x[2], Formula("umulhi", {x[0], x[2]}) + x[0] * x[3] +
                                     x[1] * x[2]};
  return std::nullopt;
}

std::optional<Formulas> manifest::translateArithmetic(Operation *op,
                                                      ArrayRef<Formula> x) {
  if (llvm::any_of(op->getOperandTypes(), isWide) ||
      llvm::any_of(op->getResultTypes(), isWide))
    return translateWide(op, x);
  auto isNumber = [](Value value) {
    return !isa<ShapedType, ComplexType>(value.getType()) &&
           getWidth(value) <= 64;
  };
  if (!llvm::all_of(op->getOperands(), isNumber) ||
      !llvm::all_of(op->getResults(), isNumber))
    return std::nullopt;
  if (isa<arith::MulUIExtendedOp>(op) && getWidth(op->getResult(0)) == 64)
    return Formulas{Formula("mul", x), Formula("umulhi", x)};
  std::optional<Formula> result =
      op->getNumResults() == 1 ? translateOne(op, x) : std::nullopt;
  return result ? std::optional(Formulas{*result}) : std::nullopt;
}
