//===- Composites.cpp - unique and bincount, in other ops -----------------===//

#include "Dialect/Canonicalize/Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::td;
using arith::CmpIPredicate;

namespace {
/// Builds ops on tensors of rank 1.
class ListBuilder : public ImplicitLocOpBuilder {
public:
  explicit ListBuilder(Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), op) {}

  Value constant(int64_t number) {
    return arith::ConstantIntOp::create(*this, number, 64);
  }
  Value widen(Value number) {
    return createOrFold<arith::ExtSIOp>(getI64Type(), number);
  }
  Value getPosition() {
    return arith::IndexCastOp::create(*this, getI64Type(),
                                      linalg::IndexOp::create(*this, 0));
  }

  /// Of `inputs`, whose rank is that of `sizes`.
  Value map(ArrayRef<OpFoldResult> sizes, Type element, ValueRange inputs,
            function_ref<Value(ValueRange)> compute) {
    Value empty = tensor::EmptyOp::create(*this, sizes, element);
    return linalg::GenericOp::create(
               *this, empty.getType(), inputs, empty,
               SmallVector(inputs.size() + 1,
                           getMultiDimIdentityMap(sizes.size())),
               SmallVector(sizes.size(), utils::IteratorType::parallel),
               [&](OpBuilder &, Location, ValueRange elements) {
                 linalg::YieldOp::create(*this, compute(elements));
               })
        .getResult(0);
  }
  OpFoldResult getLength(Value list) {
    return tensor::getMixedSize(*this, getLoc(), list, 0);
  }
  Value subtract(Value a, Value b) {
    return map(getLength(a), getI64Type(), {a, b}, [&](ValueRange x) {
      return arith::SubIOp::create(*this, x[0], x[1]);
    });
  }

  Value reshape(Value tensor, ArrayRef<OpFoldResult> sizes, Type type) {
    auto [constants, operands] = decomposeMixedValues(sizes);
    return ReshapeOp::create(*this, type, Aliasing::Auto, tensor, operands,
                             constants);
  }

  /// Each element's predecessor or successor, and `filler` where there is none.
  Value shift(Value list, bool givesNext, Value filler) {
    OpFoldResult length = getLength(list), one = getIndexAttr(1);
    Value padded = tensor::PadOp::create(
        *this, Type(), list, OpFoldResult(getIndexAttr(givesNext ? 0 : 1)),
        OpFoldResult(getIndexAttr(givesNext ? 1 : 0)), filler);
    auto [constants, operands] = decomposeMixedValues(
        {getIndexAttr(givesNext ? 1 : 0),
         givesNext ? OpFoldResult(getIndexAttr(kMaxInt)) : length, one});
    return SliceOp::create(*this, list.getType(), padded, 0, operands,
                           constants);
  }
};
} // namespace

/// Where each run of equal elements starts.
static Value findFirsts(ListBuilder &b, Value list) {
  Type element = getElementTypeOrSelf(list);
  Value before = b.shift(list, /*givesNext=*/false,
                         arith::ConstantOp::create(b, b.getZeroAttr(element)));
  return b.map(
      b.getLength(list), b.getI1Type(), {list, before}, [&](ValueRange x) {
        Value differs =
            isa<FloatType>(element)
                ? Value(arith::CmpFOp::create(b, arith::CmpFPredicate::UNE,
                                              x[0], x[1]))
                : arith::CmpIOp::create(b, CmpIPredicate::ne, x[0], x[1]);
        Value place = b.getPosition();
        return arith::OrIOp::create(
            b, differs,
            arith::CmpIOp::create(b, CmpIPredicate::eq, place, b.constant(0)));
      });
}

static Value measureRuns(ListBuilder &b, Value firsts) {
  auto list = RankedTensorType::get(ShapedType::kDynamic, b.getI64Type());
  Value starts = b.reshape(
      NonzeroOp::create(b, list.clone({ShapedType::kDynamic, 1}), firsts),
      OpFoldResult(b.getIndexAttr(-1)), list);
  Value length = b.createOrFold<arith::IndexCastOp>(
      b.getI64Type(), b.createOrFold<tensor::DimOp>(firsts, 0));
  return b.subtract(b.shift(starts, /*givesNext=*/true, length), starts);
}

/// For each element, the number of its run.
static Value numberRuns(ListBuilder &b, Value firsts) {
  OpFoldResult length = b.getLength(firsts);
  Value steps = b.map(length, b.getI64Type(), firsts, [&](ValueRange x) {
    return arith::ExtUIOp::create(b, b.getI64Type(), x[0]);
  });
  Value sums = CumsumOp::create(b, steps.getType(), steps, 0);
  return b.map(length, b.getI64Type(), sums, [&](ValueRange x) {
    return arith::SubIOp::create(b, x[0], b.constant(1));
  });
}

