//===- Module.cpp - The extension tensor_dialect._native ------------------===//

#include "InlineBuffer.h"
#include "Shortcuts.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <cstring>

using namespace td::python;
using namespace nanobind::literals;

static void initialize(Function *self, const nb::bytes &text, std::string name,
                       std::string entry, int32_t deviceType,
                       int32_t deviceIndex, bool optimizes,
                       std::string cacheFolder, uint64_t cacheBytes,
                       int32_t maxVariants, int32_t specializesAfter,
                       std::string fusion, std::string schedule) {
  TdCompileOptions options{.cacheBytes = cacheBytes,
                           .maxVariants = maxVariants,
                           .specializesAfter = specializesAfter,
                           .optimizes = optimizes};
  new (self) Function({{text.c_str(), text.size()},
                       std::move(name),
                       std::move(entry),
                       std::move(cacheFolder),
                       std::move(fusion),
                       std::move(schedule),
                       options},
                      {deviceType, deviceIndex});
}

using ResultFields = std::tuple<uint8_t, uint8_t, std::vector<int32_t>>;

static void initializeLauncher(Launcher *self, nb::object function,
                               nb::object arrayType, int32_t deviceType,
                               int32_t deviceIndex, uint64_t torchLimit,
                               const std::vector<ResultFields> &fields,
                               const Modes &modes) {
  std::vector<Launcher::Result> results;
  results.reserve(fields.size());
  for (const auto &[code, bits, order] : fields)
    results.push_back({{code, bits}, order});
  new (self) Launcher(std::move(function), std::move(arrayType),
                      {deviceType, deviceIndex}, torchLimit, std::move(results),
                      modes);
}

static nb::object callLauncher(Launcher &self, const nb::args &given) {
  InlineBuffer<nb::handle> arguments(given.size());
  for (size_t index = 0; index < given.size(); ++index)
    arguments[index] = given[index];
  InlineBuffer<nb::object> results(self.getNumResults());
  self.call(arguments.get(), results.get());
  nb::object all = nb::steal(PyTuple_New(std::ssize(results.get())));
  for (size_t index = 0; index < self.getNumResults(); ++index)
    NB_TUPLE_SET_ITEM(all.ptr(), static_cast<Py_ssize_t>(index),
                      results[index].release().ptr());
  return all;
}

static nb::tuple reportCosts(const nb::bytes &text, const std::string &fusion,
                             const std::string &schedule,
                             std::optional<int64_t> capacity) {
  TdCompileOptions options = tdCompileOptionsDefault();
  options.fusion = fusion.c_str();
  options.schedule = schedule.c_str();
  options.isBounded = capacity.has_value();
  options.capacity = capacity.value_or(-1);
  TdCosts costs{};
  nb::list choices;
  auto record = [](void *list, const char *chosen, const char *lost) {
    static_cast<nb::list *>(list)->append(nb::make_tuple(chosen, lost));
  };
  check(tdReportSchedules(text.c_str(), text.size(), &options, &costs, record,
                          &choices),
        "CompileError");
  return nb::make_tuple(costs.kernels, costs.hostWaits, choices);
}

static nb::list reportCpuSchedules(const nb::bytes &text,
                                   const std::string &fusion) {
  TdCompileOptions options = tdCompileOptionsDefault();
  options.fusion = fusion.c_str();
  nb::list choices;
  auto record = [](void *list, const char *chosen, const char *lost) {
    static_cast<nb::list *>(list)->append(nb::make_tuple(chosen, lost));
  };
  check(tdReportCpuSchedules(text.c_str(), text.size(), &options, record,
                             &choices),
        "CompileError");
  return choices;
}

static std::optional<std::string> findInCache(const char *folder,
                                              const char *key) {
  std::optional<std::string> found;
  auto write = [](void *user, const char *text) {
    *static_cast<std::optional<std::string> *>(user) = text;
  };
  tdCacheFind(folder, key, write, &found);
  return found;
}

static nb::tuple getStatistics(const Function &function) {
  TdStatistics counts = function.getStatistics();
  return nb::make_tuple(counts.variants, counts.cacheHits, counts.graphsBuilt,
                        counts.graphLaunches, counts.graphUpdates,
                        counts.peakBytes);
}

