//===- CodeBuilder.cpp - Kernels as C++ expressions -----------------------===//

#include "Codegen/Builder/CodeBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::td;
using arith::CmpIPredicate;

#define TD_DEFINE_BINARY(name, Op, ...)                                        \
  Val Val::name(Val other) const {                                             \
    return code->wrap(code->createOrFold<arith::Op>(                           \
        __VA_ARGS__ __VA_OPT__(, ) value, other.value));                       \
  }
TD_DEFINE_BINARY(operator+, AddIOp)
TD_DEFINE_BINARY(operator-, SubIOp)
TD_DEFINE_BINARY(operator*, MulIOp)
TD_DEFINE_BINARY(operator/, DivUIOp)
TD_DEFINE_BINARY(operator%, RemUIOp)
TD_DEFINE_BINARY(operator&, AndIOp)
TD_DEFINE_BINARY(operator|, OrIOp)
TD_DEFINE_BINARY(operator^, XOrIOp)
TD_DEFINE_BINARY(operator<<, ShLIOp)
TD_DEFINE_BINARY(operator>>, ShRUIOp)
TD_DEFINE_BINARY(operator<, CmpIOp, CmpIPredicate::slt)
TD_DEFINE_BINARY(operator>, CmpIOp, CmpIPredicate::sgt)
TD_DEFINE_BINARY(isBelow, CmpIOp, CmpIPredicate::ult)
TD_DEFINE_BINARY(equals, CmpIOp, CmpIPredicate::eq)
TD_DEFINE_BINARY(differs, CmpIOp, CmpIPredicate::ne)
TD_DEFINE_BINARY(min, MinSIOp)
TD_DEFINE_BINARY(max, MaxSIOp)
#undef TD_DEFINE_BINARY

Val Val::like(int64_t constant) const {
  return code->constant(getType(), constant);
}

Val Val::like(Val scalar) const {
  return isa<VectorType>(getType()) ? code->splat(scalar, getLanes()) : scalar;
}

unsigned Val::getBits() const {
  return getElementTypeOrSelf(value).getIntOrFloatBitWidth();
}

Val Val::to(unsigned bits) const {
  unsigned current = getBits();
  if (current == bits)
    return *this;
  Type type = code->getIntegerType(bits);
  if (auto vector = dyn_cast<VectorType>(getType()))
    type = vector.clone(type);
  return code->wrap(current < bits
                        ? code->createOrFold<arith::ExtUIOp>(type, value)
                        : code->createOrFold<arith::TruncIOp>(type, value));
}

Val Val::popcount() const {
  return code->wrap(LLVM::CtPopOp::create(*code, value));
}

Val Val::countTrailingZeros() const {
  return code->wrap(
      LLVM::CountTrailingZerosOp::create(*code, getType(), value, false));
}

Val Val::countLeadingZeros() const {
  return code->wrap(
      LLVM::CountLeadingZerosOp::create(*code, getType(), value, false));
}

Val Val::select(Val ifTrue, Val ifFalse) const {
  return code->wrap(
      code->createOrFold<arith::SelectOp>(value, ifTrue.value, ifFalse.value));
}

Ptr Ptr::fromAddress(CodeBuilder &code, Val address, unsigned space) {
  auto type = LLVM::LLVMPointerType::get(code.getContext(), space);
  return {code, LLVM::IntToPtrOp::create(code, type, Value(address))};
}

Val Ptr::getAddress() const {
  return code->wrap(LLVM::PtrToIntOp::create(*code, code->getI64Type(), value));
}

Ptr Ptr::operator+(Val bytes) const {
  return {*code,
          code->createOrFold<LLVM::GEPOp>(value.getType(), code->getI8Type(),
                                          value, ValueRange{Value(bytes)})};
}

Ptr Ptr::operator+(int64_t bytes) const { return *this + code->i64(bytes); }

static unsigned getBytes(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return (vector ? vector.getNumElements() : 1) *
         getElementTypeOrSelf(type).getIntOrFloatBitWidth() / 8;
}

Val Ptr::load(Type type, unsigned alignment) const {
  return code->wrap(LLVM::LoadOp::create(
      *code, type, value, alignment != 0 ? alignment : getBytes(type)));
}

Val Ptr::loadVolatile(Type type) const {
  return code->wrap(LLVM::LoadOp::create(*code, type, value, getBytes(type),
                                         /*isVolatile=*/true));
}

void Ptr::storeVolatile(Value stored) const {
  LLVM::StoreOp::create(*code, stored, value, getBytes(stored.getType()),
                        /*isVolatile=*/true);
}

/// Only a GPU knows this scope, and only it has address spaces.
static StringRef getDeviceScope(Value pointer) {
  return cast<LLVM::LLVMPointerType>(pointer.getType()).getAddressSpace() == 0
             ? ""
             : "device";
}

