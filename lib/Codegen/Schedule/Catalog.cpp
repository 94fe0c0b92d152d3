//===- Catalog.cpp - The schedules, by name -------------------------------===//

#include "Codegen/Schedule/Catalog.h"

#include "TensorDialect/Dialect/IR/TDOps.h"

using namespace mlir;
using namespace mlir::td;

template <size_t N>
using Parameters = std::array<ScheduleParameter, N>;

/// The loads that a thread has in flight before it uses the first.
static constexpr Parameters<1> kLoads = {{{"loads", 4, 1, 16}}};
/// The steps of the outer loop that one load of a broadcast input serves.
static constexpr Parameters<1> kReusing = {{{"steps", 4, 2, 16}}};
/// In a shorter row, too many of the vectors are partial.
static constexpr Parameters<1> kRealigned = {{{"min_vectors", 6, 2, 1024}}};
static constexpr Parameters<1> kGpuInterleaved = {
    {{"shared_bytes", 36 << 10, 1024, 47 << 10}}};
/// Longer rows than `short_row` need as many threads as fill the device.
static constexpr Parameters<1> kScanByThread = {
    {{"short_row", 64, 1, 1 << 20}}};
/// A thread holds so many `elements` of a row at most, or fewer where it reads
/// more than two rows.
static constexpr Parameters<2> kGpuRows = {
    {{"loads", 4, 1, 16}, {"elements", 64, 1, 128}}};
static constexpr Parameters<2> kGpuRowElements = {
    {{"loads", 8, 1, 16}, {"elements", 32, 1, 128}}};
static constexpr Parameters<1> kElementLoads = {{{"loads", 8, 1, 16}}};
/// What a thread has in flight while it counts, and while it gathers. More
/// keeps the memory no busier, and takes registers.
static constexpr Parameters<2> kGpuSelect = {
    {{"count_bytes", 64, 16, 512}, {"gather_bytes", 16, 1, 64}}};
/// One block gets through so many in less time than a launch takes.
static constexpr Parameters<1> kOneBlock = {
    {{"elements", 1 << 14, 1 << 13, 1 << 20}}};
/// Where the capacity is less than one in so many elements, the second reading
/// costs less than the look-back.
static constexpr Parameters<1> kSinglePass = {{{"share", 8, 1, 1 << 20}}};

/// A longer row is cut into pieces, so that threads can share it. Runs of
/// `run_bytes` can be written in any order at full speed. The rows that make
/// one up come from as many places, which the prefetcher must be able to
/// follow. A row of unknown length below `min_row` costs more to start than to
/// run.
static constexpr Parameters<4> kCpuStream = {
    {{"piece_bytes", 64 << 10, 1024, 1 << 24},
     {"run_bytes", 1024, 64, 1 << 16},
     {"rows_in_run", 32, 1, 1024},
     {"min_row", 12, 1, 1024}}};
/// The runs on both sides of a block, and a bound that keeps it in the L2
/// cache. Such runs are too short for the prefetcher, so the code fetches some
/// rows ahead.
static constexpr Parameters<3> kCpuStaged = {{{"run_bytes", 512, 64, 1024},
                                              {"rows", 256, 16, 256},
                                              {"prefetch_rows", 8, 1, 64}}};
static constexpr Parameters<1> kCpuInterleaved = {
    {{"vector_bytes", 32, 16, 64}}};
/// The totals of a tile's columns stay in the nearest cache. A reduction is cut
/// into parts until there are `items` to share. These do not follow the target,
/// so that float sums have one order. Several registers of totals hide their
/// latency.
static constexpr Parameters<4> kCpuAccumulation = {
    {{"columns", 1024, 2, 4096},
     {"items", 64, 1, 1024},
     {"part_elements", 1 << 16, 1, 1 << 24},
     {"register_bytes", 256, 64, 512}}};
