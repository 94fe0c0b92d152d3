//===- ForeignDialects.cpp - Stand-ins for front ends' dialects -----------===//

#include "Pipelines/ForeignDialects.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/DialectImplementation.h"

using namespace mlir;

namespace {
/// It takes any op, and keeps the text of attributes and types.
struct ForeignDialect : Dialect {
  ForeignDialect(StringRef name, MLIRContext *context, TypeID id)
      : Dialect(name, context, id) {
    allowUnknownOperations();
    allowUnknownTypes();
  }

  Attribute parseAttribute(DialectAsmParser &parser, Type type) const override {
    return OpaqueAttr::get(StringAttr::get(getContext(), getNamespace()),
                           parser.getFullSymbolSpec(),
                           type ? type : NoneType::get(getContext()));
  }
};

struct TMTensorDialect : ForeignDialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TMTensorDialect)

  explicit TMTensorDialect(MLIRContext *context)
      : ForeignDialect(getDialectNamespace(), context,
                       TypeID::get<TMTensorDialect>()) {}
  static constexpr StringLiteral getDialectNamespace() { return "tm_tensor"; }
};

struct StableHLODialect : ForeignDialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StableHLODialect)

  explicit StableHLODialect(MLIRContext *context)
      : ForeignDialect(getDialectNamespace(), context,
                       TypeID::get<StableHLODialect>()) {}
  static constexpr StringLiteral getDialectNamespace() { return "stablehlo"; }
};
} // namespace

void td::registerForeignDialects(DialectRegistry &registry) {
  if (!registry.getDialectAllocator(TMTensorDialect::getDialectNamespace()))
    registry.insert<TMTensorDialect>();
  if (!registry.getDialectAllocator(StableHLODialect::getDialectNamespace()))
    registry.insert<StableHLODialect>();
}
