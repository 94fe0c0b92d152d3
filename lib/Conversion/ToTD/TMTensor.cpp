//===- TMTensor.cpp - torch-mlir's scan, scatter and sort -----------------===//

#include "Conversion/ToTD/Raising.h"

#include "Conversion/ToTD/Foreign.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::td;

/// What a region yields, if it takes two elements of each of `tensors`.
static Value findYielded(Operation *op, ValueRange tensors) {
  Block &block = op->getRegion(0).front();
  if (block.getNumArguments() != 2 * tensors.size() || block.empty() ||
      block.back().getNumOperands() != 1 ||
      !llvm::all_of(llvm::drop_end(block),
                    [](Operation &nested) { return isPure(&nested); }))
    return {};
  for (BlockArgument argument : block.getArguments())
    if (argument.getType() !=
        getElementTypeOrSelf(tensors[argument.getArgNumber() / 2]))
      return {};
  return block.back().getOperand(0);
}

/// Its operands are the source and the inits of the running and the last
/// totals.
static void raiseScan(Raiser &b, Operation *op) {
  if (op->getNumOperands() != 3 || op->getNumResults() != 2)
    return;
  Value source = op->getOperand(0), yielded = findYielded(op, source);
  std::optional<int64_t> dim = findDimension(b, op);
  auto isInclusive = findProperty<BoolAttr>(op, "inclusive");
  if (!yielded || !dim || !isInclusive || !fits(source, op->getResult(0)))
    return;
  Block &block = op->getRegion(0).front();
  auto combining = findCombining(yielded, block.getArgument(0));
  Exprs sizes = b.getSizes(source), row = sizes, kept = sizes;
  row[*dim] = 1;
  kept.erase(kept.begin() + *dim);
  auto keptType =
      RankedTensorType::get(getStaticSizes(kept), yielded.getType());
  if (!combining || combining->second != block.getArgument(1) ||
      !llvm::is_contained({Combining::Sum, Combining::Product},
                          combining->first) ||
      !tensor::CastOp::areCastCompatible(keptType,
                                         op->getOperand(2).getType()) ||
      !tensor::CastOp::areCastCompatible(keptType, op->getResult(1).getType()))
    return;
  Value start = b.reshape(op->getOperand(2), row);
  auto prependStart = [&](Value tensor) -> Value {
    return tensor::ConcatOp::create(b, *dim, ValueRange{start, tensor});
  };
  if (!isInclusive.getValue())
    source = b.slice(prependStart(source), *dim, 0, sizes[*dim]);
  Value totals = combining->first == Combining::Sum
                     ? CumsumOp::create(b, source, *dim).getResult()
                     : CumprodOp::create(b, source, *dim).getResult();
  Value last;
  if (!op->getResult(1).use_empty())
    last = CloneOp::create(
        b,
        b.reshape(b.slice(prependStart(totals), *dim, sizes[*dim], 1), kept));
  b.replace(op, {totals, last});
}

/// torch-mlir inserts the columns of its indices one by one.
static Value getColumn(Raiser &b, Value indices, int64_t column) {
  Expr rows = b.getSizes(indices)[0];
  while (auto insert = indices.getDefiningOp<tensor::InsertSliceOp>()) {
    Exprs offsets = b.analysis.importIndices(insert.getMixedOffsets());
    if (!insert.hasUnitStride() || offsets[0] != 0 ||
        !offsets[1].isConstant() ||
        b.analysis.importIndices(insert.getMixedSizes()) != Exprs{rows, 1})
      break;
    if (offsets[1] == column)
      return b.reshape(insert.getSource(), {rows});
    indices = insert.getDest();
  }
  return b.reshape(b.slice(indices, 1, column, 1), {rows});
}

/// Each update is a window in the last dimensions of the destination, and
/// starts at a row of the indices.
static void raiseScatter(Raiser &b, Operation *op) {
  auto map = findProperty<DenseI64ArrayAttr>(op, "dimension_map");
  if (op->getNumOperands() != 3 || op->getNumResults() != 1 || !map ||
      map.empty())
    return;
  Value updates = op->getOperand(0), indices = op->getOperand(1),
        dest = op->getOperand(2), yielded = findYielded(op, dest);
  Exprs sizes = b.getSizes(dest), given = b.getSizes(updates),
        shape = b.getSizes(indices);
  Type indexType = getElementTypeOrSelf(indices);
  auto dims = llvm::to_vector(map.asArrayRef());
  llvm::sort(dims);
  if (!yielded || !fits(dest, op->getResult(0)) || given.empty() ||
      given.size() > sizes.size() + 1 || shape.size() != 2 ||
      shape[1] != map.size() || isRefuted(isEqual(shape[0], given[0])) ||
      !indexType.isSignlessIntOrIndex() || indexType.isInteger(1) ||
      dims.front() < 0 || dims.back() >= std::ssize(sizes) ||
      std::ranges::adjacent_find(dims) != dims.end() ||
      yielded.getType() != getElementTypeOrSelf(updates) ||
      yielded.getType() != getElementTypeOrSelf(dest))
    return;
  Exprs written = {given[0]};
  Expr isWhole = isEqual(shape[0], given[0]);
  for (auto [dim, window] : llvm::enumerate(
           padWithOnes({given.begin() + 1, given.end()}, sizes.size()))) {
    bool isIndexed = llvm::is_contained(dims, dim);
    isWhole = both(isWhole, isEqual(window, isIndexed ? Expr(1) : sizes[dim]));
    if (!isIndexed)
      written.push_back(window);
  }
  Block &block = op->getRegion(0).front();
  std::optional<Combining> combining;
  if (auto found = findCombining(yielded, block.getArgument(1)))
    std::tie(combining, yielded) = *found;
  bool isUniform = yielded.getParentBlock() != &block;
  if (isRefuted(isWhole) || (!isUniform && yielded != block.getArgument(0)))
    return;
  b.require(isWhole, "the updates of a scatter must be whole slices, one for "
                     "each row of its indices");
  SmallVector<Value> columns;
  for (int64_t dim : dims)
    columns.push_back(getColumn(b, indices,
                                llvm::find(map.asArrayRef(), dim) -
                                    map.asArrayRef().begin()));
  // torch-mlir passes on PyTorch's negative indices.
  b.replace(op, createScatter(b, b.getLoc(), dest,
                              isUniform ? b.fill(written, yielded)
                                        : b.reshape(updates, written),
                              columns, dims, combining,
                              /*nonnegative=*/false));
}

/// It sorts all its operands by a comparison of one's elements.
static void raiseSort(Raiser &b, Operation *op) {
  Value yielded = findYielded(op, op->getOperands());
  Operation *test = yielded ? yielded.getDefiningOp() : nullptr;
  if (!isa_and_present<arith::CmpFOp, arith::CmpIOp>(test))
    return;
  ValueRange arguments = op->getRegion(0).getArguments();
  auto findNumber = [&](unsigned operand) -> size_t {
    return llvm::find(arguments, test->getOperand(operand)) - arguments.begin();
  };
  size_t first = findNumber(0);
  if (first == arguments.size() || findNumber(1) != (first ^ 1))
    return;
  replaceBySort(b, op, op->getOperand(first / 2), test, first % 2 == 1);
}

void td::raiseTMTensor(Raiser &b, Operation *op) {
  if (!hasTensorsAndABlock(op))
    return;
  StringRef name = op->getName().stripDialect();
  if (name == "scan")
    raiseScan(b, op);
  else if (name == "scatter")
    raiseScatter(b, op);
  else if (name == "sort")
    raiseSort(b, op);
}
