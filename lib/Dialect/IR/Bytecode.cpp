//===- Bytecode.cpp - What each version of the dialect stores -------------===//

#include "TensorDialect/Dialect/IR/TDOps.h"

#include "mlir/Bytecode/BytecodeImplementation.h"

using namespace mlir;
using namespace mlir::td;

namespace {
struct StoredVersion : DialectVersion {
  explicit StoredVersion(uint64_t number) : number(number) {}
  uint64_t number;
};

struct TDBytecodeInterface : BytecodeDialectInterface {
  explicit TDBytecodeInterface(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(TDDialect::kBytecodeVersion);
  }
  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const final {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version <= TDDialect::kBytecodeVersion)
      return std::make_unique<StoredVersion>(version);
    reader.emitError()
        << "this file holds version " << version
        << " of the td dialect, and this release reads up to version "
        << TDDialect::kBytecodeVersion << "; use a newer TensorDialect";
    return nullptr;
  }
};
} // namespace

void TDDialect::addBytecodeInterface() { addInterfaces<TDBytecodeInterface>(); }

/// Version 1 has no `nonnegative`, and version 2 no `reduce`.
template <typename Properties>
static LogicalResult readIndexing(DialectBytecodeReader &reader,
                                  Properties &properties) {
  FailureOr<const DialectVersion *> stored =
      reader.getDialectVersion<TDDialect>();
  if (failed(stored))
    return reader.emitError("this file lacks the version of the td dialect");
  uint64_t version = static_cast<const StoredVersion *>(stored.value())->number;
  if (failed(reader.readAttribute(properties.dims)) ||
      (version >= 2 &&
       failed(reader.readOptionalAttribute(properties.nonnegative))))
    return failure();
  if constexpr (std::is_same_v<Properties, ScatterOp::Properties>)
    if (version >= 3)
      return reader.readOptionalAttribute(properties.combiner);
  return success();
}

LogicalResult GatherOp::readProperties(DialectBytecodeReader &reader,
                                       OperationState &state) {
  return readIndexing(reader, state.getOrAddProperties<Properties>());
}

void GatherOp::writeProperties(DialectBytecodeWriter &writer) {
  writer.writeAttribute(getDimsAttr());
  writer.writeOptionalAttribute(getNonnegativeAttr());
}

LogicalResult ScatterOp::readProperties(DialectBytecodeReader &reader,
                                        OperationState &state) {
  auto &properties = state.getOrAddProperties<Properties>();
  if (failed(reader.readOptionalAttribute(properties.accumulate)))
    return failure();
  return readIndexing(reader, properties);
}

void ScatterOp::writeProperties(DialectBytecodeWriter &writer) {
  writer.writeOptionalAttribute(getAccumulateAttr());
  writer.writeAttribute(getDimsAttr());
  writer.writeOptionalAttribute(getNonnegativeAttr());
  writer.writeOptionalAttribute(getCombinerAttr());
}