static void decompose(UniqueOp op) {
  ListBuilder b(op);
  RankedTensorType type = op.getSource().getType();
  auto flat = type.clone(ArrayRef<int64_t>{
      type.hasStaticShape() ? type.getNumElements() : ShapedType::kDynamic});
  Value list = op.getSource(), order;
  if (type.getRank() != 1)
    list = b.reshape(list, OpFoldResult(b.getIndexAttr(-1)), flat);
  if (!op.getConsecutive()) {
    auto sort = SortOp::create(b, flat, flat.clone(b.getI64Type()), list, 0,
                               /*descending=*/false, Value(), Value());
    list = sort.getValues();
    order = sort.getOrder();
  }
  Value firsts = findFirsts(b, list);
  if (!op.getValues().use_empty())
    op.getValues().replaceAllUsesWith(MaskedSelectOp::create(
        b, op.getValues().getType(), list, firsts, /*rows=*/true));
  if (!op.getCounts().use_empty())
    op.getCounts().replaceAllUsesWith(measureRuns(b, firsts));
  if (!op.getInverse().use_empty()) {
    Value runs = numberRuns(b, firsts);
    if (order)
      runs = scatterOverAll(b, runs, order);
    op.getInverse().replaceAllUsesWith(
        b.reshape(runs, tensor::getMixedSizes(b, b.getLoc(), op.getSource()),
                  op.getInverse().getType()));
  }
  op.erase();
}

/// The values of `list` in ascending order, if the program has sorted it by
/// `op`, or can do so there; or null.
static Value findSorted(Value list, Operation *op) {
  for (Operation *user : list.getUsers()) {
    auto sort = dyn_cast<SortOp>(user);
    if (!sort || !sort.isWhole() || sort.getDescending() ||
        sort->getBlock() != op->getBlock())
      continue;
    if (op->isBeforeInBlock(sort))
      sort->moveBefore(op);
    return sort.getValues();
  }
  return {};
}

/// A tensor of rank 0 with the number of bins that `list` needs.
static Value countBins(ListBuilder &b, Value list) {
  Value wide =
      b.map(b.getLength(list), b.getI64Type(), list, [&](ValueRange x) {
        // bincount.C4
        Value bin = b.widen(x[0]);
        cf::AssertOp::create(b,
                             arith::CmpIOp::create(b, CmpIPredicate::ult, bin,
                                                   b.constant(kMaxInt)),
                             "bincount: a bin is negative, or too large");
        return arith::AddIOp::create(b, bin, b.constant(1));
      });
  Value zero = tensor::SplatOp::create(b, b.constant(0), ArrayRef<int64_t>());
  return linalg::ReduceOp::create(
             b, wide, zero, ArrayRef<int64_t>{0},
             [](OpBuilder &body, Location loc, ValueRange x) {
               linalg::YieldOp::create(
                   body, loc,
                   Value(arith::MaxSIOp::create(body, loc, x[0], x[1])));
             })
      .getResult(0);
}

/// In sorted numbers, a bin lies between the results of two searches.
static Value measureBins(ListBuilder &b, Value sorted, Value bins) {
  Type element = getElementTypeOrSelf(sorted);
  int64_t most = llvm::maxIntN(element.getIntOrFloatBitWidth());
  auto countUpTo = [&](int64_t offset) -> Value {
    Value numbers = b.map(OpFoldResult(bins), element, {}, [&](ValueRange) {
      Value place = b.getPosition();
      Value bin = arith::AddIOp::create(b, place, b.constant(offset));
      return b.createOrFold<arith::TruncIOp>(
          element, arith::MinSIOp::create(b, bin, b.constant(most)));
    });
    return SearchsortedOp::create(
        b, cast<ShapedType>(numbers.getType()).clone(b.getI64Type()), sorted,
        numbers, /*right=*/true);
  };
  Value before = countUpTo(-1);
  return b.subtract(countUpTo(0), before);
}

static void decompose(BincountOp op) {
  Value list = op.getSource(), weights = op.getWeights();
  Value sorted = weights ? Value() : findSorted(list, op);
  ListBuilder b(op);
  Value bins = TotalOp::create(b, countBins(b, list), op.getAtLeast(), Value());
  Value result;
  if (sorted) {
    result = measureBins(b, sorted, bins);
  } else {
    Value zero = arith::ConstantOp::create(
        b, b.getZeroAttr(op.getType().getElementType()));
    // A map of both checks bincount.C2 at run time, where a scatter alone
    // would broadcast one weight.
    auto keepInRange = [&](ValueRange x) -> Value {
      Value bin = b.widen(x[0]);
      return arith::SelectOp::create(
          b, arith::CmpIOp::create(b, CmpIPredicate::sge, bin, b.constant(0)),
          x[1], zero);
    };
    weights = weights ? b.map(b.getLength(list), zero.getType(),
                              {list, weights}, keepInRange)
                      : tensor::SplatOp::create(b, b.constant(1),
                                                ArrayRef<int64_t>());
    result = ScatterOp::create(
        b, op.getType(), tensor::SplatOp::create(b, zero, op.getType(), bins),
        weights, list, ArrayRef<int64_t>{0}, /*accumulate=*/true,
        /*nonnegative=*/true, /*combiner=*/nullptr);
  }
  op.replaceAllUsesWith(result);
  op.erase();
}

void td::decomposeComposites(Operation *root) {
  SmallVector<Operation *> composites;
  root->walk([&](Operation *op) {
    if (isa<UniqueOp, BincountOp>(op))
      composites.push_back(op);
  });
  for (Operation *op : composites) {
    if (auto unique = dyn_cast<UniqueOp>(op))
      decompose(unique);
    else
      decompose(cast<BincountOp>(op));
  }
}
