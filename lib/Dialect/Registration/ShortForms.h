//===- ShortForms.h - What an op's text may leave to the parser -*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_DIALECT_REGISTRATION_SHORTFORMS_H
#define TENSORDIALECT_LIB_DIALECT_REGISTRATION_SHORTFORMS_H

#include "TensorDialect/Dialect/IR/TDOps.h"

namespace mlir::td::detail {

/// Counts negative dimensions from the end, and infers the result types that
/// the parser has left null.
ParseResult completeOp(OperationState &state);

/// Is registered in the place of `OpT`, since a declarative format cannot see
/// the whole op.
template <typename OpT>
struct WithShortForms : OpT {
  using OpT::OpT;

  static TypeID resolveTypeID() { return TypeID::get<OpT>(); }
  static ParseResult parse(OpAsmParser &parser, OperationState &state) {
    return failure(failed(OpT::parse(parser, state)) ||
                   failed(completeOp(state)));
  }
};

} // namespace mlir::td::detail

#endif // TENSORDIALECT_LIB_DIALECT_REGISTRATION_SHORTFORMS_H
