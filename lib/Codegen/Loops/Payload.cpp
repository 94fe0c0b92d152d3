//===- Payload.cpp - The scalar code of a loop op -------------------------===//

#include "Codegen/Loops/Payload.h"

#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;

Type td::withElement(Type shape, Type element) {
  auto vector = dyn_cast<VectorType>(shape);
  return vector ? vector.clone(element) : element;
}

/// Reads the bits of `value` as the other type of the same width.
static Value reinterpret(CodeBuilder &code, Value value, Type element) {
  Type from = getElementTypeOrSelf(value);
  Type type = withElement(value.getType(), element);
  if (from == element)
    return value;
  if (from.isIndex() || element.isIndex())
    return code.createOrFold<arith::IndexCastOp>(type, value);
  if (isa<FloatType>(from) || isa<FloatType>(element))
    return code.createOrFold<arith::BitcastOp>(type, value);
  return UnrealizedConversionCastOp::create(code, type, value).getResult(0);
}

Val td::toRaw(CodeBuilder &code, Value value) {
  Type element = getElementTypeOrSelf(value);
  unsigned bits = 8 * getElementBytes(element);
  if (isa<ComplexType>(element)) {
    Val real = toRaw(code, complex::ReOp::create(code, value)).to(bits);
    Val imaginary = toRaw(code, complex::ImOp::create(code, value)).to(bits);
    return real | (imaginary << bits / 2);
  }
  unsigned width = element.isInteger(1) ? 1 : bits;
  return code.wrap(reinterpret(code, value, code.getIntegerType(width)))
      .to(bits);
}

Value td::fromRaw(CodeBuilder &code, Val raw, Type elementType) {
  if (auto complex = dyn_cast<ComplexType>(elementType)) {
    Type part = complex.getElementType();
    unsigned bits = part.getIntOrFloatBitWidth();
    Value real = fromRaw(code, raw.to(bits), part);
    Value imaginary = fromRaw(code, (raw >> bits).to(bits), part);
    return complex::CreateOp::create(code, complex, real, imaginary);
  }
  // Any byte but 0 is true.
  return reinterpret(code, elementType.isInteger(1) ? raw.differs(0) : raw,
                     elementType);
}

SmallVector<Operation *> td::findEffects(LoopOp op) {
  SmallVector<Operation *> effects;
  for (Operation &nested : op.getBlock().without_terminator())
    if (!wouldOpBeTriviallyDead(&nested))
      effects.push_back(&nested);
  return effects;
}

Payload::Payload(LoopOp op, ValueRange wanted, bool withEffects)
    : Payload(op, wanted,
              withEffects ? findEffects(op) : SmallVector<Operation *>(), {}) {}

Payload::Payload(LoopOp op, ValueRange wanted, ArrayRef<Operation *> effects,
                 const DenseSet<Value> &given)
    : results(wanted) {
  Block *block = &op.getBlock();
  llvm::SetVector<Value> used(wanted.begin(), wanted.end());
  DenseSet<Operation *> kept(effects.begin(), effects.end());
  for (Operation &candidate : llvm::reverse(block->without_terminator())) {
    auto isUsed = [&](Value result) {
      return used.contains(result) && !given.contains(result);
    };
    if (!isa<linalg::IndexOp, tdk::IndexOp>(candidate) &&
        (llvm::any_of(candidate.getResults(), isUsed) ||
         kept.contains(&candidate))) {
      ops.push_back(&candidate);
      candidate.walk(
          [&](Operation *nested) { used.insert_range(nested->getOperands()); });
    }
  }
  std::ranges::reverse(ops);

  for (Value value : used) {
    if (!block->getParent()->isAncestor(value.getParentRegion()))
      captures.push_back(value);
    else if (getLoopOf(value) || given.contains(value) ||
             (isa<BlockArgument>(value) && value.getParentBlock() == block))
      inputs.push_back(value);
  }
}

Payload Payload::whole(LoopOp op) {
  return {op, op.getYielded(),
          /*withEffects=*/true};
}