/// The sums of a block, and `depth` steps of its columns' factor, stay in the
/// L2 cache.
static constexpr Parameters<3> kCpuProduct = {{{"rows", 192, 6, 258},
                                               {"column_bytes", 256, 64, 512},
                                               {"depth", 256, 16, 256}}};
static constexpr Parameters<1> kCpuRows = {
    {{"stack_bytes", 128 << 10, 1024, 256 << 10}}};
/// A row that one thread takes stays in its cache, so rows are cut only if
/// there are fewer than a quarter of the `items`.
static constexpr Parameters<2> kCpuLongRows = {
    {{"items", 64, 1, 1024}, {"part_elements", 1 << 16, 1, 1 << 24}}};
/// A patch has so many `runs`, which become the elements of a turned run.
static constexpr Parameters<4> kCpuTurningRows = {
    {{"items", 64, 1, 1024},
     {"part_elements", 1 << 16, 1, 1 << 24},
     {"runs", 128, 64, 512},
     {"stack_bytes", 128 << 10, 1024, 256 << 10}}};
static constexpr Parameters<1> kCpuScatter = {
    {{"piece_bytes", 1024, 64, 1 << 20}}};
/// So many results are built on the stack at a time, if each has at most
/// `row_bytes`.
static constexpr Parameters<2> kCpuSelect = {
    {{"ranks", 512, 8, 1024}, {"row_bytes", 128, 1, 128}}};

/// The largest target of which a block, or a thread, keeps a copy.
static constexpr Parameters<1> kGpuPrivate = {
    {{"shared_bytes", 32 << 10, 1024, 32 << 10}}};
static constexpr Parameters<1> kCpuPrivate = {
    {{"target_bytes", 1 << 20, 1024, 1 << 28}}};
/// The rows that a thread follows down its column.
static constexpr Parameters<1> kRuns = {{{"steps", 8, 1, 16}}};
/// In longer runs, nearly every vector has one row anyway.
static constexpr Parameters<1> kRepeats = {{{"longest_mean", 512, 1, 1 << 30}}};
/// Each reads all the indices.
static constexpr Parameters<1> kOwned = {{{"owners", 16, 1, 256}}};

