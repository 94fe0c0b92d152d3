//===- Reductions.cpp - Argmax and running sums, as front ends spell them -===//

#include "Conversion/ToTD/Structured/Piece.h"

#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using namespace mlir::td;

namespace {
/// Runs ops that only compare and choose. What they do depends on the order of
/// their inputs alone, so a few trials tell all of it.
struct Trial {
  DenseMap<Value, double> numbers;

  std::optional<double> evaluate(Value value) {
    if (auto known = numbers.find(value); known != numbers.end())
      return known->second;
    Operation *op = value.getDefiningOp();
    if (APInt truth; value.getType().isInteger(1) &&
                     matchPattern(value, m_ConstantInt(&truth)))
      return truth.getBoolValue();
    if (!op || op->getNumOperands() < 2)
      return std::nullopt;
    SmallVector<double, 3> x;
    for (Value operand : op->getOperands()) {
      std::optional<double> number = evaluate(operand);
      if (!number)
        return std::nullopt;
      x.push_back(*number);
    }
    std::optional<double> result = apply(op, x);
    if (result)
      numbers[value] = *result;
    return result;
  }

  static std::optional<double> apply(Operation *op, ArrayRef<double> x) {
    if (auto test = dyn_cast<arith::CmpFOp>(op))
      return arith::applyCmpPredicate(test.getPredicate(), APFloat(x[0]),
                                      APFloat(x[1]));
    if (auto test = dyn_cast<arith::CmpIOp>(op)) {
      auto toInteger = [](double number) {
        return APInt(64, static_cast<int64_t>(number), /*isSigned=*/true);
      };
      if (stringifyEnum(test.getPredicate()).starts_with("u") ||
          test.getLhs().getType().isInteger(1))
        return std::nullopt;
      return arith::applyCmpPredicate(test.getPredicate(), toInteger(x[0]),
                                      toInteger(x[1]));
    }
    if (isa<arith::SelectOp>(op))
      return x[0] != 0 ? x[1] : x[2];
    if (op->getResult(0).getType().isInteger(1)) {
      if (!isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
        return std::nullopt;
      double ones = x[0] + x[1];
      return isa<arith::OrIOp>(op) ? ones >= 1
                                   : ones == (isa<arith::AndIOp>(op) ? 2 : 1);
    }
    if (isa<arith::MaximumFOp, arith::MinimumFOp>(op) &&
        std::isunordered(x[0], x[1]))
      return NAN;
    if (isa<arith::MaximumFOp, arith::MaxNumFOp, arith::MaxSIOp>(op))
      return std::fmax(x[0], x[1]);
    if (isa<arith::MinimumFOp, arith::MinNumFOp, arith::MinSIOp>(op))
      return std::fmin(x[0], x[1]);
    return std::nullopt;
  }
};

/// The first NaN of a row wins, or ends the search before it, or is skipped.
enum class NaNs : uint8_t { Win, End, Skipped };

/// A search for the first greatest element of each row, or the first least.
struct Argmax {
  Value element, position;
  bool isMax = true;
  NaNs nans = NaNs::Win;

