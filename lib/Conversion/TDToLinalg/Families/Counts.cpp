//===- Counts.cpp - Counts and compactions --------------------------------===//

#include "Conversion/TDToLinalg/Families/Counts.h"

#include "Conversion/TDToLinalg/Families/Families.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::td;

bool td::isSelectedBy(OpOperand &use) {
  Operation *user = use.getOwner();
  return hasCountedRows(user) && getCountOp(user) &&
         &getMaskOperand(user) == &use;
}

Value SelectionLowering::emitCount(Value source, const Strided &counter) {
  BufferBuilder &host = context.host;
  SymbolicLayout layout =
      SymbolicLayout::rowMajor(context.analysis.getSizes(source));
  if (isProved(layout.isEmpty()))
    return {};
  Value kept = host.allocate(host.getI1Type(), layout);
  // The elements must stay in order, so there is one piece.
  forEachPiece(
      context, layout.sizes, FusedBody::Freedom::SplitLoops,
      [&](FusedBody &body) {
        return isNonzero(body.b, body.evaluate(source, body.space.point));
      },
      [&](FusedBody &body, Value flag) {
        body.createCount(flag, {kept, layout}, counter);
      });
  return kept;
}

void SelectionLowering::emitCompaction(Value flags, const Columns &targets,
                                       Value capacity) {
  BufferBuilder &host = context.host;
  if (!flags || targets.empty())
    return;
  SmallVector<Value> views;
  for (const Strided &column : targets)
    views.push_back(host.view(column.storage, column.layout));
  tdk::CompactOp::create(host, flags, views, capacity);
}

void SelectionLowering::emitTotal(Operation *op, const Strided &counter) {
  forEachPiece(
      context, context.analysis.getSizes(op->getOperand(0)),
      FusedBody::Freedom::SplitLoops,
      [&](FusedBody &body) {
        return evaluateCount(body, op, body.space.point);
      },
      [&](FusedBody &body, Value count) { body.createTotal(count, counter); });
}

void SelectionLowering::setCount(CountingOp op, Value found) {
  auto total = dyn_cast<TotalOp>(*op);
  counts[op] =
      total && total.getAtLeast()
          ? arith::MaxSIOp::create(context.host, found, total.getAtLeast())
          : found;
}

void SelectionLowering::count(CountingOp op, int64_t groupSize) {
  BufferBuilder &host = context.host;
  if (llvm::is_contained(context.analysis.getSizes(op.getSource()), Expr(0))) {
    setCount(op, host.exprs.emit(0));
    return;
  }
  if (!counters)
    counters =
        host.allocate(host.getI64Type(), SymbolicLayout::rowMajor({groupSize}));
  Strided counter{counters, {{}, {}, std::ssize(unread)}};
  if (isa<TotalOp>(*op))
    emitTotal(op, counter);
  else
    flags[op] = emitCount(op.getSource(), counter);
  unread.push_back(op);
}

void SelectionLowering::endGroup() {
  BufferBuilder &host = context.host;
  LayoutAnalysis &analysis = context.analysis;
  for (auto [slot, op] : llvm::enumerate(unread)) {
    Value load =
        tdk::SizeOp::create(host, host.getI64Type(), counters,
                            host.exprs.emit(static_cast<int64_t>(slot)),
                            /*bounded=*/op.getCapacity() != nullptr);
    setCount(op, arith::IndexCastOp::create(host, host.getIndexType(), load));
  }
  for (CountingOp op : std::exchange(unread, {})) {
    if (!op.getCapacity())
      continue;
    Expr found = analysis.getContext().getLeaf(AtomKind::Scalar, counts[op]);
    Expr capacity = analysis.importIndex(op.getCapacity());
    Checks checks;
    // total.C4, count.C3
    if (isa<TotalOp>(*op))
      checks.require(isAtMost(found, capacity),
                     "the size {} is more than the capacity of {}", found,
                     capacity);
    else if (capacity != productOf(analysis.getSizes(op.getSource())))
      checks.require(
          isAtMost(found, capacity),
          "the mask selects {} elements, more than the capacity of {}", found,
          capacity);
    host.setLoc(op.getLoc());
    for (const Check &check : checks.getOpen())
      host.require(op, check).setContinues(true);
    counts[op] = arith::MinSIOp::create(host, counts[op], op.getCapacity());
  }
  counters = nullptr;
  columns.clear();
}

