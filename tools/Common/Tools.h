//===- Tools.h - The main function of each tool -----------------*- C++ -*-===//
//
// Each is an executable of its own, and also a part of libTensorDialect, so
// that the wheel holds LLVM once.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_TOOLS_COMMON_TOOLS_H
#define TENSORDIALECT_TOOLS_COMMON_TOOLS_H

namespace mlir::td {

int tensorOptMain(int argc, char **argv);
int tensorCompileMain(int argc, char **argv);
int tensorRunMain(int argc, char **argv);

} // namespace mlir::td

#endif // TENSORDIALECT_TOOLS_COMMON_TOOLS_H
