//===- Program.cpp - A tool's input file, and its errors ------------------===//

#include "Common/Program.h"

#include "TensorDialect/Pipelines/Pipelines.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Support/FileUtilities.h"
#include "llvm/Support/WithColor.h"

#include <csignal>

using namespace mlir;
using namespace mlir::td;

LogicalResult td::reportError(const Twine &message) {
  llvm::WithColor::error() << message << "\n";
  return failure();
}

void td::initializeTool() {
  // A file that grows past its limit is then an error like any other.
  std::signal(SIGXFSZ, SIG_IGN);
  SmallVector<llvm::cl::Option *> foreign;
  for (const auto &[name, option] : llvm::cl::getRegisteredOptions())
    if (!llvm::is_contained({"h", "help", "version"}, name))
      foreign.push_back(option);
  for (llvm::cl::Option *option : foreign)
    option->removeArgument();
}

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
  sources.AddNewSourceBuffer(std::move(file), SMLoc());
  module = parseSourceFile<ModuleOp>(sources, &context);
  return success(static_cast<bool>(module));
}
