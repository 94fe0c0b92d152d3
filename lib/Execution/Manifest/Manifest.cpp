//===- Manifest.cpp - The launches of a module, as JSON -------------------===//

#include "TensorDialect/Execution/Manifest.h"

#include "Execution/Manifest/Steps.h"
#include "TensorDialect/ABI/Workspace.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"

using namespace mlir;
using namespace mlir::td;
namespace json = llvm::json;

/// It rises when a reader of the last one would go wrong.
static constexpr int kManifestVersion = 1;

static json::Object describeKernel(gpu::GPUFuncOp kernel) {
  int64_t shared = 0;
  for (BlockArgument memory : kernel.getWorkgroupAttributions()) {
    auto type = cast<MemRefType>(memory.getType());
    shared +=
        type.getNumElements() *
        static_cast<int64_t>(DataLayout().getTypeSize(type.getElementType()));
  }
  json::Array parameters;
  for (Type type : kernel.getArgumentTypes())
    parameters.push_back(type.isIndex() ? "i64" : manifest::spellType(type));
  return json::Object{{"parameters", std::move(parameters)},
                      {"shared_bytes", shared}};
}

/// Puts each step on a line of its own.
static void printManifest(json::OStream &out, const json::Value &value) {
  constexpr std::array kLists = {"functions", "steps", "then", "do", "else"};
  const json::Object *object = value.getAsObject();
  bool hasLists =
      object && llvm::any_of(*object, [&](const auto &entry) {
        const json::Object *inner = entry.second.getAsObject();
        return llvm::is_contained(kLists, StringRef(entry.first)) ||
               (inner && (inner->get("steps") || inner->get("shared_bytes")));
      });
  const json::Array *array = value.getAsArray();
  if (array && !array->empty() && array->front().getAsObject())
    return out.array([&] {
      for (const json::Value &element : *array)
        printManifest(out, element);
    });
  if (!hasLists)
    return out.rawValue([&](raw_ostream &os) { os << value; });
  out.object([&] {
    for (const auto *entry : json::sortedElements(*object)) {
      out.attributeBegin(entry->first);
      printManifest(out, entry->second);
      out.attributeEnd();
    }
  });
}

FailureOr<std::string> td::writeManifest(ModuleOp module) {
  using runtime::Fault, runtime::Workspace;
  manifest::Tables tables;
  json::Object functions, kernels;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (!function.isPublic() || function.isExternal())
      continue;
    FailureOr<json::Object> described =
        manifest::describeFunction(function, tables);
    if (failed(described))
      return failure();
    functions[manifest::toUtf8(function.getName())] = std::move(*described);
  }
  module.walk([&](gpu::GPUFuncOp kernel) {
    if (kernel.isKernel())
      kernels[kernel.getName().str()] = describeKernel(kernel);
  });
  std::string text;
  llvm::raw_string_ostream os(text);
  json::OStream out(os, /*IndentSize=*/1);
  printManifest(
      out,
      json::Object{{"version", kManifestVersion},
                   {"workspace",
                    json::Object{{"bytes", sizeof(Workspace)},
                                 {"fault_offset", offsetof(Workspace, fault)},
                                 {"fault_bytes", sizeof(Fault)}}},
                   {"kernels", std::move(kernels)},
                   {"functions", std::move(functions)},
                   {"messages", std::move(tables.messages)},
                   {"constants", std::move(tables.constants)}});
  return text + "\n";
}
