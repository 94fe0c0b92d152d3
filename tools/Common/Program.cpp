//===- Program.cpp - A tool's input file ----------------------------------===//

#include "Common/Program.h"

#include "Common/Process.h"
#include "TensorDialect/Execution/Source.h"
#include "TensorDialect/Pipelines/Pipelines.h"
#include "mlir/Support/FileUtilities.h"

using namespace mlir;
using namespace mlir::td;

Program::Program()
    : context(MLIRContext::Threading::DISABLED), handler(sources, &context) {
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.printOpOnDiagnostic(false);
}

LogicalResult Program::load(StringRef path) {
  std::string error;
  std::unique_ptr<llvm::MemoryBuffer> file = openInputFile(path, &error);
  if (!file)
    return reportError(error);
  module = parseSource(std::move(file), sources, context);
  return success(static_cast<bool>(module));
}