Val Ptr::fetchAndAdd(Value addend) const {
  return code->wrap(LLVM::AtomicRMWOp::create(
      *code,
      isa<FloatType>(addend.getType()) ? LLVM::AtomicBinOp::fadd
                                       : LLVM::AtomicBinOp::add,
      value, addend, LLVM::AtomicOrdering::monotonic, getDeviceScope(value)));
}

Val Ptr::compareAndSwap(Val expected, Val desired) const {
  Value pair = LLVM::AtomicCmpXchgOp::create(
      *code, value, Value(expected), Value(desired),
      LLVM::AtomicOrdering::monotonic, LLVM::AtomicOrdering::monotonic,
      getDeviceScope(value));
  return code->wrap(LLVM::ExtractValueOp::create(*code, pair, 0));
}

Val Ptr::loadMasked(Type type, unsigned alignment, Value mask) const {
  if (!mask)
    return load(type, alignment);
  return code->wrap(LLVM::MaskedLoadOp::create(
      *code, type, value, mask, Value(code->constant(type, 0)), alignment));
}

void Ptr::store(Value stored, unsigned alignment, bool bypassCache) const {
  LLVM::StoreOp::create(*code, stored, value,
                        alignment != 0 ? alignment : getBytes(stored.getType()),
                        /*isVolatile=*/false, bypassCache);
}

void Ptr::prefetch() const {
  LLVM::Prefetch::create(*code, value, /*rw=*/0, /*hint=*/2, /*cache=*/1);
}

Val CodeBuilder::constant(Type type, int64_t value) {
  Type element = getElementTypeOrSelf(type);
  APInt bits =
      APInt(64, value, /*isSigned=*/true)
          .sextOrTrunc(element.isIndex() ? 64
                                         : element.getIntOrFloatBitWidth());
  TypedAttr attribute = getIntegerAttr(element, bits);
  if (auto vector = dyn_cast<VectorType>(type))
    attribute = DenseElementsAttr::get(vector, bits);
  return wrap(arith::ConstantOp::create(*this, attribute));
}

Val CodeBuilder::fromIndex(Value index) {
  return wrap(createOrFold<arith::IndexCastOp>(getI64Type(), index));
}

Value CodeBuilder::toIndex(Val number) {
  return createOrFold<arith::IndexCastOp>(getIndexType(), Value(number));
}

Vals CodeBuilder::wrapAll(ValueRange values) {
  Vals wrapped;
  for (Value value : values)
    wrapped.push_back(wrap(value));
  return wrapped;
}

static SmallVector<Value> unwrap(ArrayRef<Val> values) {
  return {values.begin(), values.end()};
}

void CodeBuilder::when(Val condition, function_ref<void()> then,
                       function_ref<void()> otherwise) {
  if (std::optional<int64_t> known = getConstantIntValue(Value(condition))) {
    if (function_ref<void()> taken = *known != 0 ? then : otherwise)
      taken();
    return;
  }
  auto branch =
      scf::IfOp::create(*this, Value(condition), static_cast<bool>(otherwise));
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  then();
  if (otherwise) {
    setInsertionPointToStart(branch.elseBlock());
    otherwise();
  }
}

Val CodeBuilder::choose(Val condition, function_ref<Val()> then,
                        function_ref<Val()> otherwise) {
  return chooseAll(
      condition, [&] { return Vals{then()}; },
      [&] { return Vals{otherwise()}; })[0];
}

Vals CodeBuilder::chooseAll(Val condition, function_ref<Vals()> then,
                            function_ref<Vals()> otherwise) {
  if (std::optional<int64_t> known = getConstantIntValue(Value(condition)))
    return *known != 0 ? then() : otherwise();
  auto yield = [&](function_ref<Vals()> branch) {
    return [this, branch](OpBuilder &, Location) {
      scf::YieldOp::create(*this, unwrap(branch()));
    };
  };
  return wrapAll(
      scf::IfOp::create(*this, Value(condition), yield(then), yield(otherwise))
          .getResults());
}

void CodeBuilder::loop(Val begin, Val end, int64_t step,
                       function_ref<void(Val)> body) {
  loop(begin, end, step, {}, [&](Val index, const Vals &) {
    body(index);
    return Vals();
  });
}

