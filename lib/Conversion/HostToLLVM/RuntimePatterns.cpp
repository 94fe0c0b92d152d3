//===- RuntimePatterns.cpp - Ops that become calls to the runtime ---------===//

#include "Conversion/HostToLLVM/HostToLLVM.h"

#include "Codegen/Builder/CodeBuilder.h"
#include "TensorDialect/ABI/Workspace.h"
#include "TensorDialect/Kernel/Attributes.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Utils/MemRefUtils.h"

using namespace mlir;
using namespace mlir::td;

Value HostSymbols::getString(ImplicitLocOpBuilder &b, StringRef text) {
  LLVM::GlobalOp &global = strings[text];
  if (!global)
    global = createString(b.getLoc(), table,
                          "text" + std::to_string(strings.size()), text);
  return LLVM::AddressOfOp::create(b, global);
}

/// The bytes of a dense buffer, or all ones if a size is negative or their
/// product overflows.
static Value getBytes(ImplicitLocOpBuilder &b, Value elementBytes,
                      ArrayRef<Value> sizes) {
  Type i64 = b.getI64Type();
  auto pair =
      LLVM::LLVMStructType::getLiteral(b.getContext(), {i64, b.getI1Type()});
  Value bytes = elementBytes, tooMany = LLVM::ConstantOp::create(b, i64, -1);
  for (Value size : sizes) {
    Value product = LLVM::UMulWithOverflowOp::create(b, pair, bytes, size);
    Value low = LLVM::ExtractValueOp::create(b, product, 0);
    Value overflows = LLVM::ExtractValueOp::create(b, product, 1);
    bytes = LLVM::SelectOp::create(b, overflows, tooMany, low);
  }
  for (Value size : sizes) {
    Value isNegative = LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::slt, size,
                                            LLVM::ZeroOp::create(b, i64));
    bytes = LLVM::SelectOp::create(b, isNegative, tooMany, bytes);
  }
  return bytes;
}

static Value allocate(ImplicitLocOpBuilder &b, SymbolTable &table,
                      Operation *op, Value bytes, ArrayRef<Value> sizes) {
  Type pointer = b.getType<LLVM::LLVMPointerType>(), i64 = b.getI64Type();
  if (auto global = op->getAttrOfType<FlatSymbolRefAttr>(kConstant))
    return callRuntime(b, table, Export::Constant,
                       {bytes, LLVM::AddressOfOp::create(b, pointer, global)},
                       pointer);
  auto mark = op->getAttrOfType<DenseI64ArrayAttr>(kResult);
  if (!mark || mark.empty() ||
      *llvm::min_element(mark.asArrayRef()) < -std::ssize(sizes))
    return callRuntime(b, table, Export::Allocate, bytes, pointer);
  Value shape = allocateOnStack(b, 8 * mark.size(), 8);
  for (auto [dim, size] : llvm::enumerate(mark.asArrayRef().drop_front())) {
    Value slot = LLVM::GEPOp::create(b, pointer, i64, shape,
                                     LLVM::GEPArg(static_cast<int32_t>(dim)));
    LLVM::StoreOp::create(
        b, size < 0 ? sizes[-1 - size] : LLVM::ConstantOp::create(b, i64, size),
        slot);
  }
  return callRuntime(b, table, Export::AllocateResult,
                     {bytes, LLVM::ConstantOp::create(b, i64, mark[0]), shape},
                     pointer);
}

namespace {

template <typename OpT>
struct RuntimePattern : ConvertOpToLLVMPattern<OpT> {
  /// These take precedence over upstream's patterns for the same ops.
  RuntimePattern(const LLVMTypeConverter &converter, HostSymbols &symbols)
      : ConvertOpToLLVMPattern<OpT>(converter, /*benefit=*/10),
        symbols(symbols) {}

  HostSymbols &symbols;
};

template <typename OpT>
struct LowerAlloc : RuntimePattern<OpT> {
  using RuntimePattern<OpT>::RuntimePattern;

  LogicalResult
  matchAndRewrite(OpT op, typename OpT::Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    MemRefType type = op.getType();
    if (!type.getLayout().isIdentity() || op->getNumResults() != 1)
      return failure();
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    SmallVector<Value> sizes, strides;
    Value count;
    this->getMemRefDescriptorSizes(b.getLoc(), type, adaptor.getDynamicSizes(),
                                   rewriter, sizes, strides, count,
                                   /*sizeInBytes=*/false);
    Value bytes = getBytes(
        b, this->getSizeInBytes(b.getLoc(), type.getElementType(), rewriter),
        sizes);
    Value memory = allocate(b, this->symbols.table, op, bytes, sizes);
    rewriter.replaceOp(
        op, Value(this->createMemRefDescriptor(b.getLoc(), type, memory, memory,
                                               sizes, strides, rewriter)));
    return success();
  }
};

template <typename OpT>
struct LowerDealloc : RuntimePattern<OpT> {
  using RuntimePattern<OpT>::RuntimePattern;

  LogicalResult
  matchAndRewrite(OpT op, typename OpT::Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    if (!isa<MemRefType>(op.getMemref().getType()) || op->getNumResults() != 0)
      return failure();
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    callRuntime(
        b, this->symbols.table, Export::Free,
        MemRefDescriptor(adaptor.getMemref()).allocatedPtr(b, b.getLoc()));
    rewriter.eraseOp(op);
    return success();
  }
};

struct LowerMemcpy : RuntimePattern<gpu::MemcpyOp> {
  using RuntimePattern::RuntimePattern;