void Payload::append(const Payload &other, ArrayRef<size_t> places) {
  for (auto [input, place] : llvm::zip_equal(other.inputs, places)) {
    if (place == inputs.size())
      inputs.push_back(input);
    else
      twins[input] = place;
  }
  ops.append(other.ops);
  results.append(other.results);
  captures.append(other.captures);
}

std::pair<Payload, Payload> Payload::split() const {
  if (isVectorizable())
    return {{}, *this};
  Payload scalar, wide;
  DenseSet<Value> narrowUses, wideUses(results.begin(), results.end());
  for (Operation *op : llvm::reverse(ops)) {
    auto isIn = [&](const DenseSet<Value> &uses) {
      return llvm::any_of(op->getResults(),
                          [&](Value x) { return uses.contains(x); });
    };
    bool isScalar = !isLanewise(op) || isIn(narrowUses);
    if (isScalar) {
      scalar.ops.push_back(op);
      op->walk(
          [&](Operation *x) { narrowUses.insert_range(x->getOperands()); });
    }
    if (!isScalar || (isa<arith::ConstantOp>(op) && isIn(wideUses))) {
      wide.ops.push_back(op);
      wideUses.insert_range(op->getOperands());
      continue;
    }
    for (Value result : op->getResults())
      if (wideUses.contains(result))
        scalar.results.push_back(result);
  }
  for (auto [part, uses] :
       {std::tie(scalar, narrowUses), std::tie(wide, wideUses)}) {
    auto isUsed = [&](Value value) { return uses.contains(value); };
    std::ranges::reverse(part.ops);
    llvm::copy_if(inputs, std::back_inserter(part.inputs), isUsed);
    llvm::copy_if(captures, std::back_inserter(part.captures), isUsed);
  }
  wide.inputs.append(scalar.results);
  wide.results = results;
  return {scalar, wide};
}

bool Payload::hasVectorPart() const {
  Payload wide = split().second;
  return !storesOrAdds() &&
         llvm::all_of(
             llvm::concat<Value>(wide.inputs, wide.results),
             [](Value x) { return x.getType().isIntOrIndexOrFloat(); });
}

int64_t Payload::getWeight() const {
  int64_t weight = 0;
  for (Operation *op : ops) {
    bool isFunction =
        isa<math::MathDialect>(op->getDialect()) && !isa<math::AbsFOp>(op);
    weight += isa<arith::ConstantOp>(op)             ? 0
              : isFunction || isa<arith::DivFOp>(op) ? 8
                                                     : 1;
  }
  return weight;
}

bool td::isDivision(Operation *op) {
  return isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
             arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp,
             index::DivSOp, index::DivUOp, index::RemSOp, index::RemUOp,
             index::CeilDivSOp, index::CeilDivUOp, index::FloorDivSOp>(op);
}

/// A lane that holds no element may hold any divisor.
static bool mayTrap(Operation *op) {
  APInt divisor;
  if (!isDivision(op))
    return !isPure(op);
  return !matchPattern(op->getOperand(1), m_ConstantInt(&divisor)) ||
         divisor.isZero() || divisor.isAllOnes();
}

bool td::isLanewise(Operation *op) {
  auto isNumber = [](Type type) { return type.isIntOrIndexOrFloat(); };
  return (op->hasTrait<OpTrait::Vectorizable>() ||
          isa<arith::ConstantOp, LLVM::FreezeOp, UnrealizedConversionCastOp>(
              op)) &&
         !mayTrap(op) && llvm::all_of(op->getOperandTypes(), isNumber) &&
         llvm::all_of(op->getResultTypes(), isNumber);
}

bool Payload::isVectorizable() const { return llvm::all_of(ops, isLanewise); }

bool Payload::storesOrAdds() const {
  return contains<memref::StoreOp>() || contains<memref::AtomicRMWOp>();
}

SmallVector<Value> Payload::getLoadedBuffers() const {
  SmallVector<Value> buffers;
  for (Operation *op : ops)
    op->walk([&](memref::LoadOp load) { buffers.push_back(load.getMemref()); });
  return buffers;
}

