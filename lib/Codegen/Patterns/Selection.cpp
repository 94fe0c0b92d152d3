//===- Selection.cpp - Counts, compactions and their consumers ------------===//

#include "Codegen/Patterns/Selection.h"

#include "TensorDialect/Kernel/Attributes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using linalg::LinalgOp;

/// Wider rows get a kernel of their own. It moves them in vectors, and spreads
/// them over the device however the selected ones are distributed.
static constexpr int64_t kMaxConsumerBytes = 64, kMaxConsumerWidth = 16;

Count::Count(tdk::CountOp op)
    : op(op), predicate(Payload::whole(op.getOperation())),
      flags(getRootBuffer(op.getFlags())) {
  if (getAccesses(flags).size() == 1)
    flags = nullptr;
}

void Count::freeScratch(HostBuilder &host) const {
  if (!offsets)
    return;
  OpBuilder::InsertionGuard guard(host);
  if (flags) {
    auto end =
        llvm::find_if(flags.getUsers(), llvm::IsaPred<memref::DeallocOp>);
    if (end == flags.user_end())
      return;
    host.setInsertionPoint(*end);
    memref::DeallocOp::create(host, bitmap);
  }
  memref::DeallocOp::create(host, offsets);
}

/// `op` as a consumer, if it reads the columns, and each at one rank only.
static std::optional<Writer::Consumer>
asConsumer(HostBuilder &host, Operation *op, ArrayRef<Buffer> columns,
           const DenseSet<Value> &allColumns) {
  auto loadsColumn = [&](memref::LoadOp load) {
    return WalkResult(
        failure(allColumns.contains(getRootBuffer(load.getMemref()))));
  };
  auto structured = dyn_cast<LinalgOp>(op);
  if (!structured || structured.getNumReductionLoops() != 0 ||
      structured.getNumDpsInits() == 0 ||
      op->walk(loadsColumn).wasInterrupted())
    return std::nullopt;
  Payload body = Payload::whole(op);
  LoopNest nest = LoopNest::get(op, body.getInputs(), host);
  Expr length = columns.front().layout.sizes[0];
  size_t loop = llvm::find(nest.extents, length) - nest.extents.begin();
  if (loop == nest.rank() || nest.numReductions != 0)
    return std::nullopt;
  auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(nest.extents)));
  std::rotate(order.begin(), &order[loop], &order[loop] + 1);
  nest.reorder(order);

  SmallVector<int64_t> dims;
  for (const Operand &input : nest.inputs) {
    if (!input.isMemory ||
        !allColumns.contains(input.buffer.base.getAtom()->value)) {
      dims.push_back(-1);
      continue;
    }
    const Buffer *column = llvm::find_if(columns, [&](const Buffer &other) {
      Exprs strides = other.layout.strides;
      strides.resize(nest.rank());
      return other.getAddress() == input.buffer.getAddress() &&
             strides == input.getStrides();
    });
    if (column == columns.end())
      return std::nullopt;
    dims.push_back(column - columns.begin());
  }
  Expr width = productOf(ArrayRef(nest.extents).drop_front().vec());
  if (llvm::count(dims, -1) == std::ssize(dims) ||
      !isProved(isAtMost(width, kMaxConsumerWidth)) ||
      !isProved(
          isAtMost(width * nest.outputs[0].getBytes(), kMaxConsumerBytes)))
    return std::nullopt;
  return Writer::Consumer{{nest, body, op}, dims, width.getStatic()};
}

Writer Writer::get(HostBuilder &host, Count &count, tdk::CompactOp compaction,
                   SmallVectorImpl<Operation *> &ops) {
  Writer writer{&count, host.getSizes(compaction.getFlags())};
  writer.op = compaction;
  if (compaction.getCapacity())
    writer.capacity = host.import(compaction.getCapacity());
  DenseSet<Value> allColumns;
  for (Operation *op : ops)
    if (auto other = dyn_cast<tdk::CompactOp>(op))
      allColumns.insert_range(
          llvm::map_range(other.getColumns(), getRootBuffer));
  SmallVector<Buffer, 0> columns;
  for (Value column : compaction.getColumns())
    columns.push_back(host.getBuffer(column));

  DenseSet<Operation *> inKernel;
  llvm::erase_if(ops, [&](Operation *op) {
    std::optional<Consumer> consumer =
        asConsumer(host, op, columns, allColumns);
    if (consumer) {
      writer.consumers.push_back(*consumer);
      inKernel.insert(op);
    }
    return consumer.has_value();
  });

  for (auto [dim, column] : llvm::enumerate(compaction.getColumns())) {
    auto isInKernel = [&](Operation *user) {
      return inKernel.contains(user) || user == compaction;
    };
    if (!llvm::all_of(getAccesses(getRootBuffer(column)), isInKernel))
      writer.columns.emplace_back(dim, Operand{columns[dim]});
  }
  return writer;
}

Val Writer::limit(KernelBuilder &kernel, Val first, Val found) const {
  if (!capacity)
    return found;
  return (kernel.get(*capacity) - first)
      .max(0)
      .min(found.to(64))
      .to(found.getType().getIntOrFloatBitWidth());
}

void Writer::storeColumns(KernelBuilder &kernel, ArrayRef<Val> coordinates,
                          Val rank) const {
  for (const auto &[dim, column] : columns)
    column.store(kernel, column.getOffset(kernel, rank),
                 coordinates[dim].to(64));
}

static Vals getPoint(KernelBuilder &kernel, const LoopNest &nest, Val rank,
                     Val place) {
  Vals point = kernel.delinearize(place, ArrayRef(nest.extents).drop_front());
  point.insert(point.begin(), rank);
  return point;
}

Vals Writer::evaluate(KernelBuilder &kernel, const Consumer &consumer,
                      ArrayRef<Val> coordinates, Val rank, Val place) {
  Vals point = getPoint(kernel, consumer.nest, rank, place), values;
  for (auto [input, dim] : llvm::zip_equal(consumer.nest.inputs, consumer.dims))
    values.push_back(dim >= 0
                         ? coordinates[dim].to(64)
                         : input.load(kernel, input.getOffset(kernel, point)));
  return consumer.body.emit(kernel, values);
}

void Writer::store(KernelBuilder &kernel, const Consumer &consumer, Val rank,
                   Val place, ArrayRef<Val> values) {
  Vals point = getPoint(kernel, consumer.nest, rank, place);
  for (auto [output, value] : llvm::zip_equal(consumer.nest.outputs, values))
    output.store(kernel, output.getOffset(kernel, point), value);
}