  static bool isOnHost(Value memref) {
    return isa_and_present<memref::AllocaOp, memref::GetGlobalOp>(
        memref::skipViewLikeOps(cast<MemrefValue>(memref)).getDefiningOp());
  }
  static bool isDense(Value memref) {
    auto type = cast<MemRefType>(memref.getType());
    return type.getLayout().isIdentity() ||
           memref::isStaticShapeAndContiguousRowMajor(type);
  }

  LogicalResult
  matchAndRewrite(gpu::MemcpyOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    if (op.getAsyncToken() || !isDense(op.getSrc()) || !isDense(op.getDst()) ||
        (isOnHost(op.getSrc()) && isOnHost(op.getDst())))
      return failure();
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    auto start = [&](Value memref, Value descriptor) {
      return MemRefDescriptor(descriptor)
          .bufferPtr(b, b.getLoc(), *getTypeConverter(),
                     cast<MemRefType>(memref.getType()));
    };
    MemRefType type = op.getSrc().getType();
    SmallVector<Value> sizes;
    for (int64_t dim : llvm::seq(type.getRank()))
      sizes.push_back(
          MemRefDescriptor(adaptor.getSrc()).size(b, b.getLoc(), dim));
    Value bytes = getBytes(
        b, getSizeInBytes(b.getLoc(), type.getElementType(), rewriter), sizes);
    callRuntime(b, symbols.table,
                isOnHost(op.getSrc())   ? Export::Upload
                : isOnHost(op.getDst()) ? Export::Download
                                        : Export::Copy,
                {start(op.getDst(), adaptor.getDst()),
                 start(op.getSrc(), adaptor.getSrc()), bytes});
    rewriter.eraseOp(op);
    return success();
  }
};

struct LowerLaunch : RuntimePattern<gpu::LaunchFuncOp> {
  using RuntimePattern::RuntimePattern;

  LogicalResult
  matchAndRewrite(gpu::LaunchFuncOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    if (op.getAsyncToken() || op.hasClusterSize() ||
        op.getDynamicSharedMemorySize())
      return failure();
    CodeBuilder b(op.getLoc());
    b.setListener(rewriter.getListener());
    b.setInsertionPoint(op);
    SmallVector<Value, 4> values = getTypeConverter()->promoteOperands(
        b.getLoc(), op.getKernelOperands(), adaptor.getKernelOperands(), b);
    // The driver takes a pointer to each value. A graph compares whole slots.
    constexpr int64_t kSlotBytes = runtime::kParameterBytes;
    Ptr slots(b,
              allocateOnStack(b, kSlotBytes * std::ssize(values), kSlotBytes));
    Ptr pointers(b, allocateOnStack(b, 8 * std::ssize(values), 8));
    for (auto [index, value] : llvm::enumerate(values)) {
      Ptr slot = slots + kSlotBytes * static_cast<int64_t>(index);
      slot.store(LLVM::ZeroOp::create(b, b.getIntegerType(8 * kSlotBytes)));
      slot.store(value, kSlotBytes);
      (pointers + 8 * static_cast<int64_t>(index)).store(slot, 8);
    }
    callRuntime(
        b, symbols.table, Export::Launch,
        {symbols.getString(b, op.getKernelModuleName()),
         symbols.getString(b, op.getKernelName()), adaptor.getGridSizeX(),
         adaptor.getGridSizeY(), adaptor.getGridSizeZ(),
         adaptor.getBlockSizeX(), adaptor.getBlockSizeY(),
         adaptor.getBlockSizeZ(), pointers,
         LLVM::ConstantOp::create(b, b.getI64Type(), std::ssize(values))});
    rewriter.eraseOp(op);
    return success();
  }
};

struct LowerAssert : RuntimePattern<cf::AssertOp> {
  using RuntimePattern::RuntimePattern;

  LogicalResult
  matchAndRewrite(cf::AssertOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Block *before = op->getBlock();
    Block *after = rewriter.splitBlock(before, op->getIterator());
    Block *fails = rewriter.createBlock(after);
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    Value message = symbols.getString(b, op.getMsg());
    if (int32_t code = getErrorCode(op); code != TD_ERROR_CHECK)
      callRuntime(b, symbols.table, Export::FailWithCode,
                  {message, LLVM::ConstantOp::create(b, b.getI32Type(), code)});
    else
      callRuntime(b, symbols.table, Export::Fail, message);
    LLVM::BrOp::create(b, after);
    b.setInsertionPointToEnd(before);
    LLVM::CondBrOp::create(b, adaptor.getArg(), after, fails);
    rewriter.eraseOp(op);
    return success();
  }
};

/// Any byte but 0 is true, whereas LLVM's `i1` load knows only 0 and 1.
struct LowerBoolLoad : RuntimePattern<memref::LoadOp> {
  using RuntimePattern::RuntimePattern;

  LogicalResult
  matchAndRewrite(memref::LoadOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    if (!op.getType().isInteger(1))
      return failure();
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    Value byte = LLVM::LoadOp::create(
        b, b.getI8Type(),
        getStridedElementPtr(rewriter, b.getLoc(), op.getMemRefType(),
                             adaptor.getMemref(), adaptor.getIndices()));
    rewriter.replaceOpWithNewOp<LLVM::ICmpOp>(
        op, LLVM::ICmpPredicate::ne, byte,
        LLVM::ZeroOp::create(b, b.getI8Type()));
    return success();
  }
};

} // namespace

void td::populateRuntimePatterns(const LLVMTypeConverter &converter,
                                 HostSymbols &symbols,
                                 RewritePatternSet &patterns) {
  patterns.add<LowerAlloc<memref::AllocOp>, LowerAlloc<gpu::AllocOp>,
               LowerDealloc<memref::DeallocOp>, LowerDealloc<gpu::DeallocOp>,
               LowerMemcpy, LowerLaunch, LowerAssert, LowerBoolLoad>(converter,
                                                                     symbols);
}
