//===- Executable.h - A function, compiled for a device ---------*- C++ -*-===//

#ifndef TENSORDIALECT_EXECUTION_EXECUTABLE_H
#define TENSORDIALECT_EXECUTION_EXECUTABLE_H

#include "TensorDialect/Execution/Compiler.h"
#include "TensorDialect/Runtime/Array.h"
#include "TensorDialect/Runtime/Function.h"
#include "mlir/IR/BuiltinOps.h"

#include <variant>

namespace mlir::td {

/// The bits of a number, as they are in memory.
struct Scalar {
  alignas(16) std::array<std::byte, 16> bytes = {};
};

using Argument = std::variant<runtime::Array, Scalar>;

/// An argument or a result of a compiled function.
struct Parameter {
  Location loc;
  Type elementType;
  bool isTensor = false;
  /// `kDynamic` where any will do.
  SmallVector<int64_t> sizes, strides;
  /// For an argument that is dense: its dimensions, the outermost first.
  std::optional<SmallVector<int64_t>> order;
  /// For a result that bounded mode has padded: where the last result holds
  /// each of its true sizes, or -1.
  SmallVector<int64_t> trueSizes = {};

  /// As the source wrote it.
  Type getType() const;
  runtime::Guard getGuard() const;
  /// A layout that this argument accepts, for sizes that it accepts.
  runtime::Layout getLayoutFor(std::vector<int64_t> actualSizes) const;
  /// Both report a mismatch at `loc`, for the argument numbered `index`.
  LogicalResult verifySizes(size_t index, ArrayRef<int64_t> actual) const;
  LogicalResult verify(size_t index, const Argument &argument) const;
};

/// Errors, also those at run time, go to the diagnostic handler of the module's
/// context. The context and the device must outlive the executable.
class Executable {
public:
  /// Lowers `module` in place, from td or from any later stage. Null on
  /// failure.
  static std::unique_ptr<Executable> compile(ModuleOp module, StringRef entry,
                                             runtime::Device &device,
                                             bool optimize = true) {
    return compile(module, entry, device, CompileOptions{optimize});
  }
  /// The device gives the chip.
  static std::unique_ptr<Executable> compile(ModuleOp module, StringRef entry,
                                             runtime::Device &device,
                                             CompileOptions options);
  ~Executable();

  Location getLoc() const { return loc; }
  ArrayRef<Parameter> getArguments() const { return arguments; }
  ArrayRef<Parameter> getResults() const { return results; }

  /// Arrays are in the device's memory. The device may still be working on the
  /// results, which hold on to any argument whose storage they share.
  FailureOr<std::vector<Argument>> call(ArrayRef<Argument> values) const;
  /// The same, with a stream, an output allocator, graphs and so on. An
  /// allocator's `release` runs when the last copy of a result's storage goes.
  FailureOr<std::vector<Argument>> call(ArrayRef<Argument> values,
                                        TdCallOptions options) const;
  const runtime::Function &getFunction() const { return *function; }

  /// Waits for the device, and reports a check that one of its kernels has
  /// failed.
  LogicalResult wait() const;

private:
  LogicalResult report(const runtime::Status &status) const;

  Executable(Location loc, runtime::Device &device);

  Location loc;
  runtime::Device &device;
  SmallVector<Parameter, 0> arguments, results;
  std::shared_ptr<runtime::Function> function;
};

} // namespace mlir::td

#endif // TENSORDIALECT_EXECUTION_EXECUTABLE_H
