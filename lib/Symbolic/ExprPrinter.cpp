//===- ExprPrinter.cpp - Symbolic integers as text ------------------------===//

#include "TensorDialect/Symbolic/Expr.h"

#include "llvm/Support/MathExtras.h"
#include "llvm/Support/raw_ostream.h"

using namespace mlir;
using namespace mlir::td;

namespace {
struct Printer {
  /// Shared subexpressions would make the full text exponentially long.
  static constexpr unsigned kMaxDepth = 4;

  raw_ostream &os;
  function_ref<void(raw_ostream &, Value)> printValue;

  void print(Expr expr, unsigned depth) {
    if (expr.isConstant()) {
      os << expr.getStatic();
      return;
    }
    bool isFirst = true;
    for (const Term &term : expr.getPolynomial()->terms) {
      if (term.coefficient < 0)
        os << (isFirst ? "-" : " - ");
      else if (!isFirst)
        os << " + ";
      isFirst = false;
      llvm::ListSeparator times("*");
      uint64_t magnitude = llvm::AbsoluteValue(term.coefficient);
      if (magnitude != 1 || term.factors.empty())
        os << times << magnitude;
      for (const Atom *factor : term.factors) {
        os << times;
        print(*factor, depth);
      }
    }
  }

  void print(const Atom &atom, unsigned depth) {
    static constexpr const char *kNames[] = {
        "",    "size", "stride", "offset", "address", "eq",
        "lt",  "and",  "or",     "if",     "min",     "max",
        "div", "rem",  "sat",    "sum",    "product"};
    if (atom.kind == AtomKind::Scalar)
      return printValue(os, atom.value);
    os << kNames[static_cast<size_t>(atom.kind)] << '(';
    if (atom.isLeaf()) {
      printValue(os, atom.value);
      if (atom.kind == AtomKind::Size || atom.kind == AtomKind::Stride)
        os << ", " << atom.dim;
    } else if (depth == kMaxDepth) {
      os << "...";
    } else {
      llvm::interleaveComma(atom.operands, os,
                            [&](Expr operand) { print(operand, depth + 1); });
    }
    os << ')';
  }
};
} // namespace

void td::print(raw_ostream &os, Expr a,
               function_ref<void(raw_ostream &, Value)> printValue) {
  Printer{os, printValue}.print(a, 0);
}
