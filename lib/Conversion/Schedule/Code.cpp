//===- Code.cpp - Writing kernels as C++ expressions ----------------------===//

#include "Conversion/Schedule/Code.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::td;
using arith::CmpIPredicate;

#define TD_DEFINE_BINARY(name, Op, ...)                                        \
  Int Int::name(Int other) const {                                             \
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
TD_DEFINE_BINARY(equals, CmpIOp, CmpIPredicate::eq)
TD_DEFINE_BINARY(differs, CmpIOp, CmpIPredicate::ne)
TD_DEFINE_BINARY(min, MinSIOp)
TD_DEFINE_BINARY(max, MaxSIOp)
#undef TD_DEFINE_BINARY

Int Int::like(int64_t constant) const {
  return code->constant(getType(), constant);
}

Int Int::like(Int scalar) const {
  return isa<VectorType>(getType()) ? code->splat(scalar, getLanes()) : scalar;
}

unsigned Int::getBits() const {
  return getElementTypeOrSelf(value).getIntOrFloatBitWidth();
}

Int Int::to(unsigned bits) const {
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

Int Int::popcount() const {
  return code->wrap(LLVM::CtPopOp::create(*code, value));
}

Int Int::countTrailingZeros() const {
  return code->wrap(
      LLVM::CountTrailingZerosOp::create(*code, getType(), value, false));
}

Int Int::countLeadingZeros() const {
  return code->wrap(
      LLVM::CountLeadingZerosOp::create(*code, getType(), value, false));
}

Int Int::select(Int ifTrue, Int ifFalse) const {
  return code->wrap(
      code->createOrFold<arith::SelectOp>(value, ifTrue.value, ifFalse.value));
}

Ptr Ptr::fromAddress(Code &code, Int address, unsigned space) {
  auto type = LLVM::LLVMPointerType::get(code.getContext(), space);
  return {code, LLVM::IntToPtrOp::create(code, type, Value(address))};
}

Int Ptr::getAddress() const {
  return code->wrap(LLVM::PtrToIntOp::create(*code, code->getI64Type(), value));
}

Ptr Ptr::operator+(Int bytes) const {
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

Int Ptr::load(Type type, unsigned alignment) const {
  return code->wrap(LLVM::LoadOp::create(
      *code, type, value, alignment != 0 ? alignment : getBytes(type)));
}

Int Ptr::loadVolatile(Type type) const {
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

Int Ptr::fetchAndAdd(Value addend) const {
  return code->wrap(LLVM::AtomicRMWOp::create(
      *code,
      isa<FloatType>(addend.getType()) ? LLVM::AtomicBinOp::fadd
                                       : LLVM::AtomicBinOp::add,
      value, addend, LLVM::AtomicOrdering::monotonic, getDeviceScope(value)));
}

Int Ptr::compareAndSwap(Int expected, Int desired) const {
  Value pair = LLVM::AtomicCmpXchgOp::create(
      *code, value, Value(expected), Value(desired),
      LLVM::AtomicOrdering::monotonic, LLVM::AtomicOrdering::monotonic,
      getDeviceScope(value));
  return code->wrap(LLVM::ExtractValueOp::create(*code, pair, 0));
}

Int Ptr::loadMasked(Type type, unsigned alignment, Value mask) const {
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

Int Code::constant(Type type, int64_t value) {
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

Int Code::fromIndex(Value index) {
  return wrap(createOrFold<arith::IndexCastOp>(getI64Type(), index));
}

Value Code::toIndex(Int number) {
  return createOrFold<arith::IndexCastOp>(getIndexType(), Value(number));
}

Ints Code::wrapAll(ValueRange values) {
  Ints wrapped;
  for (Value value : values)
    wrapped.push_back(wrap(value));
  return wrapped;
}

static SmallVector<Value> unwrap(ArrayRef<Int> values) {
  return {values.begin(), values.end()};
}

void Code::when(Int condition, function_ref<void()> then,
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

Int Code::choose(Int condition, function_ref<Int()> then,
                 function_ref<Int()> otherwise) {
  return chooseAll(
      condition, [&] { return Ints{then()}; },
      [&] { return Ints{otherwise()}; })[0];
}

Ints Code::chooseAll(Int condition, function_ref<Ints()> then,
                     function_ref<Ints()> otherwise) {
  if (std::optional<int64_t> known = getConstantIntValue(Value(condition)))
    return *known != 0 ? then() : otherwise();
  auto yield = [&](function_ref<Ints()> branch) {
    return [this, branch](OpBuilder &, Location) {
      scf::YieldOp::create(*this, unwrap(branch()));
    };
  };
  return wrapAll(
      scf::IfOp::create(*this, Value(condition), yield(then), yield(otherwise))
          .getResults());
}

void Code::loop(Int begin, Int end, int64_t step,
                function_ref<void(Int)> body) {
  loop(begin, end, step, {}, [&](Int index, const Ints &) {
    body(index);
    return Ints();
  });
}

Ints Code::loop(Int begin, Int end, Int step, ArrayRef<Int> initial,
                function_ref<Ints(Int, Ints)> body) {
  return wrapAll(
      scf::ForOp::create(
          *this, Value(begin), Value(end), Value(step), unwrap(initial),
          [&](OpBuilder &, Location, Value index, ValueRange carried) {
            scf::YieldOp::create(*this,
                                 unwrap(body(wrap(index), wrapAll(carried))));
          })
          .getResults());
}

Ints Code::loopWhile(ArrayRef<Int> initial, function_ref<Int(Ints)> condition,
                     function_ref<Ints(Ints)> body) {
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

Int Code::pack(ArrayRef<Int> lanes) {
  auto type = VectorType::get(std::ssize(lanes), lanes.front().getType());
  return wrap(vector::FromElementsOp::create(*this, type, unwrap(lanes)));
}

Int Code::splat(Value scalar, int64_t lanes) {
  return wrap(createOrFold<vector::BroadcastOp>(
      VectorType::get(lanes, scalar.getType()), scalar));
}

Int Code::iota(int64_t lanes) {
  return wrap(arith::ConstantOp::create(
      *this, getI64VectorAttr(llvm::to_vector(llvm::seq(lanes)))));
}

Int Code::isAny(Int condition) {
  if (!isa<VectorType>(condition.getType()))
    return condition;
  return wrap(vector::ReductionOp::create(*this, vector::CombiningKind::OR,
                                          Value(condition)));
}

Int Code::lane(Int vector, int64_t index) {
  return wrap(createOrFold<vector::ExtractOp>(Value(vector), index));
}

Int Code::shuffle(Int a, Int b, ArrayRef<int64_t> picks) {
  return wrap(vector::ShuffleOp::create(*this, Value(a), Value(b), picks));
}

Int Code::pick(ArrayRef<Lane> lanes) {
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
  Ints vectors;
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

Int Code::slice(Int vector, int64_t first, int64_t count) {
  if (first == 0 && count == vector.getLanes())
    return vector;
  SmallVector<int64_t> picks;
  for (int64_t lane : llvm::seq(first, first + count))
    picks.push_back(std::min(lane, vector.getLanes() - 1));
  return shuffle(vector, vector, picks);
}

Int Code::concatenate(ArrayRef<Int> vectors) {
  SmallVector<Lane> lanes;
  for (Int vector : vectors)
    for (int64_t index : llvm::seq(vector.getLanes()))
      lanes.push_back({vector, index});
  return pick(lanes);
}

Int Code::reverse(Int vector) {
  return shuffle(vector, vector,
                 llvm::to_vector(llvm::reverse(llvm::seq(vector.getLanes()))));
}

Int Code::bitcast(Int value, Type type) {
  return wrap(createOrFold<LLVM::BitcastOp>(type, Value(value)));
}

Ints Code::transpose(Ints rows) {
  int64_t side = std::ssize(rows), half = side / 2;
  int64_t lanes = rows.front().getLanes();
  auto interleave = [&](Int a, Int b, int64_t first) {
    SmallVector<int64_t> picks;
    for (int64_t lane : llvm::seq(lanes))
      picks.push_back(lane % 2 * lanes + lane / side * side + first +
                      lane % side / 2);
    return shuffle(a, b, picks);
  };
  // Each perfect shuffle moves one bit from the row's number to the lane's.
  for (int64_t round = 1; round < side; round *= 2) {
    Ints next;
    for (int64_t row : llvm::seq(half)) {
      next.push_back(interleave(rows[row], rows[row + half], 0));
      next.push_back(interleave(rows[row], rows[row + half], half));
    }
    rows = std::move(next);
  }
  return rows;
}
