//===- RunTool.cpp - The tools, as a function of the C API ----------------===//

#include "Common/Tools.h"
#include "TensorDialect/CAPI/Compiler.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"

using namespace mlir::td;

int tdRunTool(int argc, char **argv) {
  llvm::StringRef name = argc > 0 ? llvm::sys::path::filename(argv[0]) : "";
  auto *tool = name == "tensor-opt"       ? tensorOptMain
               : name == "tensor-compile" ? tensorCompileMain
               : name == "tensor-run"     ? tensorRunMain
                                          : nullptr;
  if (!tool)
    llvm::errs() << "error: there is no tool '" << name << "'\n";
  int status = tool ? tool(argc, argv) : 1;
  llvm::outs().flush();
  return status;
}
