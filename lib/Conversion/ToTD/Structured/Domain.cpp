//===- Domain.cpp - Indices that are linear in a nest's loops -------------===//

#include "Conversion/ToTD/Structured/Domain.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;

/// With these, no bound overflows.
static constexpr int64_t kMaxStep = 1 << 20, kMaxOffset = int64_t{1} << 40;
/// A remainder that wraps more often is not worth a part for each period.
static constexpr int64_t kMaxPeriods = 3;

SmallVector<int64_t> Linear::getLoops() const {
  return llvm::filter_to_vector(llvm::seq<int64_t>(std::ssize(steps)),
                                [&](int64_t loop) { return steps[loop] != 0; });
}

Linear Linear::operator+(const Linear &other) const {
  Linear sum = shifted(other.offset);
  for (auto [step, added] : llvm::zip_equal(sum.steps, other.steps))
    step += added;
  return sum;
}

Linear Linear::operator*(int64_t factor) const {
  Linear product{steps, offset * factor};
  for (int64_t &step : product.steps)
    step *= factor;
  return product;
}

Domain::Domain(const Exprs &extents) : extents(extents) {
  for (auto [loop, extent] : llvm::enumerate(extents)) {
    coordinates.push_back({SmallVector<int64_t>(extents.size(), 0), 0});
    coordinates.back().steps[loop] = extent == 1 ? 0 : 1;
  }
}

Domain Domain::split(int64_t loop, int64_t inner) const {
  Domain parts = *this;
  parts.extents.push_back(divide(extents[loop], inner));
  parts.extents[loop] = inner;
  for (Linear &coordinate : parts.coordinates)
    coordinate.steps.push_back(coordinate.steps[loop] * inner);
  for (SmallVector<int64_t> *list : {&parts.kept, &parts.reduced})
    if (int64_t *found = llvm::find(*list, loop); found != list->end())
      list->insert(found, std::ssize(extents));
  return parts;
}

Domain Domain::restrict(int64_t loop, int64_t first, int64_t count) const {
  Domain part = *this;
  part.extents[loop] = count;
  for (Linear &coordinate : part.coordinates) {
    coordinate.offset = coordinate.offset + coordinate.steps[loop] * first;
    if (count == 1)
      coordinate.steps[loop] = 0;
  }
  return part;
}

Exprs Domain::getExtents(ArrayRef<int64_t> loops) const {
  Exprs picked;
  for (int64_t loop : loops)
    picked.push_back(extents[loop]);
  return picked;
}

std::pair<Expr, Expr> Domain::getBounds(const Linear &index) const {
  Expr least = index.offset, greatest = index.offset;
  for (auto [step, extent] : llvm::zip_equal(index.steps, extents)) {
    Expr &bound = step < 0 ? least : greatest;
    bound = bound + (extent - 1) * step;
  }
  return {least, greatest};
}

std::optional<SmallVector<int64_t>>
Domain::findNesting(const Linear &index) const {
  SmallVector<int64_t> nested = index.getLoops();
  auto getStep = [&](int64_t loop) { return std::abs(index.steps[loop]); };
  std::ranges::sort(nested, std::greater(), getStep);
  for (size_t inner = 1; inner < nested.size(); ++inner)
    if (extents[nested[inner]] * getStep(nested[inner]) !=
        getStep(nested[inner - 1]))
      return std::nullopt;
  return nested;
}

Linear Forms::getUniform(Expr number) const {
  return {SmallVector<int64_t>(domain.extents.size(), 0), number};
}

static bool isWithin(int64_t number, int64_t limit) {
  return -limit <= number && number <= limit;
}

static std::optional<bool> getTruth(Expr holds, Expr fails) {
  return isProved(holds) || isProved(fails) ? std::optional(isProved(holds))
                                            : std::nullopt;
}

std::optional<bool> Forms::isNegative(const Linear &x) {
  if (mayBeHuge(x.offset))
    return std::nullopt;
  auto [least, greatest] = domain.getBounds(x);
  if (auto truth = getTruth(isLess(greatest, 0), isAtMost(0, least)))
    return truth;
  SmallVector<int64_t> moving = x.getLoops();
  if (!wantedCut && moving.size() == 1 && least.isConstant() &&
      greatest.isConstant()) {
    int64_t step = x.steps[moving[0]], offset = x.offset.getStatic();
    wantedCut = {Refinement::Kind::Cut, moving[0],
                 step > 0 ? llvm::divideCeilSigned(-offset, step)
                          : offset / -step + 1};
  }
  return std::nullopt;
}

std::optional<bool> Forms::isLesser(const Linear &x, const Linear &y) {
  if (mayBeHuge(x.offset) || mayBeHuge(y.offset))
    return std::nullopt;
  if (isProved(isAtMost(domain.getBounds(x - y).second, 0)))
    return true;
  return isNegative(x - y);
}

