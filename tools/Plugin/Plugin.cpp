//===- Plugin.cpp - td in the stock mlir-opt ------------------------------===//

#include "TensorDialect/Pipelines/Pipelines.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

#include <mutex>

using namespace mlir;

/// Either flag alone gives the passes, and both together must not give them
/// twice.
static void registerPassesOnce() {
  static std::once_flag once;
  std::call_once(once, td::registerPassesAndPipelines);
}

extern "C" DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "TensorDialect", TD_VERSION,
          [](DialectRegistry *registry) {
            td::registerTDDialect(*registry);
            registerPassesOnce();
          }};
}

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "TensorDialect", TD_VERSION,
          registerPassesOnce};
}
