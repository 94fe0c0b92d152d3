//===- LeafSearch.cpp - Which expressions have a certain leaf -------------===//

#include "TensorDialect/Symbolic/LeafSearch.h"

#include "TensorDialect/Support/Recursion.h"

using namespace mlir;
using namespace mlir::td;

bool LeafSearch::findsIn(const Atom &atom) {
  if (auto found = known.find(&atom); found != known.end())
    return found->second;
  bool answer = atom.isLeaf() ? test(atom)
                              : recurse([&] { return findsIn(atom.operands); });
  return known[&atom] = answer;
}

bool LeafSearch::findsIn(Expr expr) {
  for (const Term &term : getTerms(expr))
    for (const Atom *factor : term.factors)
      if (findsIn(*factor))
        return true;
  return false;
}

bool LeafSearch::findsIn(ArrayRef<Expr> exprs) {
  return llvm::any_of(exprs, [&](Expr expr) { return findsIn(expr); });
}

bool td::hasLeaf(Expr a, function_ref<bool(const Atom &)> test) {
  return LeafSearch(test).findsIn(a);
}