std::optional<Linear> Forms::divideDown(const Linear &x, Expr divisor) {
  auto [least, greatest] = domain.getBounds(x);
  if (isProved(both(isAtMost(0, least), isLess(greatest, divisor))))
    return getUniform(0);
  int64_t period = divisor.getConstant().value_or(0);
  if (period == 1)
    return x;
  if (period <= 0 || !x.offset.isConstant())
    return std::nullopt;
  Linear quotient = getUniform(0), rest = x;
  for (auto [whole, step] : llvm::zip_equal(quotient.steps, rest.steps))
    if (step % period == 0)
      whole = std::exchange(step, 0) / period;
  for (int64_t loop : rest.getLoops()) {
    int64_t step = std::abs(rest.steps[loop]), inner = period / step;
    Expr extent = domain.extents[loop];
    if (!wantedSplit && period % step == 0 && extent != inner &&
        divide(extent, inner) * inner == extent)
      wantedSplit = {Refinement::Kind::Split, loop, inner};
  }
  std::tie(least, greatest) = domain.getBounds(rest);
  if (!least.isConstant() || !greatest.isConstant())
    return std::nullopt;
  int64_t first = llvm::divideFloorSigned(least.getStatic(), period);
  int64_t last = llvm::divideFloorSigned(greatest.getStatic(), period);
  if (first == last)
    return quotient.shifted(first);
  // This asks for a cut at the end of the first period.
  if (last - first < kMaxPeriods)
    isNegative(rest.shifted(-(first + 1) * period));
  return std::nullopt;
}

std::optional<Linear> Forms::computeDivision(Operation *op, const Linear &x,
                                             Expr divisor) {
  std::optional<bool> roundsUp = isa<arith::CeilDivSIOp>(op);
  if (!isa<arith::FloorDivSIOp, arith::CeilDivSIOp>(op))
    roundsUp = isNegative(x);
  if (!roundsUp || (*roundsUp && isa<arith::DivUIOp, arith::RemUIOp>(op)))
    return std::nullopt;
  int64_t sign = *roundsUp ? -1 : 1;
  std::optional<Linear> quotient = divideDown(x * sign, divisor);
  if (!quotient)
    return std::nullopt;
  if (!isa<arith::RemSIOp, arith::RemUIOp>(op))
    return *quotient * sign;
  // With a divisor that is no constant, the quotient is 0.
  return x - *quotient * (sign * divisor.getConstant().value_or(0));
}

std::optional<Linear> Forms::compute(Operation *op) {
  if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
      isa<arith::SelectOp>(op))
    return std::nullopt;
  SmallVector<Linear, 2> operands;
  for (Value operand : op->getOperands()) {
    std::optional<Linear> form = get(operand);
    if (!form)
      return std::nullopt;
    operands.push_back(*form);
  }
  if (isa<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp>(op))
    return operands[0];
  if (isa<arith::IndexCastUIOp, arith::ExtUIOp>(op))
    return isNegative(operands[0]) == false ? std::optional(operands[0])
                                            : std::nullopt;
  if (isa<math::AbsIOp>(op))
    operands.push_back(operands[0] * -1);
  if (operands.size() != 2)
    return std::nullopt;
  const Linear &x = operands[0], &y = operands[1];
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return isa<arith::AddIOp>(op) ? x + y : x - y;
  if (isa<arith::MinSIOp, arith::MaxSIOp, math::AbsIOp>(op)) {
    std::optional<bool> isFirst = isLesser(x, y);
    if (!isFirst)
      return std::nullopt;
    return *isFirst == isa<arith::MinSIOp>(op) ? x : y;
  }
  if (isa<arith::MulIOp>(op)) {
    for (const auto &[factor, other] : {std::pair(x, y), std::pair(y, x)})
      if (factor.getLoops().empty() && factor.offset.isConstant() &&
          isWithin(factor.offset.getStatic(), kMaxStep))
        return other * factor.offset.getStatic();
    return std::nullopt;
  }
  if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
          arith::FloorDivSIOp, arith::CeilDivSIOp>(op) &&
      y.getLoops().empty())
    return computeDivision(op, x, y.offset);
  return std::nullopt;
}

