//===- KernelBuilder.cpp - What GPU and CPU kernels share -----------------===//

#include "Codegen/Builder/KernelBuilder.h"

#include "Codegen/Builder/RuntimeCalls.h"
#include "TensorDialect/ABI/Workspace.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;

IndexWidth IndexWidth::get(Expr count) {
  // The last block counts past the end.
  Expr fits = isLess(count, (int64_t{1} << 31) - (int64_t{1} << 16));
  return isRefuted(fits) ? IndexWidth{64, 1} : IndexWidth{32, fits};
}

Val KernelBuilder::capture(Val hostValue) {
  Value value = hostValue;
  if (matchPattern(value, m_Constant()))
    return wrap(clone(*value.getDefiningOp())->getResult(0));
  if (Value known = parameters.lookup(value))
    return wrap(known);
  // Adding one may capture others, which moves the entries of the map.
  Value added = addParameter(value);
  parameters[value] = added;
  return wrap(added);
}

Val KernelBuilder::getHostValue(Expr expr) {
  auto [entry, isNew] = hostValues.try_emplace(expr.getPolynomial());
  if (isNew)
    entry->second = host.get(expr);
  return entry->second;
}

Val KernelBuilder::get(Expr expr, unsigned bits) {
  if (expr.isConstant())
    return constant(getIntegerType(bits), expr.getStatic());
  return capture(getHostValue(expr)).to(bits);
}

Val KernelBuilder::test(Expr condition) { return get(condition).differs(0); }

Ptr KernelBuilder::getPointer(const Buffer &buffer) {
  return toPointer(get(buffer.getAddress()));
}

Value KernelBuilder::emitEmptyAssembly(ValueRange operands,
                                       StringRef constraints, Type result) {
  return LLVM::InlineAsmOp::create(*this, result, operands, "", constraints,
                                   /*has_side_effects=*/true,
                                   /*is_align_stack=*/false,
                                   LLVM::TailCallKind::None,
                                   LLVM::AsmDialectAttr(), ArrayAttr())
      .getRes();
}

void KernelBuilder::keepApart(function_ref<void()> accesses) {
  emitEmptyAssembly({}, "~{memory}");
  accesses();
  emitEmptyAssembly({}, "~{memory}");
}

Ptr KernelBuilder::getWorkspace() {
  if (!workspace)
    workspace = host.wrap(host.call(Export::Workspace, {}, getI64Type()));
  return toPointer(capture(*workspace));
}

void KernelBuilder::fenceForHost() {
  LLVM::FenceOp::create(*this, LLVM::AtomicOrdering::acq_rel, StringRef());
}

void KernelBuilder::fail(tdk::CheckOp check, ValueRange indices) {
  Location loc = check.getLoc();
  Vals values = llvm::map_to_vector(
      indices, [&](Value index) { return fromIndex(index); });
  using runtime::Fault, runtime::Workspace;
  std::string text =
      Fault::spell(describeLocation(loc), static_cast<int32_t>(check.getCode()),
                   check.getMessage(),
                   /*hasValues=*/!values.empty());
  auto [entry, isNew] = messages.try_emplace(text);
  if (isNew) {
    LLVM::GlobalOp global =
        createString(loc, host.getSymbolTable(), "fault", text);
    entry->second =
        Ptr(host, LLVM::AddressOfOp::create(host, global)).getAddress();
  }
  Ptr shared = getWorkspace();
  Val wasClaimed =
      (shared + offsetof(Workspace, isClaimed)).compareAndSwap(i32(0), i32(1));
  when(wasClaimed.equals(0), [&] {
    Ptr fault =
        toPointer((shared + offsetof(Workspace, fault)).load(getI64Type()));
    Ptr slot = fault + offsetof(Fault, values);
    for (Val value : ArrayRef(values).take_front(Fault().values.size()))
      std::exchange(slot, slot + 8).store(value);
    // The host reads the numbers as soon as it sees the text.
    fenceForHost();
    (fault + offsetof(Fault, text)).storeVolatile(capture(entry->second));
  });
}

Val KernelBuilder::divide(Val number, Expr divisor) {
  if (divisor.isConstant())
    return number / std::max<int64_t>(divisor.getStatic(), 1);
  if (number.getBits() == 64)
    return number / number.like(get(divisor));

  // With s = ceil(log2 d) and m = floor(2^32 (2^s - d) / d) + 1, the quotient
  // is (high32(n m) + n) >> s. The sum fits because n < 2^31.
  auto [entry, isNew] = reciprocals.try_emplace(divisor.getPolynomial());
  if (isNew) {
    Val d = getHostValue(divisor).max(1).min(int64_t{1} << 31);
    Val shift = host.i64(64) - (d - 1).countLeadingZeros();
    Val multiplier = (((host.i64(1) << shift) - d) << 32) / d + 1;
    entry->second = {multiplier.to(32), shift.to(32)};
  }
  auto [multiplier, shift] = entry->second;
  Val high =
      wrap(arith::MulUIExtendedOp::create(
               *this, Value(number), Value(number.like(capture(multiplier))))
               .getHigh());
  return (high + number) >> number.like(capture(shift));
}

Vals KernelBuilder::delinearize(Val index, ArrayRef<Expr> extents) {
  unsigned given = index.getBits();
  auto compute = [&](unsigned bits) {
    Vals coordinates(extents.size(), index.to(bits));
    for (size_t d = extents.size(); d-- > 1;) {
      coordinates[d - 1] = divide(coordinates[d], extents[d]);
      coordinates[d] = coordinates[d] -
                       coordinates[d - 1] * index.like(get(extents[d], bits));
    }
    for (Val &coordinate : coordinates)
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

Val KernelBuilder::linearize(ArrayRef<Val> coordinates, ArrayRef<Expr> strides,
                             int64_t scale) {
  Val sum = i64(0);
  for (auto [coordinate, stride] : llvm::zip_equal(coordinates, strides))
    if (stride != 0)
      sum = sum + coordinate.to(64) * get(stride * scale);
  return sum;
}

Vals KernelBuilder::mapLanes(ArrayRef<Val> vectors, int64_t lanes,
                             function_ref<Vals(Vals)> body) {
  SmallVector<Vals> byResult;
  for (int64_t index : llvm::seq(lanes)) {
    Vals results = body(llvm::map_to_vector(
        vectors, [&](Val all) { return lane(all, index); }));
    byResult.resize(results.size());
    for (auto [list, value] : llvm::zip_equal(byResult, results))
      list.push_back(value);
  }
  return llvm::map_to_vector(byResult,
                             [&](const Vals &list) { return pack(list); });
}