  static std::optional<Argmax> match(Nest &nest, Forms &forms,
                                     const Linear &reduced,
                                     const Nest::Output &best,
                                     const Nest::Output &place);
};
} // namespace

/// What the totals are compared with, and chosen among.
static llvm::SetVector<Value> findCandidates(Nest &nest,
                                             const Nest::Output &best,
                                             const Nest::Output &place) {
  auto isTotal = [&](Value x) { return x == best.total || x == place.total; };
  llvm::SetVector<Value> steps, candidates;
  steps.insert(best.value);
  steps.insert(place.value);
  for (size_t next = 0; next < steps.size(); ++next) {
    Value value = steps[next];
    if (!nest.dependsOn(value, isTotal) && !value.getType().isInteger(1))
      candidates.insert(value);
    else if (Operation *op = value.getDefiningOp(); op && nest.contains(value))
      steps.insert_range(op->getOperands());
  }
  return candidates;
}

std::optional<Argmax> Argmax::match(Nest &nest, Forms &forms,
                                    const Linear &reduced,
                                    const Nest::Output &best,
                                    const Nest::Output &place) {
  llvm::SetVector<Value> candidates = findCandidates(nest, best, place);
  if (candidates.size() != 2)
    return std::nullopt;
  Argmax search{candidates[0], candidates[1]};
  if (forms.get(search.position) != reduced)
    std::swap(search.element, search.position);
  if (forms.get(search.position) != reduced ||
      search.element.getType() != best.total.getType() ||
      search.position.getType() != place.total.getType())
    return std::nullopt;

  constexpr double kEarlier = 3, kLater = 5;
  auto gives = [&](double total, double element, double value, bool moves) {
    Trial trial{{{best.total, total},
                 {place.total, kEarlier},
                 {search.element, element},
                 {search.position, kLater}}};
    std::optional<double> found = trial.evaluate(best.value);
    return found && (std::isnan(value) ? std::isnan(*found) : found == value) &&
           trial.evaluate(place.value) == (moves ? kLater : kEarlier);
  };
  search.isMax = gives(0, 1, 1, true);
  double better = search.isMax ? 1 : -1;
  // On both sides of the positions, which may have the same type.
  for (double total : {-10, 4, 10})
    if (!gives(total, total + better, total + better, true) ||
        !gives(total, total, total, false) ||
        !gives(total, total - better, total, false))
      return std::nullopt;
  if (!isa<FloatType>(search.element.getType()))
    return search;
  search.nans = gives(0, NAN, 0, false)     ? NaNs::Skipped
                : gives(0, NAN, NAN, false) ? NaNs::End
                                            : NaNs::Win;
  if (search.nans == NaNs::Skipped)
    return search;
  bool staysAtNaN = gives(NAN, 0, NAN, false) && gives(NAN, NAN, NAN, false);
  return staysAtNaN && gives(0, NAN, NAN, search.nans == NaNs::Win)
             ? std::optional(search)
             : std::nullopt;
}

Value td::raiseArgmax(Raising &raising, const Domain &domain,
                      const Nest::Output &best, const Nest::Output &place) {
  Nest &nest = raising.nest;
  Raiser &b = nest.host;
  Value start = b.findSplat(best.init), first = b.findSplat(place.init);
  if (domain.reduced.size() != 1 || !nest.asserts.empty() || !start || !first ||
      !matchPattern(start, m_Constant()) || matchPattern(start, m_NaNFloat()) ||
      !matchPattern(first, m_Zero()) || !isa<IntegerType>(first.getType()))
    return {};
  Forms forms(nest, domain);
  Linear along{SmallVector<int64_t>(domain.extents.size(), 0), 0};
  along.steps[domain.reduced.front()] = 1;
  std::optional<Argmax> search = Argmax::match(nest, forms, along, best, place);
  // No position is the greatest integer.
  APInt greatest =
      APInt::getSignedMaxValue(first.getType().getIntOrFloatBitWidth());
  if (!search ||
      domain.getBounds(along).second.getConstant() >= greatest.getSExtValue())
    return {};

  ImplicitLocOpBuilder &body = nest.builder;
  Exprs sizes = b.getSizes(place.init);
  auto reduce = [&](arith::AtomicRMWKind kind, Value term,
                    Value from) -> Value {
    Value total = nest.body.addArgument(term.getType(), b.getLoc());
    Value next = arith::getReductionOp(kind, body, b.getLoc(), term, total);
    Value totals =
        Piece::build(raising, domain, {next, total, b.fill(sizes, from)});
    return nest.readOperand(b.reshape(totals, sizes), place.place);
  };
  auto select = [&](Value condition, Value x, Value y) -> Value {
    return arith::SelectOp::create(body, condition, x, y);
  };
  Value none =
      arith::ConstantOp::create(b, b.getIntegerAttr(first.getType(), greatest));
  using enum arith::AtomicRMWKind;
  auto findFirst = [&](Value condition) {
    return reduce(mins, select(condition, search->position, none), none);
  };
  auto compareIntegers = [&](arith::CmpIPredicate how, Value x, Value y) {
    return arith::CmpIOp::create(body, how, x, y).getResult();
  };
  auto compareFloats = [&](arith::CmpFPredicate how, Value x, Value y) {
    return arith::CmpFOp::create(body, how, x, y).getResult();
  };

  // If no element beats the start, the place stays 0.
  Value x = search->element, isHit;
  if (isa<FloatType>(x.getType())) {
    Value isNaN = compareFloats(arith::CmpFPredicate::UNO, x, x), term = x;
    if (search->nans == NaNs::End)
      term = select(compareIntegers(arith::CmpIPredicate::slt, search->position,
                                    findFirst(isNaN)),
                    x, start);
    else if (search->nans == NaNs::Skipped)
      term = select(isNaN, start, x);
    Value extreme = reduce(search->isMax ? maximumf : minimumf, term, start);
    isHit = arith::AndIOp::create(
        body, compareFloats(arith::CmpFPredicate::OEQ, x, extreme),
        compareFloats(arith::CmpFPredicate::ONE, x, start));
    if (search->nans == NaNs::Win)
      isHit = arith::OrIOp::create(body, isHit, isNaN);
  } else {
    Value extreme = reduce(search->isMax ? maxs : mins, x, start);
    isHit = arith::AndIOp::create(
        body, compareIntegers(arith::CmpIPredicate::eq, x, extreme),
        compareIntegers(arith::CmpIPredicate::ne, x, start));
  }
  Value found = findFirst(isHit);
  return Piece::build(
      raising, domain,
      {select(compareIntegers(arith::CmpIPredicate::eq, found, none), first,
              found)});
}

Value td::raiseRunningTotal(Nest &nest, const Domain &domain,
                            const Nest::Output &output) {
  Raiser &b = nest.host;
  Operation *op = output.value.getDefiningOp();
  bool adds = isa_and_present<arith::AddFOp, arith::AddIOp>(op);
  if ((!adds && !isa_and_present<arith::MulFOp, arith::MulIOp>(op)) ||
      domain.reduced.size() != 1 || !nest.asserts.empty() ||
      !llvm::is_contained(op->getOperands(), output.total) ||
      !getSumType(output.value.getType()))
    return {};
  tensor::ExtractOp read =
      nest.asRead(op->getOperand(op->getOperand(0) == output.total ? 1 : 0));
  auto pad = read ? read.getTensor().getDefiningOp<tensor::PadOp>() : nullptr;
  auto isIdentity = [&](Value value) {
    return value && (adds ? matchPattern(value, m_Zero()) ||
                                matchPattern(value, m_AnyZeroFloat())
                          : matchPattern(value, m_One()) ||
                                matchPattern(value, m_OneFloat()));
  };
  if (!pad || !isIdentity(pad.getConstantPaddingValue()) ||
      !isIdentity(b.findSplat(output.init)))
    return {};
  Exprs sizes = b.getSizes(pad.getSource());
  if (sizes != domain.getExtents(domain.kept))
    return {};

  Forms forms(nest, domain);
  int64_t window = domain.reduced.front();
  std::optional<int64_t> along;
  bool isReversed = false;
  for (auto [dim, index, loop, low, high] :
       llvm::enumerate(read.getIndices(), domain.kept,
                       b.analysis.importIndices(pad.getMixedLowPad()),
                       b.analysis.importIndices(pad.getMixedHighPad()))) {
    Linear expected{SmallVector<int64_t>(domain.extents.size(), 0), 0};
    expected.steps[loop] = sizes[dim] == 1 ? 0 : 1;
    if (low != 0 || high != 0) {
      if (along || domain.extents[window] != sizes[dim] ||
          low + high != sizes[dim] - 1 || (low != 0 && high != 0))
        return {};
      along = static_cast<int64_t>(dim);
      isReversed = low == 0;
      expected.steps[window] = 1;
    }
    if (forms.get(index) != expected)
      return {};
  }
  if (!along)
    return {};
  auto orient = [&](Value tensor) {
    return isReversed ? b.reverse(tensor, *along) : tensor;
  };
  Value source = orient(pad.getSource());
  return orient(adds ? CumsumOp::create(b, source, *along).getResult()
                     : CumprodOp::create(b, source, *along).getResult());
}
