//===- ResultMarks.h - Editing the attributes of results --------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_DIALECT_IR_RESULTMARKS_H
#define TENSORDIALECT_LIB_DIALECT_IR_RESULTMARKS_H

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::td {

/// The attributes of a function's results, which it writes back when it ends.
/// Set one by one, each would leave a copy of the whole list in the context.
class ResultMarks {
public:
  explicit ResultMarks(FunctionOpInterface function) : function(function) {
    for (unsigned index : llvm::seq(function.getNumResults()))
      marks.emplace_back(function.getResultAttrs(index));
  }
  ResultMarks(const ResultMarks &) = delete;
  ~ResultMarks() {
    function.setAllResultAttrs(
        llvm::map_to_vector(marks, [&](const NamedAttrList &list) {
          return list.getDictionary(function.getContext());
        }));
  }

  NamedAttrList &operator[](size_t result) { return marks[result]; }

private:
  FunctionOpInterface function;
  std::vector<NamedAttrList> marks;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_DIALECT_IR_RESULTMARKS_H
