//===- Main.cpp - Starts the tool that the build names --------------------===//

#include "Common/Tools.h"

int main(int argc, char **argv) { return mlir::td::TD_TOOL_MAIN(argc, argv); }
