//===- FusedOp.cpp - One op for a chain -----------------------------------===//

#include "Codegen/Rows/RowChain.h"

#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;
using namespace mlir::td;

namespace {
class FusedOpBuilder {
public:
  FusedOpBuilder(const RowChain &chain, HostBuilder &host)
      : chain(chain), host(host), steps(chain.getSteps()),
        space(steps.front().nest), body(host.getLoc()) {
    body.setInsertionPointToEnd(&region.emplaceBlock());
  }

  Operation *run() {
    for (const RowChain::Link &step : steps)
      add(step, &step == &steps.back() || (&step)[1].op != step.op);
    SmallVector<Operand> outputs;
    SmallVector<Value> yielded;
    for (const auto &[output, value] : written) {
      if (!chain.rewritesRows &&
          llvm::all_of(getAccesses(output.getRoot()),
                       [&](Operation *user) { return chain.contains(user); }))
        continue;
      outputs.push_back(output);
      yielded.push_back(value);
    }
    bool scatters =
        llvm::any_of(steps, std::mem_fn(&RowChain::Link::getTarget));
    if (outputs.empty() && !scatters)
      return nullptr;
    if (chain.rewritesRows)
      reload(outputs.front(), yielded.front());
    // One operand at least must give the rows their length.
    if (llvm::none_of(llvm::concat<Operand>(inputs, outputs),
                      [&](const Operand &x) { return variesAlongRow(x); }) &&
        space.numReductions != 0) {
      Operand &gauge = inputs.emplace_back(
          outputs.empty() ? written.front().first : outputs.front());
      gauge.buffer.layout.strides.assign(space.rank(), Expr(0));
      hasGauge = true;
      region.addArgument(getElementTypeOrSelf(gauge.getRoot()), host.getLoc());
    }
    Operation *op = create(outputs, yielded);
    IRRewriter rewriter(host.getContext());
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, op);
    if (auto rows = dyn_cast<tdk::RowsOp>(op))
      findVariancesInOneSweep(rows, space.getReducedCount(), host);
    return op;
  }

private:
  bool variesAlongRow(const Operand &operand) const {
    return llvm::any_of(
        ArrayRef(operand.getStrides()).take_back(space.numReductions),
        [](Expr stride) { return stride != 0; });
  }

  Value getIndex(Expr number) { return host.toIndex(host.get(number)); }

  Value read(const Operand &input) {
    if (!input.isMemory) {
      Value sum = getIndex(input.buffer.layout.offset);
      for (auto [loop, stride] : llvm::enumerate(input.getStrides()))
        if (stride != 0)
          sum = body.createOrFold<arith::AddIOp>(
              body.createOrFold<arith::MulIOp>(
                  Value(linalg::IndexOp::create(body, loop)), getIndex(stride)),
              sum);
      return sum;
    }
    for (const auto &[output, value] : written)
      if (input.getDistanceFrom(output) == 0)
        return value;
    for (auto [known, argument] : llvm::zip(inputs, region.getArguments()))
      if (input.getDistanceFrom(known) == 0)
        return argument;
    inputs.push_back(input);
    return region.addArgument(getElementTypeOrSelf(input.getRoot()),
                              host.getLoc());
  }

  /// Has the scatter take `value` from `output`, where the gather has left it.
  void reload(const Operand &output, Value value) {
    inputs.push_back(output);
    Value element = region.addArgument(value.getType(), host.getLoc());
    value.replaceUsesWithIf(element, [&](OpOperand &use) {
      return lastOfGather->isBeforeInBlock(
          region.front().findAncestorOpInBlock(*use.getOwner()));
    });
  }

  /// The terms of the parts of a row are combined as all terms are: widened.
  Value addTotal(tdk::ReduceOp reduce, ArrayRef<Value> terms) {
    using enum arith::AtomicRMWKind;
    Value start = reduce.getStart();
    Type type = start.getType();
    bool widens = terms.size() > 1 && getSumType(type) && !type.isF64() &&
                  llvm::is_contained({addf, mulf}, reduce.getKind());
    auto widen = [&](CodeBuilder &code, Value x) -> Value {
      return widens ? arith::ExtFOp::create(code, getSumType(type), x) : x;
    };
    Value term = widen(body, terms.front());
    for (Value other : terms.drop_front())
      term = arith::getReductionOp(reduce.getKind(), body, reduce.getLoc(),
                                   term, widen(body, other));
    Value total = tdk::TotalOp::create(body, reduce.getLoc(), reduce.getKind(),
                                       term, widen(host, start));
    return widens ? arith::TruncFOp::create(body, type, total) : total;
  }

  void add(const RowChain::Link &step, bool isLastPart) {
    if (step.getTarget() && !region.front().empty())
      lastOfGather = &region.front().back();
    IRMapping values;
    for (auto [value, input] :
         llvm::zip_equal(step.body.getInputs(), step.nest.inputs))
      values.map(value, read(input));
    for (Operation *op : step.body.getOps())
      body.clone(*op, values);
    for (auto [result, output] :
         llvm::zip_equal(step.body.getResults(), step.nest.outputs)) {
      Value value = values.lookupOrDefault(result);
      if (auto reduce = dyn_cast<tdk::ReduceOp>(step.op)) {
        openTerms.push_back(value);
        if (!isLastPart)
          continue;
        value = addTotal(reduce, std::exchange(openTerms, {}));
      }
      written.emplace_back(output, value);
    }
  }

  Operation *create(MutableArrayRef<Operand> outputs, ValueRange yielded) {
    SmallVector<Value> views;
    SmallVector<AffineMap> maps;
    AffineMap whole = host.getMultiDimIdentityMap(space.rank());
    for (const Operand &operand : llvm::concat<Operand>(inputs, outputs)) {
      bool isWhole =
          variesAlongRow(operand) || (hasGauge && &operand == &inputs.back());
      size_t rank = space.rank() - (isWhole ? 0 : space.numReductions);
      views.push_back(host.createView(
          operand.getRoot(), operand.buffer.layout.permuted(
                                 llvm::to_vector(llvm::seq<int64_t>(rank)))));
      maps.push_back(whole.getSliceMap(0, rank));
    }
    ValueRange ins = ValueRange(views).take_front(inputs.size()),
               outs = ValueRange(views).drop_front(inputs.size());
    if (!chain.isUnrolled) {
      auto rows = tdk::RowsOp::create(host, ins, outs, space.numReductions,
                                      host.getAffineMapArrayAttr(maps),
                                      chain.rewritesRows);
      takeLinalgRegion(rows, region, yielded, inputs.size());
      return rows;
    }
    for (Type type : yielded.getTypes())
      region.addArgument(type, host.getLoc());
    linalg::YieldOp::create(body, yielded);
    auto map = linalg::GenericOp::create(
        host, ins, outs, maps,
        SmallVector(space.rank(), utils::IteratorType::parallel));
    map.getRegion().takeBody(region);
    return map;
  }

  const RowChain &chain;
  HostBuilder &host;
  SmallVector<RowChain::Link, 0> steps;
  const LoopNest &space;
  Region region;
  CodeBuilder body;
  SmallVector<Operand> inputs;
  SmallVector<std::pair<Operand, Value>> written;
  /// Of the reduction whose parts are being added.
  SmallVector<Value> openTerms;
  Operation *lastOfGather = nullptr;
  /// Whether the last input is there only for its sizes.
  bool hasGauge = false;
};
} // namespace

Operation *td::createFusedOp(const RowChain &chain, HostBuilder &host) {
  return FusedOpBuilder(chain, host).run();
}
