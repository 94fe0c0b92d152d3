//===- InPlace.cpp - Computing a result in the argument that it updates ---===//
//
// A write-back is a copy of a whole temporary to an updated argument. The
// argument can take the temporary's place if each element's old value is last
// read by the point that first writes it. The copies of an element to itself
// then go, so a scatter touches only what it indexes.
//
//===----------------------------------------------------------------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Codegen/Builder/KernelDialects.h"
#include "Codegen/Loops/LoopNest.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::td {
#define GEN_PASS_DEF_UPDATEINPLACEPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;

static bool isCopy(Operation *op) {
  auto map = dyn_cast<linalg::LinalgOp>(op);
  return map && map.hasPureBufferSemantics() && map.isSingleInputOutput() &&
         map.getNumReductionLoops() == 0 &&
         isa<MemRefType>(op->getOperand(0).getType()) &&
         llvm::hasSingleElement(*map.getBlock()) &&
         LoopOp(op).getYielded().front() == map.getBlock()->getArgument(0);
}

/// `buffer`, an operand of `op`, with a stride for each loop that moves.
static std::optional<SymbolicLayout> getInLoops(LoopOp op, size_t operand,
                                                const SymbolicLayout &buffer,
                                                HostBuilder &host) {
  Exprs extents = getExtents(op, host);
  SymbolicLayout layout{extents, Exprs(extents.size(), Expr(0)), buffer.offset};
  AffineMap map = op.getMaps()[operand];
  for (auto [index, stride] : llvm::zip_equal(map.getResults(), buffer.strides))
    if (failed(addIndex(index, stride, layout)))
      return std::nullopt;
  for (auto [stride, extent] : llvm::zip_equal(layout.strides, extents))
    stride = extent == 1 ? 0 : stride;
  return layout;
}

namespace {
class WriteBack {
public:
  WriteBack(LoopOp copy, SymbolTableCollection &symbols)
      : copy(copy), host(tdk::getLaunch(copy), symbols),
        temporary(getRootBuffer(copy->getOperand(0))),
        argument(getRootBuffer(copy->getOperand(1))) {}

  /// Returns the temporary's kernels if they write the argument now.
  SmallVector<Operation *> remove() {
    if (!temporary.getDefiningOp<memref::AllocOp>() ||
        temporary.getParentBlock() != tdk::getLaunch(copy)->getBlock() ||
        failed(findLayouts()))
      return {};
    SmallVector<Operation *> users = getAccesses(temporary);
    llvm::erase(users, copy);
    if (users.empty() ||
        !llvm::all_of(users, [&](Operation *user) { return canMove(user); }))
      return {};
    llvm::SetVector<Operation *> kernels;
    for (Operation *user : users)
      kernels.insert(getKernel(user));
    Operation *first = tdk::getLaunch(
        *llvm::min_element(kernels, [](Operation *a, Operation *b) {
          return tdk::getLaunch(a)->isBeforeInBlock(tdk::getLaunch(b));
        }));
    if (!llvm::all_of(getAccesses(argument), [&](Operation *user) {
          return seesOldValues(user, first);
        }))
      return {};

    if (!isLayoutKnownAt(first))
      return {};
    if (!isProved(sizesAgree)) {
      HostBuilder early(first, host.symbols);
      tdk::CheckOp::create(early, Value(early.test(sizesAgree)), kMisfitUpdate,
                           ValueRange(), TD_ERROR_CHECK);
    }

    SmallVector<Operation *> needless = {copy};
    for (Operation *kernel : kernels)
      if (isCopy(kernel) && getRootBuffer(kernel->getOperand(0)) == argument)
        needless.push_back(kernel);
    for (Operation *user : users)
      redirect(user);
    first = isa<tdk::GroupOp>(first) ? first : nullptr;
    for (Operation *op : needless) {
      kernels.remove(op);
      auto group = dyn_cast<tdk::GroupOp>(op->getParentOp());
      op->erase();
      if (group && group.getBody()->empty()) {
        first = group == first ? nullptr : first;
        group.erase();
      }
    }
    // Pieces that each read their own part of the argument cannot be a group.
    if (auto group = dyn_cast_or_null<tdk::GroupOp>(first);
        group && !tdk::findGroupObstacle(tdk::getMembers(group)).empty()) {
      for (Operation *member : tdk::getMembers(group))
        member->moveBefore(group);
      group.erase();
    }
    return SmallVector<Operation *>(kernels.getArrayRef());
  }

private:
  static Operation *getKernel(Operation *user) {
    return LoopOp(user) ? LoopOp(user) : LoopOp::getAround(user);
  }