std::optional<Linear> Forms::get(Value integer) {
  Type type = integer.getType();
  if (!type.isSignlessIntOrIndex() ||
      (!type.isIndex() &&
       (type.isInteger(1) || type.getIntOrFloatBitWidth() > 64)))
    return std::nullopt;
  if (auto known = forms.find(integer); known != forms.end())
    return known->second;
  std::optional<Linear> form;
  auto argument = dyn_cast<BlockArgument>(integer);
  if (!nest.contains(integer)) {
    form = getUniform(nest.host.import(integer));
  } else if (argument) {
    if (argument.getArgNumber() < domain.coordinates.size())
      form = domain.coordinates[argument.getArgNumber()];
  } else if (Value chosen = resolve(integer); chosen != integer) {
    form = get(chosen);
  } else {
    form = compute(integer.getDefiningOp());
  }
  // A narrow integer must not wrap.
  if (form && nest.contains(integer) && !type.isIndex() &&
      !type.isInteger(64)) {
    auto [least, greatest] = domain.getBounds(*form);
    unsigned bits = type.getIntOrFloatBitWidth();
    if (!isProved(both(isAtMost(llvm::minIntN(bits), least),
                       isAtMost(greatest, llvm::maxIntN(bits)))))
      form.reset();
  }
  // A coordinate is linear however far it is from the origin.
  if (form && !(argument && nest.contains(integer)) &&
      !(isWithin(form->offset.getConstant().value_or(0), kMaxOffset) &&
        llvm::all_of(form->steps,
                     [](int64_t step) { return isWithin(step, kMaxStep); })))
    form.reset();
  return forms[integer] = form;
}

std::optional<bool> Forms::compare(arith::CmpIOp op) {
  using enum arith::CmpIPredicate;
  std::optional<Linear> x = get(op.getLhs()), y = get(op.getRhs());
  if (!x || !y || mayBeHuge(x->offset) || mayBeHuge(y->offset))
    return std::nullopt;
  arith::CmpIPredicate predicate = op.getPredicate();
  if (predicate == eq || predicate == ne) {
    std::optional<bool> isBelow = isNegative(*x - *y),
                        isAbove = isNegative(*y - *x);
    if (isBelow == true || isAbove == true)
      return predicate == ne;
    return isBelow && isAbove ? std::optional(predicate == eq) : std::nullopt;
  }
  // Each order is `x < y` with its operands swapped, or negated, or both.
  if (llvm::is_contained({sgt, sle, ugt, ule}, predicate))
    std::swap(x, y);
  bool negates = llvm::is_contained({sle, sge, ule, uge}, predicate);
  if (llvm::is_contained({ult, ule, ugt, uge}, predicate)) {
    std::optional<bool> isHigh = isNegative(*x), isOtherHigh = isNegative(*y);
    if (!isHigh || !isOtherHigh)
      return std::nullopt;
    if (isHigh != isOtherHigh)
      return *isOtherHigh != negates;
  }
  std::optional<bool> isBelow = isNegative(*x - *y);
  return isBelow ? std::optional(*isBelow != negates) : std::nullopt;
}

std::optional<bool> Forms::computeCondition(Operation *op) {
  if (APInt truth; matchPattern(op, m_ConstantInt(&truth)))
    return truth.getBoolValue();
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    return compare(comparison);
  if (!isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op) ||
      !nest.contains(op->getResult(0)))
    return std::nullopt;
  std::optional<bool> x = decide(op->getOperand(0)),
                      y = decide(op->getOperand(1));
  if (isa<arith::XOrIOp>(op))
    return x && y ? std::optional(x != y) : std::nullopt;
  bool decisive = isa<arith::OrIOp>(op);
  if (x == decisive || y == decisive)
    return decisive;
  return x && y ? x : std::nullopt;
}

std::optional<bool> Forms::decide(Value condition) {
  Operation *op = condition.getDefiningOp();
  if (!op || !condition.getType().isSignlessInteger(1))
    return std::nullopt;
  if (auto known = truths.find(condition); known != truths.end())
    return known->second;
  std::optional<bool> truth = computeCondition(op);
  return truths[condition] = truth;
}

Value Forms::resolve(Value value) {
  Operation *op = value.getDefiningOp();
  if (!isa_and_present<arith::SelectOp, scf::IfOp>(op) || !nest.contains(value))
    return value;
  std::optional<bool> truth = decide(op->getOperand(0));
  if (!truth)
    return value;
  if (isa<arith::SelectOp>(op))
    return resolve(op->getOperand(*truth ? 1 : 2));
  return resolve(op->getRegion(*truth ? 0 : 1)
                     .front()
                     .getTerminator()
                     ->getOperand(cast<OpResult>(value).getResultNumber()));
}

llvm::SmallBitVector Forms::getLoops(Value value) {
  value = resolve(value);
  if (auto known = loops.find(value); known != loops.end())
    return known->second;
  llvm::SmallBitVector found(domain.extents.size());
  if (!nest.contains(value) || decide(value))
    return found;
  if (std::optional<Linear> form = get(value))
    for (int64_t loop : form->getLoops())
      found.set(loop);
  else if (Operation *op = value.getDefiningOp())
    for (Value input : Nest::getInputs(op))
      found |= getLoops(input);
  return loops[value] = found;
}
