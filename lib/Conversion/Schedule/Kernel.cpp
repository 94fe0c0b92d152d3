//===- Kernel.cpp - Code that the host hands its values to ----------------===//

#include "Conversion/Schedule/Kernel.h"

#include "Conversion/RuntimeCalls.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "TensorDialect/Runtime/Workspace.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;

static Value emitLeaf(Code &code, const Atom &leaf) {
  if (leaf.kind == AtomKind::Size)
    return memref::DimOp::create(code, leaf.value, leaf.dim);
  if (leaf.kind == AtomKind::Address)
    return memref::ExtractAlignedPointerAsIndexOp::create(code, leaf.value);
  auto metadata = memref::ExtractStridedMetadataOp::create(code, leaf.value);
  return leaf.kind == AtomKind::Offset ? Value(metadata.getOffset())
                                       : metadata.getStrides()[leaf.dim];
}

Host::Host(Operation *op, SymbolTableCollection &symbols)
    : Code(op->getLoc()), symbols(symbols),
      exprs(*this, [this](const Atom &leaf) { return emitLeaf(*this, leaf); }) {
  setInsertionPoint(op);
}

static Value skipCasts(Value memref) {
  while (auto cast = memref.getDefiningOp<memref::CastOp>()) {
    if (!isa<MemRefType>(cast.getSource().getType()))
      break;
    memref = cast.getSource();
  }
  return memref;
}

Value td::getRootBuffer(Value memref) {
  memref = skipCasts(memref);
  while (
      isa_and_present<memref::ReinterpretCastOp,
                      memref::ExtractStridedMetadataOp>(memref.getDefiningOp()))
    memref = skipCasts(memref.getDefiningOp()->getOperand(0));
  return memref;
}

SmallVector<Operation *> td::getAccesses(Value root) {
  llvm::SetVector<Operation *, SmallVector<Operation *>> accesses;
  SmallVector<Value> views = {root};
  while (!views.empty())
    for (Operation *user : views.pop_back_val().getUsers())
      if (isa<memref::CastOp, memref::ReinterpretCastOp,
              memref::ExtractStridedMetadataOp>(user))
        views.push_back(user->getResult(0));
      else if (!isa<memref::DeallocOp, memref::DimOp,
                    memref::ExtractAlignedPointerAsIndexOp>(user))
        accesses.insert(user);
  return accesses.takeVector();
}

Expr Host::import(OpFoldResult index) {
  return context.import(
      index, [&](Value memref, unsigned dim) { return getSizes(memref)[dim]; });
}

Exprs Host::getSizes(Value memref) {
  Value source = skipCasts(memref);
  Exprs sizes = context.getSizes(source);
  SmallVector<OpFoldResult> given;
  if (auto view = source.getDefiningOp<memref::ReinterpretCastOp>())
    given = view.getMixedSizes();
  if (auto allocation = source.getDefiningOp<memref::AllocOp>())
    given = allocation.getMixedSizes();
  for (auto [size, operand] : llvm::zip(sizes, given))
    size = import(operand);
  for (auto [size, declared] :
       llvm::zip(sizes, cast<ShapedType>(memref.getType()).getShape()))
    if (ShapedType::isStatic(declared))
      size = declared;
  return sizes;
}

Buffer Host::getBuffer(Value memref) {
  Buffer buffer;
  buffer.elementBytes = getElementBytes(getElementTypeOrSelf(memref));
  buffer.isComplex = isa<ComplexType>(getElementTypeOrSelf(memref));
  SymbolicLayout &layout = buffer.layout;
  layout = SymbolicLayout::rowMajor(getSizes(memref));
  memref = skipCasts(memref);
  auto type = cast<MemRefType>(memref.getType());
  if (auto view = memref.getDefiningOp<memref::ReinterpretCastOp>()) {
    layout.offset = import(view.getMixedOffsets().front());
    for (auto [stride, operand] :
         llvm::zip_equal(layout.strides, view.getMixedStrides()))
      stride = import(operand);
  } else if (!type.getLayout().isIdentity()) {
    auto known = [&](int64_t number, AtomKind kind, unsigned dim) {
      return ShapedType::isStatic(number) ? Expr(number)
                                          : context.getLeaf(kind, memref, dim);
    };
    auto [strides, offset] = type.getStridesAndOffset();
    layout.offset = known(offset, AtomKind::Offset, 0);
    for (auto [dim, stride] : llvm::enumerate(strides))
      layout.strides[dim] = known(stride, AtomKind::Stride, dim);
  }

  memref = getRootBuffer(memref);
  buffer.base = context.getLeaf(AtomKind::Address, memref);
  buffer.isAllocation = memref.getDefiningOp<memref::AllocOp>() != nullptr;
  return buffer;
}

Value Host::allocate(Expr count, unsigned bits) {
  return memref::AllocOp::create(*this, ArrayRef(exprs.emitFolded(count)),
                                 getIntegerType(bits));
}

SymbolTable &Host::getSymbolTable() {
  return symbols.getSymbolTable(
      SymbolTable::getNearestSymbolTable(getInsertionBlock()->getParentOp()));
}

Value Host::call(Export callee, ArrayRef<Value> arguments, Type result) {
  return callRuntime(*this, getSymbolTable(), callee, arguments, result);
}

