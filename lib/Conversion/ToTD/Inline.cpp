//===- Inline.cpp - The private functions of a front end ------------------===//

#include "Conversion/ToTD/Raising.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::td;

/// Calls that double at each level would otherwise fill the memory.
static constexpr int64_t kMaxInlinedOps = 1 << 18, kMaxCallDepth = 64;

static bool hasOwnAttribute(ArrayRef<NamedAttribute> attributes) {
  return llvm::any_of(attributes, [](NamedAttribute attribute) {
    return attribute.getName().strref().starts_with("td.");
  });
}

/// A call gives its arguments a layout, which td's ops and buffers can see.
static bool isPlainFunction(func::FuncOp function) {
  if (!function.isPrivate() || !function.getBody().hasOneBlock() ||
      function.getNoInline() || hasOwnAttribute(function->getAttrs()))
    return false;
  for (ArrayAttr lists :
       {function.getArgAttrsAttr(), function.getResAttrsAttr()})
    if (lists && llvm::any_of(lists.getAsRange<DictionaryAttr>(),
                              [](DictionaryAttr list) {
                                return hasOwnAttribute(list.getValue());
                              }))
      return false;
  auto check = [](Operation *op) {
    return WalkResult(failure(
        isa_and_present<TDDialect, memref::MemRefDialect>(op->getDialect())));
  };
  return !function.walk(check).wasInterrupted();
}

namespace {
class FunctionInliner {
public:
  /// Inlines what `function` calls, and returns how many ops it then has. It
  /// gives nothing if the function must stay a call.
  std::optional<int64_t> flatten(func::FuncOp function, int64_t depth = 0) {
    // A function that is being visited has no size yet, so recursion ends.
    if (auto [known, isNew] = sizes.try_emplace(function); !isNew)
      return known->second;
    SmallVector<func::CallOp> calls;
    function.walk([&](func::CallOp call) { calls.push_back(call); });
    bool callsOthers = false;
    for (func::CallOp call : calls)
      callsOthers |= depth == kMaxCallDepth || failed(inlineCall(call, depth));
    if (callsOthers || !isPlainFunction(function))
      return std::nullopt;
    int64_t size = 0;
    function.walk([&](Operation *) { ++size; });
    return sizes[function] = size;
  }

  void eraseInlined(Operation *root) {
    if (inlined.empty())
      return;
    SymbolUserMap users(symbols, root);
    for (Operation *function : inlined)
      if (users.useEmpty(function))
        function->erase();
  }

private:
  LogicalResult inlineCall(func::CallOp call, int64_t depth) {
    auto callee = symbols.lookupNearestSymbolFrom<func::FuncOp>(
        call, call.getCalleeAttr());
    std::optional<int64_t> size = callee && !call.getNoInline()
                                      ? flatten(callee, depth + 1)
                                      : std::nullopt;
    if (!size || *size > budget || hasOwnAttribute(call->getAttrs()))
      return failure();
    budget -= *size;
    OpBuilder b(call);
    IRMapping mapping;
    mapping.map(callee.getArguments(), call.getOperands());
    for (Operation &op : callee.front().without_terminator())
      b.clone(op, mapping);
    for (auto [result, returned] : llvm::zip_equal(
             call.getResults(), callee.front().getTerminator()->getOperands()))
      result.replaceAllUsesWith(mapping.lookup(returned));
    call.erase();
    inlined.insert(callee);
    return success();
  }

  SymbolTableCollection symbols;
  DenseMap<Operation *, std::optional<int64_t>> sizes;
  llvm::SetVector<Operation *> inlined;
  int64_t budget = kMaxInlinedOps;
};
} // namespace

void td::inlinePrivateFunctions(Operation *root) {
  // A pass on one function must not read the others.
  if (!root->hasTrait<OpTrait::SymbolTable>())
    return;
  SmallVector<func::FuncOp> functions;
  root->walk([&](func::FuncOp function) { functions.push_back(function); });
  FunctionInliner inliner;
  for (func::FuncOp function : functions)
    inliner.flatten(function);
  inliner.eraseInlined(root);
}