ArrayRef<ScheduleInfo> td::getCatalog() {
  using enum Processor;
  constexpr StringLiteral kTransposed =
      "an input that is contiguous along another loop than the output";
  constexpr StringLiteral kLongRuns =
      "both runs are longer than a sector, and are not pixels";
  constexpr StringLiteral kContraction = "a matrix product or a convolution";
  constexpr StringLiteral kPixels = "short loops of known length";
  static constexpr std::array<ScheduleInfo, 52> kCatalog = {{
      {Gpu, "stream", "aligned rows of whole vectors", "", kLoads},
      {Gpu, "stream_repeating", "aligned rows that an outer loop repeats",
       "the distinct rows fill the device, and whole cache lines"},
      {Gpu, "stream_reusing",
       "aligned rows, and an input that an outer loop repeats",
       "the rows fill the device", kReusing},
      {Gpu, "stream_realigned",
       "one output, and contiguous rows of narrow elements",
       "the rows are long", kRealigned},
      {Gpu, "stream_elements", "indices of 32 bits, and no atomic operation",
       "", kLoads},
      {Gpu, "stream_scalar", "", ""},
      {Gpu, "interleaved", kPixels, "", kGpuInterleaved},
      {Gpu, "staged",
       "a transposed input, and aligned rows of whole vectors on both sides",
       kLongRuns},
      {Gpu, "staged_skewed",
       "a transposed input of 1 or 2 bytes that fills a tile, and one output",
       "the rows are unlikely to be aligned"},
      {Gpu, "staged_narrow", kTransposed, kLongRuns, kLoads},
      {Gpu, "product", kContraction,
       "there are many rows and columns, and many tiles or short sums"},
      {Gpu, "reduce", "", "", kLoads},
      {Gpu, "rows", "aligned rows of whole vectors that fit in registers", "",
       kGpuRows},
      {Gpu, "rows_elements", "rows that fit in registers",
       "vectors are certain not to serve", kGpuRowElements},
      {Gpu, "rows_turning",
       "aligned squares of whole vectors, and a transposed output", ""},
      {Gpu, "rows_long", "aligned rows of whole vectors",
       "the rows may not fit in registers", kLoads},
      {Gpu, "rows_long_elements", "", "", kElementLoads},
      {Gpu, "scan", "", ""},
      {Gpu, "scan_by_thread", "",
       "the rows are short, or many and side by side", kScanByThread},
      {Gpu, "in_order", "", ""},
      {Gpu, "select", "", "", kGpuSelect},
      {Gpu, "select_one_block",
       "exact mode, a small mask, and no other work between the count and the "
       "writes",
       "", kOneBlock},
      {Gpu, "select_single_pass",
       "bounded mode, and one compaction that does not depend on the count",
       "the tested values are selected, and the capacity is a large share of "
       "them",
       kSinglePass},
      {Gpu, "scatter_private",
       "single elements of 4 or 8 bytes, and a dense target that fits in "
       "shared memory",
       "the points are many for the target", kGpuPrivate},
      {Gpu, "scatter_runs", "", "", kRuns},
      {Gpu, "rank_in_warp", "rows that fit in a warp", "few ranks are wanted"},
      {Gpu, "sort_in_block", "rows that fit in a block", ""},
      {Gpu, "rank_by_digits", "one rank, or low ones that fit in a block",
       "few ranks are wanted"},
      {Gpu, "sort", "", ""},
      {Gpu, "suppress", "", ""},
      {Cpu, "stream",
       "contiguous rows, and a computation that works on vectors",
       "the rows fill vectors", kCpuStream},
      {Cpu, "stream_runs", "a repeat_interleave along the row",
       "the runs are short", kRepeats},
      {Cpu, "stream_packed", "short rows",
       "they leave lanes of its arithmetic idle"},
      {Cpu, "stream_shuffled", "a plain copy to dense memory",
       "its rows or steps are short, and not known"},
      {Cpu, "stream_planes",
       "copies and fills that cover small planes together",
       "their rows are short"},
      {Cpu, "stream_strided", "", ""},
      {Cpu, "interleaved", kPixels, "", kCpuInterleaved},
      {Cpu, "staged",
       "a transposed input, with runs longer than a sector on both sides",
       "the runs are not pixels", kCpuStaged},
      {Cpu, "product", kContraction, "there are several rows and columns",
       kCpuProduct},
      {Cpu, "reduce", "", "", kCpuAccumulation},
      {Cpu, "rows", "rows that fit on the stack",
       "a tile of rows that lie side by side is wide", kCpuRows},
      {Cpu, "rows_grouped", "a short last loop, which the next row continues",
       "the other loops of a row are long", kCpuLongRows},
      {Cpu, "rows_turning", "a transposed output", "", kCpuTurningRows},
      {Cpu, "rows_long", "", "", kCpuLongRows},
      {Cpu, "scan", "", "", kCpuAccumulation},
      {Cpu, "scatter", "an innermost loop that the indices do not change along",
       "", kCpuScatter},
      {Cpu, "scatter_private",
       "single elements, a dense target, and a result that no order changes",
       "the points are many, and the target is small", kCpuPrivate},
      {Cpu, "scatter_owned", "an index that is the same along a row",
       "the rows are many, and cost more than their indices", kOwned},
      {Cpu, "sort", "", ""},
      {Cpu, "suppress", "", ""},
      {Cpu, "in_order", "", ""},
      {Cpu, "select", "", "", kCpuSelect},
  }};
  return kCatalog;
}

