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

/// Version 1 has no `nonnegative`.
template <typename Properties>
static LogicalResult readIndexing(DialectBytecodeReader &reader,
                                  Properties &properties) {
  FailureOr<const DialectVersion *> version =
      reader.getDialectVersion<TDDialect>();
  if (failed(version))
    return reader.emitError("this file lacks the version of the td dialect");
  if (failed(reader.readAttribute(properties.dims)))
    return failure();
  if (static_cast<const StoredVersion *>(version.value())->number < 2)
    return success();
  return reader.readOptionalAttribute(properties.nonnegative);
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
}