static std::string runPasses(const nb::bytes &text, const std::string &name,
                             const std::string &pipeline, bool isGeneric) {
  std::string printed;
  auto write = [](void *user, const char *part, size_t size) {
    static_cast<std::string *>(user)->append(part, size);
  };
  std::string_view source(text.c_str(), text.size());
  TdError *error = nullptr;
  {
    WithoutGil unlocked;
    error = (isGeneric ? tdRunPassesGeneric : tdRunPasses)(
        source.data(), source.size(), name.c_str(), pipeline.c_str(), write,
        &printed);
  }
  check(error, "CompileError");
  return printed;
}

static void synchronize(int32_t deviceType, int32_t deviceIndex,
                        uintptr_t stream) {
  TdError *error = nullptr;
  {
    WithoutGil unlocked;
    error =
        tdSynchronize({deviceType, deviceIndex}, std::bit_cast<void *>(stream));
  }
  check(error, "RunError");
}

static std::optional<std::string> findMismatch(nb::handle array,
                                               nb::handle profiled) {
  TdTensor tensor{}, example{};

  nb::object first =
      importArray(array, {}, /*mustBeWritable=*/false, nullptr, tensor);
  nb::object second =
      importArray(profiled, {}, /*mustBeWritable=*/false, nullptr, example);
  std::unique_ptr<TdError, void (*)(TdError *)> error(
      tdComplyWith(&tensor, &example), tdErrorDestroy);
  return error ? std::optional<std::string>(tdErrorMessage(error.get()))
               : std::nullopt;
}

static int runTool(const nb::list &words) {
  // LLVM keeps pointers to them until the process ends.
  auto &pointers = *new std::vector<char *>;
  for (nb::handle word : words)
    pointers.push_back(strdup(nb::cast<nb::bytes>(word).c_str()));
  pointers.push_back(nullptr);
  return tdRunTool(static_cast<int>(words.size()), pointers.data());
}

NB_MODULE(_native,
          module) { // NOLINT(performance-unnecessary-value-param): the macro's.
  initializeArrays();
  initializeThreads();
  // Functions and modes may be in globals until the end.
  nb::set_leak_warnings(false);
  module.attr("__version__") = TD_VERSION;
  module.attr("modes") = getModesVariable();
  nb::class_<Modes>(module, "Modes")
      .def(nb::init<>())
      .def(nb::init<const Modes &>())
      .def_rw("graphs", &Modes::usesGraphs)
      .def_rw("guards", &Modes::hasGuards)
      .def_rw("allocates_all", &Modes::allocatesAll)
      .def_rw("outputs", &Modes::outputs)
      .def_rw("allocator", &Modes::allocator, nb::arg().none())
      .def_rw("capacity", &Modes::capacity, nb::arg().none())
      .def_rw("stream", &Modes::stream, nb::arg().none());
  nb::class_<Function>(module, "Function")
      .def("__init__", initialize)
      .def("__call__", &Function::call, "arguments"_a,
           nb::arg("out").none() = nb::none())
      .def("_statistics", getStatistics)
      .def_prop_ro("true_sizes", &Function::getTrueSizes);
  nb::class_<Launcher>(module, "Launcher")
      .def("__init__", initializeLauncher)
      .def("__call__", callLauncher);
  nb::class_<WholeRegion>(module, "WholeRegion")
      .def(nb::init<nb::object, std::vector<size_t>, std::vector<size_t>,
                    bool>());
  module.attr("Shortcuts") = createShortcutsClass();
  module.def("report_costs", reportCosts, "text"_a, "fusion"_a, "schedule"_a,
             nb::arg("capacity").none());
  module.def("report_cpu_schedules", reportCpuSchedules);
  module.def("find_in_cache", findInCache);
  module.def("store_in_cache", tdCacheStore);
  module.def("share_threads", [](const char *library) {
    check(tdShareThreads(library), "Error");
  });
  module.def("run_passes", runPasses);
  module.def("synchronize", synchronize);
  module.def("current_gpu", [] { return tdCurrentGpu().index; });
  module.def("empty_cache", tdEmptyCache, nb::call_guard<WithoutGil>());
  module.def("find_mismatch", findMismatch);
  module.def("run_tool", runTool);
}