/// Each entry, as the name and its settings.
static SmallVector<SmallVector<StringRef>> splitEntries(StringRef text) {
  SmallVector<SmallVector<StringRef>> entries;
  for (StringRef entry : llvm::split(text, ','))
    if (!entry.trim().empty())
      entry.trim().split(entries.emplace_back(), ':');
  return entries;
}

Schedule::Schedule(Processor processor, StringRef name, Operation *op)
    : info(llvm::find_if(getCatalog(), [&](const ScheduleInfo &known) {
        return known.processor == processor && known.name == name;
      })) {
  if (info == getCatalog().end())
    llvm::reportFatalInternalError("the catalog has no schedule " + name);
  for (const ScheduleParameter &parameter : info->parameters)
    values.push_back(parameter.preset);
  while (op && !op->hasAttr(TDDialect::kSchedule))
    op = op->getParentOp();
  auto text =
      op ? op->getAttrOfType<StringAttr>(TDDialect::kSchedule) : nullptr;
  for (ArrayRef<StringRef> entry : splitEntries(text ? text.getValue() : "")) {
    if (entry.front() != name)
      continue;
    isPreferred = true;
    for (StringRef setting : entry.drop_front())
      for (auto [parameter, value] : llvm::zip_equal(info->parameters, values))
        if (setting.split('=').first == parameter.name)
          setting.split('=').second.getAsInteger(10, value);
  }
}

int64_t Schedule::operator[](StringRef name) const {
  for (auto [parameter, value] : llvm::zip_equal(info->parameters, values))
    if (parameter.name == name)
      return value;
  llvm::reportFatalInternalError(info->name + " has no parameter " + name);
}

std::string Schedule::spell() const {
  SmallVector<std::string> settings;
  for (auto [parameter, value] : llvm::zip_equal(info->parameters, values))
    settings.push_back(parameter.name.str() + "=" + std::to_string(value));
  return info->name.str() +
         (settings.empty() ? "" : " (" + llvm::join(settings, ", ") + ")");
}

/// The same text serves both processors, so it may name the schedules of
/// either.
static LogicalResult verifyEntry(Location loc, ArrayRef<StringRef> entry) {
  llvm::SetVector<StringRef> names;
  llvm::MapVector<StringRef, const ScheduleParameter *> parameters;
  for (const ScheduleInfo &info : getCatalog()) {
    names.insert(info.name);
    if (info.name == entry.front())
      for (const ScheduleParameter &parameter : info.parameters)
        parameters[parameter.name] = &parameter;
  }
  if (!names.contains(entry.front()))
    return emitError(loc) << "there is no schedule '" << entry.front()
                          << "'; the schedules are " << llvm::join(names, ", ");
  for (StringRef setting : entry.drop_front()) {
    auto [name, text] = setting.split('=');
    const ScheduleParameter *parameter = parameters.lookup(name);
    if (!parameter)
      return emitError(loc)
             << "the schedule " << entry.front() << " has no parameter '"
             << name << "'; it has "
             << (parameters.empty()
                     ? "none"
                     : llvm::join(llvm::make_first_range(parameters), ", "));
    int64_t value = 0;
    bool needsPower = llvm::isPowerOf2_64(parameter->preset);
    if (text.getAsInteger(10, value) || value < parameter->least ||
        value > parameter->most || (needsPower && !llvm::isPowerOf2_64(value)))
      return emitError(loc)
             << "the parameter " << name << " of " << entry.front()
             << " must be " << (needsPower ? "a power of two" : "an integer")
             << " from " << parameter->least << " to " << parameter->most
             << ", but is '" << text << "'";
  }
  return success();
}

LogicalResult td::verifyScheduleAttributes(Operation *root) {
  WalkResult result = root->walk([](Operation *op) {
    if (auto text = op->getAttrOfType<StringAttr>(TDDialect::kSchedule))
      for (ArrayRef<StringRef> entry : splitEntries(text))
        if (failed(verifyEntry(op->getLoc(), entry)))
          return WalkResult::interrupt();
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}
