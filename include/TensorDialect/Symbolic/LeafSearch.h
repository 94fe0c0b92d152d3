//===- LeafSearch.h - Which expressions have a certain leaf -----*- C++ -*-===//

#ifndef TENSORDIALECT_SYMBOLIC_LEAFSEARCH_H
#define TENSORDIALECT_SYMBOLIC_LEAFSEARCH_H

#include "TensorDialect/Symbolic/Expr.h"

#include <functional>

namespace mlir::td {

/// `hasLeaf` for many expressions, in time linear in all of them together.
class LeafSearch {
public:
  explicit LeafSearch(std::function<bool(const Atom &)> test)
      : test(std::move(test)) {}

  bool findsIn(Expr expr);
  bool findsIn(ArrayRef<Expr> exprs);

private:
  bool findsIn(const Atom &atom);

  std::function<bool(const Atom &)> test;
  DenseMap<const Atom *, bool> known;
};

} // namespace mlir::td

#endif // TENSORDIALECT_SYMBOLIC_LEAFSEARCH_H
