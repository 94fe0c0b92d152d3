//===- SignatureAttrs.h - Editing arguments and results ---------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_DIALECT_IR_SIGNATUREATTRS_H
#define TENSORDIALECT_LIB_DIALECT_IR_SIGNATUREATTRS_H

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::td {

/// The attributes of a function's arguments and results, which it writes back
/// when it ends. Set one by one, each would leave a copy of the whole list in
/// the context.
class SignatureAttrs {
public:
  explicit SignatureAttrs(FunctionOpInterface function) : function(function) {
    for (unsigned index : llvm::seq(function.getNumArguments()))
      arguments.emplace_back(function.getArgAttrs(index));
    for (unsigned index : llvm::seq(function.getNumResults()))
      results.emplace_back(function.getResultAttrs(index));
  }
  SignatureAttrs(const SignatureAttrs &) = delete;
  ~SignatureAttrs() {
    function.setAllArgAttrs(getDictionaries(arguments));
    function.setAllResultAttrs(getDictionaries(results));
  }

  std::vector<NamedAttrList> arguments, results;

private:
  SmallVector<DictionaryAttr> getDictionaries(ArrayRef<NamedAttrList> lists) {
    return llvm::map_to_vector(lists, [&](const NamedAttrList &list) {
      return list.getDictionary(function.getContext());
    });
  }

  FunctionOpInterface function;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_DIALECT_IR_SIGNATUREATTRS_H