void SelectionLowering::compact(CountOp op, Columns targets) {
  emitCompaction(flags.lookup(op), targets,
                 op.getCapacity() ? op.getCount() : Value());
  columns[op] = std::move(targets);
}

Strided SelectionLowering::getColumn(CountOp op, size_t dim) {
  if (!columns.contains(op)) {
    BufferBuilder &host = context.host;
    SymbolicLayout layout =
        SymbolicLayout::rowMajor({context.analysis.importIndex(op.getCount())});
    Columns temporaries(op.getFlags().getType().getRank());
    for (Strided &column : temporaries)
      column = {host.allocate(host.getI64Type(), layout), layout};
    compact(op, temporaries);
  }
  return columns[op][dim];
}

static SmallVector<Strided, 0> splitColumns(Value storage,
                                            const SymbolicLayout &rows) {
  SmallVector<Strided, 0> columns;
  for (int64_t dim : llvm::seq(rows.sizes[1].getStatic()))
    columns.push_back(
        {storage, {{rows.sizes[0]}, {rows.strides[0]}, rows.strides[1] * dim}});
  return columns;
}

/// Which columns anyone can get at.
static llvm::SmallBitVector findReadColumns(NonzeroOp op,
                                            LayoutAnalysis &analysis) {
  int64_t rank = op.getSource().getType().getRank();
  llvm::SmallBitVector isRead(rank);
  for (Operation *user : op->getUsers()) {
    if (isa<tensor::DimOp>(user))
      continue;
    auto slice = dyn_cast<SliceOp>(user);
    Exprs bounds = slice && slice.getDim() == 1
                       ? analysis.getShape(slice).params
                       : Exprs();
    if (bounds.empty() ||
        !llvm::all_of(bounds, std::mem_fn(&Expr::isConstant)) || bounds[2] == 0)
      return isRead.set();
    auto range = SliceRange<Expr>::get(rank, bounds[0], bounds[1], bounds[2]);
    for (int64_t i : llvm::seq(analysis.getSizes(slice)[1].getStatic()))
      isRead.set((range.first + range.step * i).getStatic());
  }
  return isRead;
}

Value SelectionLowering::lower(NonzeroOp op) {
  BufferBuilder &host = context.host;
  SymbolicLayout layout = context.analysis.getPlacement(op).fresh;
  llvm::SmallBitVector isRead = findReadColumns(op, context.analysis);
  if (isRead.none() || isProved(layout.isEmpty()))
    return host.view(host.allocate(host.getI64Type(), {}),
                     {layout.sizes, {0, 0}});

  Value storage = host.allocate(host.getI64Type(), layout.permuted({{1, 0}}));
  Columns targets = splitColumns(storage, layout);
  if (isRead.all() && !columns.contains(getCountOp(op))) {
    compact(getCountOp(op), targets);
    return host.view(storage, layout);
  }
  for (int64_t dim : isRead.set_bits())
    emitFusedCopy(context, targets[dim],
                  [&](FusedBody &body, const Point &row) {
                    return body.evaluate(op.getOperation(), {row[0], {dim}});
                  });
  return host.view(storage, layout);
}

std::pair<Value, Value> SelectionLowering::lower(NonzeroStaticOp op) {
  BufferBuilder &host = context.host;
  Strided rows = host.allocateFilled(
      context.analysis.getSizes(op.getResult()),
      op.getFillAttr() ? op.getFillAttr() : host.getI64IntegerAttr(-1));
  Strided counter{host.allocate(host.getI64Type(), {}), {}};
  Value kept = emitCount(op.getSource(), counter);
  if (!kept)
    counter = host.allocateFilled({}, host.getI64IntegerAttr(0));
  if (!isProved(rows.layout.isEmpty()))
    emitCompaction(kept, splitColumns(rows.storage, rows.layout),
                   host.exprs.emit(rows.layout.sizes[0]));
  return {rows.storage, counter.storage};
}