Vals CodeBuilder::loop(Val begin, Val end, Val step, ArrayRef<Val> initial,
                       function_ref<Vals(Val, Vals)> body) {
  // The body is built in place, so that it can find the function around it.
  auto repeat = scf::ForOp::create(
      *this, Value(begin), Value(end), Value(step), unwrap(initial),
      [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToStart(repeat.getBody());
  scf::YieldOp::create(*this,
                       unwrap(body(wrap(repeat.getInductionVar()),
                                   wrapAll(repeat.getRegionIterArgs()))));
  return wrapAll(repeat.getResults());
}

Vals CodeBuilder::loopWhile(ArrayRef<Val> initial,
                            function_ref<Val(Vals)> condition,
                            function_ref<Vals(Vals)> body) {
  SmallVector<Value> values = unwrap(initial);
  return wrapAll(scf::WhileOp::create(
                     *this, ValueRange(values).getTypes(), values,
                     [&](OpBuilder &, Location, ValueRange carried) {
                       scf::ConditionOp::create(
                           *this, Value(condition(wrapAll(carried))), carried);
                     },
                     [&](OpBuilder &, Location, ValueRange carried) {
                       scf::YieldOp::create(*this,
                                            unwrap(body(wrapAll(carried))));
                     })
                     .getResults());
}

Val CodeBuilder::pack(ArrayRef<Val> lanes) {
  auto type = VectorType::get(std::ssize(lanes), lanes.front().getType());
  return wrap(vector::FromElementsOp::create(*this, type, unwrap(lanes)));
}

Val CodeBuilder::splat(Value scalar, int64_t lanes) {
  return wrap(createOrFold<vector::BroadcastOp>(
      VectorType::get(lanes, scalar.getType()), scalar));
}

Val CodeBuilder::iota(int64_t lanes) {
  return wrap(arith::ConstantOp::create(
      *this, getI64VectorAttr(llvm::to_vector(llvm::seq(lanes)))));
}

Val CodeBuilder::isAny(Val condition) {
  if (!isa<VectorType>(condition.getType()))
    return condition;
  return wrap(vector::ReductionOp::create(*this, vector::CombiningKind::OR,
                                          Value(condition)));
}

Val CodeBuilder::lane(Val vector, int64_t index) {
  return wrap(createOrFold<vector::ExtractOp>(Value(vector), index));
}

Val CodeBuilder::shuffle(Val a, Val b, ArrayRef<int64_t> picks) {
  return wrap(vector::ShuffleOp::create(*this, Value(a), Value(b), picks));
}

Val CodeBuilder::pick(ArrayRef<Lane> lanes) {
  llvm::MapVector<Value, int64_t> numbers;
  int64_t length = 0;
  for (const Lane &lane : lanes) {
    numbers.try_emplace(lane.vector, numbers.size());
    length = std::max(length, lane.vector.getLanes());
  }
  SmallVector<int64_t> picks;
  for (const Lane &lane : lanes)
    picks.push_back(numbers[lane.vector] * length + lane.index);

  // Both operands of LLVM's shuffle have one type.
  Vals vectors;
  for (Value vector : llvm::make_first_range(numbers))
    vectors.push_back(slice(wrap(vector), 0, length));
  vectors.resize(llvm::PowerOf2Ceil(vectors.size()), vectors.front());
  for (length *= 2; vectors.size() > 2; length *= 2) {
    for (size_t i : llvm::seq(vectors.size() / 2))
      vectors[i] = shuffle(vectors[2 * i], vectors[2 * i + 1],
                           llvm::to_vector(llvm::seq(length)));
    vectors.truncate(vectors.size() / 2);
  }
  return shuffle(vectors.front(), vectors.back(), picks);
}

Val CodeBuilder::slice(Val vector, int64_t first, int64_t count) {
  if (first == 0 && count == vector.getLanes())
    return vector;
  SmallVector<int64_t> picks;
  for (int64_t lane : llvm::seq(first, first + count))
    picks.push_back(std::min(lane, vector.getLanes() - 1));
  return shuffle(vector, vector, picks);
}

Val CodeBuilder::concatenate(ArrayRef<Val> vectors) {
  SmallVector<Lane> lanes;
  for (Val vector : vectors)
    for (int64_t index : llvm::seq(vector.getLanes()))
      lanes.push_back({vector, index});
  return pick(lanes);
}

Val CodeBuilder::reverse(Val vector) {
  return shuffle(vector, vector,
                 llvm::to_vector(llvm::reverse(llvm::seq(vector.getLanes()))));
}

Val CodeBuilder::bitcast(Val value, Type type) {
  return wrap(createOrFold<LLVM::BitcastOp>(type, Value(value)));
}

Vals CodeBuilder::transpose(Vals rows) {
  int64_t side = std::ssize(rows), half = side / 2;
  int64_t lanes = rows.front().getLanes();
  auto interleave = [&](Val a, Val b, int64_t first) {
    SmallVector<int64_t> picks;
    for (int64_t lane : llvm::seq(lanes))
      picks.push_back(lane % 2 * lanes + lane / side * side + first +
                      lane % side / 2);
    return shuffle(a, b, picks);
  };
  // Each perfect shuffle moves one bit from the row's number to the lane's.
  for (int64_t round = 1; round < side; round *= 2) {
    Vals next;
    for (int64_t row : llvm::seq(half)) {
      next.push_back(interleave(rows[row], rows[row + half], 0));
      next.push_back(interleave(rows[row], rows[row + half], half));
    }
    rows = std::move(next);
  }
  return rows;
}
