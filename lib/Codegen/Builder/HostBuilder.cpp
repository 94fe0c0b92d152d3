//===- HostBuilder.cpp - The code around kernels --------------------------===//

#include "Codegen/Builder/HostBuilder.h"

#include "Codegen/Builder/RuntimeCalls.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;

static Value emitLeaf(CodeBuilder &code, const Atom &leaf) {
  if (leaf.kind == AtomKind::Size)
    return memref::DimOp::create(code, leaf.value, leaf.dim);
  if (leaf.kind == AtomKind::Address)
    return memref::ExtractAlignedPointerAsIndexOp::create(code, leaf.value);
  auto metadata = memref::ExtractStridedMetadataOp::create(code, leaf.value);
  return leaf.kind == AtomKind::Offset ? Value(metadata.getOffset())
                                       : metadata.getStrides()[leaf.dim];
}

HostBuilder::HostBuilder(Operation *op, SymbolTableCollection &symbols)
    : CodeBuilder(op->getLoc()), symbols(symbols),
      exprs(*this, [this](const Atom &leaf) { return emitLeaf(*this, leaf); }) {
  setInsertionPoint(op);
}

Expr HostBuilder::import(OpFoldResult index) {
  return context.import(
      index, [&](Value memref, unsigned dim) { return getSizes(memref)[dim]; });
}

Exprs HostBuilder::getSizes(Value memref) {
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

Buffer HostBuilder::getBuffer(Value memref) {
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

Value HostBuilder::createView(Value root, const SymbolicLayout &layout) {
  SmallVector<OpFoldResult> sizes = exprs.emitFolded(layout.sizes),
                            strides = exprs.emitFolded(layout.strides);
  OpFoldResult offset = exprs.emitFolded(layout.offset);
  auto type = MemRefType::get(
      decomposeMixedValues(sizes).first, getElementTypeOrSelf(root),
      getAttr<StridedLayoutAttr>(decomposeMixedValues(offset).first.front(),
                                 decomposeMixedValues(strides).first));
  return memref::ReinterpretCastOp::create(*this, type, root, offset, sizes,
                                           strides);
}

Value HostBuilder::allocate(Expr count, unsigned bits) {
  return memref::AllocOp::create(*this, ArrayRef(exprs.emitFolded(count)),
                                 getIntegerType(bits));
}

SymbolTable &HostBuilder::getSymbolTable() {
  return symbols.getSymbolTable(
      SymbolTable::getNearestSymbolTable(getInsertionBlock()->getParentOp()));
}

Value HostBuilder::call(Export callee, ArrayRef<Value> arguments, Type result) {
  return callRuntime(*this, getSymbolTable(), callee, arguments, result);
}
