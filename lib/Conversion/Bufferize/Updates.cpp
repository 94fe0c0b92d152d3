//===- Updates.cpp - Results that go to an argument's storage -------------===//

#include "Conversion/Bufferize/Updates.h"

#include "Dialect/IR/SignatureAttrs.h"
#include "TensorDialect/Conversion/Passes.h"
#include "TensorDialect/Kernel/Attributes.h"
#include "TensorDialect/Kernel/Buffers.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;

/// For each result that updates: its number, and its argument.
using Updates = SmallVector<std::pair<size_t, BlockArgument>>;

static void copyAtExit(func::ReturnOp exit, const Updates &updates) {
  ImplicitLocOpBuilder b(exit.getLoc(), exit);
  // What may view an argument is read before any is written.
  SmallVector<Value> sources;
  for (auto [result, argument] : updates) {
    Value source = skipCasts(exit.getOperand(result));
    auto isApart = [&](const auto &other) {
      return areApart(getRootBuffer(source), other.second);
    };
    sources.push_back(source);
    if (source == argument || llvm::all_of(updates, isApart))
      continue;
    sources.back() =
        memref::AllocOp::create(b, memref::getMixedSizes(b, b.getLoc(), source),
                                getElementTypeOrSelf(source));
    linalg::makeMemRefCopyOp(b, b.getLoc(), source, sources.back());
  }
  for (auto [update, source] : llvm::zip_equal(updates, sources)) {
    OpOperand &result = exit->getOpOperand(update.first);
    if (source != update.second)
      linalg::makeMemRefCopyOp(b, b.getLoc(), source, update.second);
    result.set(
        b.createOrFold<memref::CastOp>(result.get().getType(), update.second));
  }
}

static LogicalResult copyUpdates(func::FuncOp function, ModuleOp module) {
  Updates updates;
  {
    SignatureAttrs attrs(function);
    for (auto [index, result] : llvm::enumerate(attrs.results)) {
      Attribute mark = result.erase(td::abi::kUpdates);
      if (!mark)
        continue;
      // updates.C4
      if (function.isExternal() ||
          !SymbolTable::symbolKnownUseEmpty(function, module))
        return function.emitOpError("updates an argument, so it needs a body, "
                                    "and no other function can call it");
      auto number = dyn_cast<IntegerAttr>(mark);
      BlockArgument argument =
          number && number.getValue().ult(function.getNumArguments())
              ? function.getArgument(number.getValue().getZExtValue())
              : nullptr;
      if (!argument || !isa<MemRefType>(argument.getType()) ||
          !memref::CastOp::areCastCompatible(argument.getType(),
                                             function.getResultTypes()[index]))
        return function.emitOpError() << "has no argument " << mark
                                      << " that can hold result " << index;
      updates.emplace_back(index, argument);
      attrs.arguments[argument.getArgNumber()].set(
          kUpdated, UnitAttr::get(function.getContext()));
    }
  }
  if (!updates.empty())
    function.walk([&](func::ReturnOp exit) { copyAtExit(exit, updates); });
  return success();
}

LogicalResult td::copyUpdatesToArguments(ModuleOp module) {
  return failure(module
                     .walk([&](func::FuncOp function) {
                       return WalkResult(copyUpdates(function, module));
                     })
                     .wasInterrupted());
}