IndexWidth IndexWidth::get(Expr count) {
  // The last block counts past the end.
  Expr fits = isLess(count, (int64_t{1} << 31) - (int64_t{1} << 16));
  return isRefuted(fits) ? IndexWidth{64, 1} : IndexWidth{32, fits};
}

Int Kernel::capture(Int hostValue) {
  Value value = hostValue;
  if (matchPattern(value, m_Constant()))
    return wrap(clone(*value.getDefiningOp())->getResult(0));
  Value &parameter = parameters[value];
  if (!parameter)
    parameter = addParameter(value);
  return wrap(parameter);
}

Int Kernel::getHostValue(Expr expr) {
  auto [entry, isNew] = hostValues.try_emplace(expr.getPolynomial());
  if (isNew)
    entry->second = host.get(expr);
  return entry->second;
}

Int Kernel::get(Expr expr, unsigned bits) {
  if (expr.isConstant())
    return constant(getIntegerType(bits), expr.getStatic());
  return capture(getHostValue(expr)).to(bits);
}

Int Kernel::test(Expr condition) { return get(condition).differs(0); }

Ptr Kernel::getPointer(const Buffer &buffer) {
  return toPointer(get(buffer.getAddress()));
}

Ptr Kernel::getWorkspace() {
  if (!workspace)
    workspace = host.wrap(host.call(Export::Workspace, {}, getI64Type()));
  return toPointer(capture(*workspace));
}

void Kernel::fenceForHost() {
  LLVM::FenceOp::create(*this, LLVM::AtomicOrdering::acq_rel, StringRef());
}

void Kernel::fail(Location loc, StringRef message, ArrayRef<Int> values) {
  using runtime::Fault, runtime::Workspace;
  std::string text = Fault::spell(describeLocation(loc), message,
                                  /*hasValues=*/!values.empty());
  auto [entry, isNew] = messages.try_emplace(text);
  if (isNew) {
    LLVM::GlobalOp global =
        createString(loc, host.getSymbolTable(), "fault", text);
    entry->second =
        Ptr(host, LLVM::AddressOfOp::create(host, global)).getAddress();
  }
  Ptr shared = getWorkspace();
  Int wasClaimed =
      (shared + offsetof(Workspace, isClaimed)).compareAndSwap(i32(0), i32(1));
  when(wasClaimed.equals(0), [&] {
    Ptr fault =
        toPointer((shared + offsetof(Workspace, fault)).load(getI64Type()));
    Ptr slot = fault + offsetof(Fault, values);
    for (Int value : values.take_front(Fault().values.size()))
      std::exchange(slot, slot + 8).store(value);
    // The host reads the numbers as soon as it sees the text.
    fenceForHost();
    (fault + offsetof(Fault, text)).storeVolatile(capture(entry->second));
  });
}

Int Kernel::divide(Int number, Expr divisor) {
  if (divisor.isConstant())
    return number / std::max<int64_t>(divisor.getStatic(), 1);
  if (number.getBits() == 64)
    return number / number.like(get(divisor));

  // With s = ceil(log2 d) and m = floor(2^32 (2^s - d) / d) + 1, the quotient
  // is (high32(n m) + n) >> s. The sum fits because n < 2^31.
  auto [entry, isNew] = reciprocals.try_emplace(divisor.getPolynomial());
  if (isNew) {
    Int d = getHostValue(divisor).max(1).min(int64_t{1} << 31);
    Int shift = host.i64(64) - (d - 1).countLeadingZeros();
    Int multiplier = (((host.i64(1) << shift) - d) << 32) / d + 1;
    entry->second = {multiplier.to(32), shift.to(32)};
  }
  auto [multiplier, shift] = entry->second;
  Int high =
      wrap(arith::MulUIExtendedOp::create(
               *this, Value(number), Value(number.like(capture(multiplier))))
               .getHigh());
  return (high + number) >> number.like(capture(shift));
}

Ints Kernel::delinearize(Int index, ArrayRef<Expr> extents) {
  unsigned given = index.getBits();
  auto compute = [&](unsigned bits) {
    Ints coordinates(extents.size(), index.to(bits));
    for (size_t d = extents.size(); d-- > 1;) {
      coordinates[d - 1] = divide(coordinates[d], extents[d]);
      coordinates[d] = coordinates[d] -
                       coordinates[d - 1] * index.like(get(extents[d], bits));
    }
    for (Int &coordinate : coordinates)
      coordinate = coordinate.to(given);
    return coordinates;
  };
  if (given == 32 || extents.size() <= 1)
    return compute(given);
  // A division by a constant is a multiplication, and not worth a branch.
  IndexWidth width = IndexWidth::get(productOf(extents.vec()));
  if (width.bits == 64 ||
      (!isProved(width.suffices) &&
       llvm::all_of(extents.drop_front(), std::mem_fn(&Expr::isConstant))))
    return compute(64);
  return chooseAll(
      test(width.suffices), [&] { return compute(32); },
      [&] { return compute(64); });
}

Int Kernel::linearize(ArrayRef<Int> coordinates, ArrayRef<Expr> strides,
                      int64_t scale) {
  Int sum = i64(0);
  for (auto [coordinate, stride] : llvm::zip_equal(coordinates, strides))
    if (stride != 0)
      sum = sum + coordinate.to(64) * get(stride * scale);
  return sum;
}
