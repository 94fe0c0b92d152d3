//===- Function.h - A compiled function, called from Python -----*- C++ -*-===//

#ifndef TENSORDIALECT_PYTHON_NATIVE_FUNCTION_H
#define TENSORDIALECT_PYTHON_NATIVE_FUNCTION_H

#include "Arrays.h"

#include <list>
#include <memory>
#include <optional>
#include <vector>

namespace td::python {

/// What the context managers set. It never changes once it is in use.
struct Modes {
  bool usesGraphs = false, hasGuards = true, allocatesAll = false;
  int32_t outputs = TD_OUTPUTS_FRESH;
  nb::object allocator = nb::none();
  std::optional<int64_t> capacity;
  std::optional<uintptr_t> stream;
};

/// The `ContextVar` that holds the `Modes`.
nb::handle getModesVariable();
/// The current ones. `holder` keeps them alive.
const Modes &getModes(nb::object &holder);

/// For a `TdAllocator` whose owners are Python objects.
void releaseInPython(void *user, void *memory, void *owner);

/// It compiles anew for each GPU and each capacity that it is called with.
class Function {
public:
  struct Source {
    std::string text, name, entry, cacheFolder, fusion, schedule;
    TdCompileOptions options;
  };

  Function(Source source, TdDevice device);
  Function(const Function &) = delete;

  nb::object call(const nb::args &arguments, nb::handle out);
  TdStatistics getStatistics() const;
  /// For each result of the current mode: None, or where its true sizes are.
  nb::list getTrueSizes();
  /// As it was compiled when it was made.
  TdFunction *getFirst() const;
  bool isOnGpu() const { return device.type != TD_CPU; }

private:
  struct Compiled {
    int32_t deviceIndex;
    std::optional<int64_t> capacity;
    std::unique_ptr<TdFunction, void (*)(TdFunction *)> function;
    std::vector<TdParameter> arguments = {}, results = {};
  };
  class Call;

  const Compiled &get(int32_t deviceIndex, std::optional<int64_t> capacity);

  Source source;
  TdDevice device;
  std::list<Compiled> compiled;
};

} // namespace td::python

#endif // TENSORDIALECT_PYTHON_NATIVE_FUNCTION_H
