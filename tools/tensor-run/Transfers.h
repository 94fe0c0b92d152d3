//===- Transfers.h - From the command line to the device --------*- C++ -*-===//

#ifndef TENSORDIALECT_TOOLS_TENSORRUN_TRANSFERS_H
#define TENSORDIALECT_TOOLS_TENSORRUN_TRANSFERS_H

#include "TensorDialect/Execution/Executable.h"
#include "tensor-run/Npy.h"

namespace mlir::td {

/// Moves a function's inputs to its device, and its results back.
class Transfers {
public:
  /// The two may be the same.
  Transfers(runtime::Device &host, runtime::Device &device)
      : host(host), device(device) {}

  /// `text` is a number or the path of a `.npy` file. An array is laid out as
  /// the parameter declares.
  FailureOr<Argument> read(const Parameter &parameter, size_t index,
                           StringRef text);
  FailureOr<NpyArray> fetch(const Parameter &parameter, const Argument &result);

private:
  FailureOr<NpyArray> readFile(const Parameter &parameter, size_t index,
                               StringRef path);
  FailureOr<runtime::Array> wrap(const Parameter &parameter,
                                 const Scalar &scalar);
  FailureOr<runtime::Array> layOut(const Parameter &parameter, size_t index,
                                   const runtime::Array &values);

  runtime::Device &host;
  runtime::Device &device;
  /// What the inputs of each element type came as; none if they differ.
  DenseMap<Type, std::optional<NpyType>> inputTypes;
};

} // namespace mlir::td

#endif // TENSORDIALECT_TOOLS_TENSORRUN_TRANSFERS_H