  SymbolicLayout getLayout(Value buffer) {
    return host.getBuffer(buffer).layout;
  }

  /// Fails unless the copy is of all that the temporary holds.
  LogicalResult findLayouts() {
    SymbolicLayout source = getLayout(copy->getOperand(0)),
                   target = getLayout(copy->getOperand(1));
    if (!llvm::all_of(copy.getMaps(), std::mem_fn(&AffineMap::isIdentity)))
      return failure();
    // The program may know the argument's sizes by other names.
    for (auto [own, wanted] : llvm::zip_equal(source.sizes, target.sizes))
      sizesAgree = both(sizesAgree, isEqual(own, wanted));
    from = source;
    to = {source.sizes, target.strides, target.offset};
    if (skipCasts(copy->getOperand(1)) == argument)
      describeAsViewsDo();
    for (auto [dim, size] : llvm::enumerate(to.sizes))
      if (size == 1)
        from.strides[dim] = to.strides[dim] = 0;
    return success(from.offset == 0 && isDense(from) &&
                   getLayout(temporary).numElements() == from.numElements());
  }

  /// Gives `to` the strides and the offset in the terms that the lowering has
  /// used for the argument's views, so that equal ones are seen to be.
  void describeAsViewsDo() {
    auto type = cast<MemRefType>(argument.getType());
    auto parameter = cast<BlockArgument>(argument);
    Block *entry = parameter.getOwner();
    for (Operation *user : argument.getUsers()) {
      auto metadata = dyn_cast<memref::ExtractStridedMetadataOp>(user);
      if (!metadata || user->getBlock() != entry)
        continue;
      user->moveBefore(entry, entry->begin());
      if (!to.offset.isConstant())
        to.offset = host.import(metadata.getOffset());
      for (auto [stride, value] :
           llvm::zip_equal(to.strides, metadata.getStrides()))
        stride = stride.isConstant() ? stride : host.import(value);
    }
    if (type.getLayout().isIdentity())
      to.strides = SymbolicLayout::rowMajor(to.sizes).strides;
    else if (auto order = cast<FunctionOpInterface>(entry->getParentOp())
                              .getArgAttrOfType<DenseI64ArrayAttr>(
                                  parameter.getArgNumber(), td::abi::kOrder))
      to.strides =
          SymbolicLayout::dense(to.sizes, order.asArrayRef().vec()).strides;
  }

  /// Whether the host knows where the elements go before `launch`.
  bool isLayoutKnownAt(Operation *launch) const {
    auto isLate = [&](const Atom &leaf) {
      Operation *op = Value(leaf.value).getDefiningOp();
      return op && op->getBlock() == launch->getBlock() &&
             !op->isBeforeInBlock(launch);
    };
    return llvm::none_of(
               llvm::concat<const Expr>(to.sizes, to.strides),
               [&](Expr number) { return hasLeaf(number, isLate); }) &&
           !hasLeaf(to.offset, isLate);
  }