/// Returns what `op` loads.
static Value emitAccess(KernelBuilder &kernel, Operation *op) {
  Buffer buffer = kernel.host.getBuffer(getAccessedBuffer(op));
  Vals indices;
  for (Value index : op->getOperands().take_back(buffer.layout.rank()))
    indices.push_back(kernel.fromIndex(index));
  Ptr element = kernel.getElement(buffer, indices);
  if (isa<memref::LoadOp>(op))
    return fromRaw(kernel,
                   element.load(kernel.getIntegerType(8 * buffer.elementBytes),
                                kernel.getLoadAlignment(buffer)),
                   op->getResult(0).getType());
  if (isa<memref::StoreOp>(op))
    element.store(toRaw(kernel, op->getOperand(0)), buffer.getAlignment());
  else
    kernel.accumulate(cast<memref::AtomicRMWOp>(op).getKind(), element,
                      op->getOperand(0), /*mask=*/{});
  return {};
}

void td::cloneIntoKernel(KernelBuilder &kernel, Operation *original,
                         IRMapping &mapping) {
  Operation *root = kernel.clone(*original, mapping);
  OpBuilder::InsertionGuard guard(kernel);
  root->walk([&](Operation *op) {
    kernel.setInsertionPoint(op);
    if (auto check = dyn_cast<tdk::CheckOp>(op)) {
      kernel.when(kernel.wrap(check.getCondition()).equals(0),
                  [&] { kernel.fail(check, check.getValues()); });
    } else if (!getAccessedBuffer(op)) {
      return;
    } else if (Value loaded = emitAccess(kernel, op)) {
      op->getResult(0).replaceAllUsesWith(loaded);
      if (op == root)
        mapping.map(original->getResult(0), loaded);
    }
    op->erase();
  });
}

Vals Payload::emitOps(KernelBuilder &kernel, ArrayRef<Val> rawInputs,
                      int64_t lanes, bool keepConditions) const {
  auto widen = [&](Value scalar) -> Value {
    return lanes == 0 ? scalar : kernel.splat(scalar, lanes);
  };
  llvm::MapVector<Value, Val> raw;
  for (auto [input, value] : llvm::zip_equal(inputs, rawInputs))
    raw[input] = value;
  for (auto [input, place] : twins)
    raw[input] = rawInputs[place];
  for (Value value : captures)
    if (!isa<MemRefType>(value.getType()))
      raw[value] =
          kernel.wrap(widen(kernel.capture(toRaw(kernel.host, value))));

  IRMapping mapping;
  for (auto [value, bits] : raw) {
    bool isComputedOn =
        keepConditions || llvm::any_of(ops, [&](Operation *op) {
          return llvm::any_of(value.getUsers(), [&](Operation *user) {
            return op->isAncestor(user);
          });
        });
    if (isComputedOn)
      mapping.map(value, fromRaw(kernel, bits, value.getType()));
  }
  for (Operation *op : ops) {
    cloneIntoKernel(kernel, op, mapping);
    if (isa<arith::ConstantOp>(op))
      mapping.map(op->getResult(0), widen(mapping.lookup(op->getResult(0))));
    else if (lanes != 0)
      for (Value result : op->getResults())
        mapping.lookup(result).setType(
            VectorType::get(lanes, result.getType()));
  }

  Vals values;
  for (Value result : results) {
    if (keepConditions && result.getType().isInteger(1))
      values.push_back(kernel.wrap(mapping.lookup(result)));
    else
      values.push_back(raw.contains(result)
                           ? raw[result]
                           : toRaw(kernel, mapping.lookup(result)));
  }
  return values;
}

Vals Payload::emit(KernelBuilder &kernel, ArrayRef<Val> rawInputs,
                   int64_t lanes, bool keepConditions) const {
  if (lanes == 0 || isVectorizable())
    return emitOps(kernel, rawInputs, lanes, keepConditions);
  return kernel.KernelBuilder::mapLanes(rawInputs, lanes, [&](Vals scalars) {
    return emitOps(kernel, scalars, 0, keepConditions);
  });
}