  static bool isDense(const SymbolicLayout &layout) {
    auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(layout.sizes)));
    Operand{{layout}}.sortByStride(order);
    return isProved(layout.permuted(order).isRowMajor());
  }

  /// Where the elements of a view of the temporary go in the argument.
  std::optional<SymbolicLayout> translate(SymbolicLayout view) const {
    if (from.strides == to.strides) {
      view.offset = view.offset + to.offset;
      return view;
    }
    // Under other strides, it must have whole dimensions of the copy.
    llvm::SmallDenseSet<size_t> taken;
    for (auto [size, stride] : llvm::zip_equal(view.sizes, view.strides)) {
      if (size == 1 || stride == 0)
        continue;
      size_t loop = llvm::find(from.strides, stride) - from.strides.begin();
      if (loop == from.rank() || from.sizes[loop] != size ||
          !taken.insert(loop).second)
        return std::nullopt;
      stride = to.strides[loop];
    }
    if (std::exchange(view.offset, to.offset) != 0)
      return std::nullopt;
    return view;
  }

  bool isViewOfTemporary(Value value) const {
    return isa<MemRefType>(value.getType()) &&
           getRootBuffer(value) == temporary;
  }

  /// Whether an access to the temporary can be one to the argument.
  bool canMove(Operation *user) {
    LoopOp kernel = getKernel(user);
    Operation *last = tdk::getLaunch(copy);
    if (!kernel || isa<tdk::CountOp, tdk::SortOp>(*kernel) ||
        tdk::getLaunch(kernel)->getBlock() != last->getBlock() ||
        !tdk::getLaunch(kernel)->isBeforeInBlock(last))
      return false;
    // A GPU adds to a narrow element through the whole word around it.
    if (isa<memref::AtomicRMWOp>(user) &&
        host.getBuffer(temporary).elementBytes < 4)
      return false;
    return llvm::all_of(user->getOperands(), [&](Value operand) {
      return !isViewOfTemporary(operand) || translate(getLayout(operand));
    });
  }

  /// Whether `user` of the argument is unaffected by the writes from the launch
  /// `first` on.
  bool seesOldValues(Operation *user, Operation *first) {
    Operation *last = tdk::getLaunch(copy);
    Operation *launch = last->getBlock()->findAncestorOpInBlock(*user);
    if (user == copy || !launch || last->isBeforeInBlock(launch))
      return launch != nullptr;
    // Any other op may hand the argument on to a later reader.
    if (launch->isBeforeInBlock(first))
      return getKernel(user) || isa<memref::LoadOp>(user);
    return launch == first && LoopOp(user) && readsWhereItWrites(user);
  }

  bool readsWhereItWrites(LoopOp op) {
    auto map = dyn_cast<linalg::LinalgOp>(*op);
    if (!isa<tdk::RowsOp>(*op) && !(map && map.getNumReductionLoops() == 0))
      return false;
    SmallVector<SymbolicLayout> written;
    for (OpOperand &use :
         op->getOpOperands().drop_front(op.getInputs().size())) {
      if (getRootBuffer(use.get()) == argument)
        return false;
      auto rows = dyn_cast<tdk::RowsOp>(*op);
      if (!isViewOfTemporary(use.get()) ||
          (rows && !rows.variesAlongRow(use.getOperandNumber())))
        continue;
      if (std::optional<SymbolicLayout> view = translate(getLayout(use.get())))
        if (auto layout = getInLoops(op, use.getOperandNumber(), *view, host))
          written.push_back(*layout);
    }
    for (auto [number, input] : llvm::enumerate(op.getInputs())) {
      if (!isa<MemRefType>(input.getType()) || getRootBuffer(input) != argument)
        continue;
      std::optional<SymbolicLayout> read =
          getInLoops(op, number, getLayout(input), host);
      if (!read || llvm::none_of(written, [&](const SymbolicLayout &layout) {
            return layout.strides == read->strides &&
                   layout.offset == read->offset;
          }))
        return false;
    }
    return true;
  }

  void redirect(Operation *user) {
    for (OpOperand &use : user->getOpOperands()) {
      if (!isViewOfTemporary(use.get()))
        continue;
      // A builder of its own emits each size anew, before this launch.
      HostBuilder here(tdk::getLaunch(getKernel(user)), host.symbols);
      if (std::optional<SymbolicLayout> view = translate(getLayout(use.get())))
        use.set(here.createView(argument, *view));
    }
  }

  LoopOp copy;
  HostBuilder host;
  Value temporary, argument;
  /// Of both in the loops of the copy.
  SymbolicLayout from, to;
  Expr sizesAgree = 1;
};

struct UpdateInPlace : td::impl::UpdateInPlacePassBase<UpdateInPlace> {
  using Base::Base;

  static bool isScatteredTo(Value buffer) {
    return llvm::any_of(getAccesses(getRootBuffer(buffer)),
                        llvm::IsaPred<memref::StoreOp, memref::AtomicRMWOp>);
  }
  void runOnOperation() override {
    if (getOperation()->hasAttr(tdk::TDKDialect::kWaitsPlaced))
      return;
    SmallVector<Operation *> copies;
    auto note = [&](Operation *op) {
      if (isCopy(op) && isUpdatedArgument(getRootBuffer(op->getOperand(1))) &&
          op == tdk::getLaunch(op) &&
          (!onlyScatters || isScatteredTo(op->getOperand(0))))
        copies.push_back(op);
    };
    getOperation().walk(note);
    SymbolTableCollection symbols;
    // The copy that starts one update may be the write-back of the one before.
    while (!copies.empty())
      llvm::for_each(WriteBack(copies.pop_back_val(), symbols).remove(), note);
  }
};
} // namespace
