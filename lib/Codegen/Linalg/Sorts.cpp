//===- Sorts.cpp - A sort as a call, and the way back ---------------------===//
//
// No op of linalg sorts. So a map stores the elements, and a marked function
// sorts each row of those by a heap of their places.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Linalg/Calls.h"

#include "Codegen/Builder/HostBuilder.h"
#include "Codegen/Builder/SortKey.h"
#include "Codegen/Linalg/Marks.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;

static MemRefType getTableType(Type element) {
  return MemRefType::get({ShapedType::kDynamic, ShapedType::kDynamic}, element);
}

static FunctionType getSortType(Type element) {
  Builder b(element.getContext());
  Type table = getTableType(element);
  return b.getFunctionType(
      {table, table, getTableType(b.getI64Type()), b.getIndexType()}, {});
}

namespace {
struct HeapSort {
  CodeBuilder &b;
  SortKey key;
  Value elements, heap;
  Val row;

  Value getElement(Val place) const {
    return memref::LoadOp::create(b, elements,
                                  ValueRange{b.toIndex(row), b.toIndex(place)});
  }
  Val get(Val node) const {
    return b.wrap(memref::LoadOp::create(b, heap, b.toIndex(node)));
  }
  void set(Val node, Val place) const {
    memref::StoreOp::create(b, place, heap, b.toIndex(node));
  }

  Val precedes(Val first, Val second) const {
    auto getKey = [&](Val place) {
      Type bits = b.getIntegerType(key.element.getIntOrFloatBitWidth());
      return key.encode(
          b.wrap(b.createOrFold<arith::BitcastOp>(bits, getElement(place))));
    };
    Val own = getKey(first), other = getKey(second);
    return own.isBelow(other) | (own.equals(other) & (first < second));
  }

  void sink(Val node, Val size) const {
    b.loopWhile(
        node, [&](Vals at) { return at[0] * 2 + 1 < size; },
        [&](Vals at) -> Vals {
          Val left = at[0] * 2 + 1, right = (left + 1).min(size - 1);
          Val child = precedes(get(left), get(right)).select(right, left);
          Val upper = get(at[0]), lower = get(child);
          Val swaps = precedes(upper, lower);
          set(at[0], swaps.select(lower, upper));
          set(child, swaps.select(upper, lower));
          return {swaps.select(child, size)};
        });
  }

  void run(Val length) const {
    Val zero = b.i64(0), parents = length / 2;
    b.loop(zero, length, 1, [&](Val place) { set(place, place); });
    b.loop(zero, parents, 1,
           [&](Val step) { sink(parents - 1 - step, length); });
    b.loop(b.i64(1), length, 1, [&](Val step) {
      Val last = length - step, highest = get(zero);
      set(zero, get(last));
      set(last, highest);
      sink(zero, last);
    });
  }
};
} // namespace

static func::FuncOp createSortFunction(Location loc, SortKey key) {
  auto function = func::FuncOp::create(loc, "sort", getSortType(key.element));
  CodeBuilder b(loc);
  function.setPrivate();
  function->setAttr(marks::kSort, b.getBoolAttr(key.isDescending));
  b.setInsertionPointToStart(function.addEntryBlock());
  Value elements = function.getArgument(0), values = function.getArgument(1),
        order = function.getArgument(2);
  auto getSize = [&](Value table, int64_t dim) {
    return b.fromIndex(memref::DimOp::create(b, table, dim));
  };
  Val length = getSize(elements, 1);
  Value heap = memref::AllocOp::create(
      b, MemRefType::get(ShapedType::kDynamic, b.getI64Type()),
      b.toIndex(length));
  b.loop(b.i64(0), getSize(values, 0), 1, [&](Val row) {
    HeapSort sort{b, key, elements, heap, row};
    sort.run(length);
    b.loop(b.i64(0), getSize(values, 1), 1, [&](Val rank) {
      Val place = sort.get(rank + b.fromIndex(function.getArgument(3)));
      SmallVector<Value> at = {b.toIndex(row), b.toIndex(rank)};
      memref::StoreOp::create(b, sort.getElement(place), values, at);
      memref::StoreOp::create(b, place, order, at);
    });
  });
  func::ReturnOp::create(b);
  return function;
}

/// Of `buffer`, which is row-major and has the `sizes`.
static Value viewAsTable(HostBuilder &host, Value buffer, const Exprs &sizes) {
  SmallVector<OpFoldResult> numbers;
  for (Expr size : sizes)
    numbers.push_back(host.toIndex(host.get(size)));
  return memref::ReinterpretCastOp::create(
      host, getTableType(getElementTypeOrSelf(buffer)), getRootBuffer(buffer),
      host.getIndexAttr(0), numbers,
      ArrayRef<OpFoldResult>{numbers[1], host.getIndexAttr(1)});
}

Value td::callSort(tdk::SortOp op, SymbolTableCollection &symbols) {
  HostBuilder host(op, symbols);
  LoopOp loops = op.getOperation();
  Type element = getElementTypeOrSelf(op.getValues());
  SmallVector<OpFoldResult> extents(loops.getNumLoops());
  for (auto [map, input] : llvm::zip_equal(loops.getMaps(), op.getInputs()))
    for (auto [dim, index] : llvm::enumerate(map.getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        extents[loop.getPosition()] = memref::getMixedSize(
            host, op.getLoc(), input, static_cast<int64_t>(dim));
  Value elements = memref::AllocOp::create(host, extents, element);
  Exprs sizes = host.getSizes(op.getValues());
  SmallVector<Value> arguments = {
      viewAsTable(host, elements, {sizes[0], host.import(op.getLength())}),
      viewAsTable(host, op.getValues(), sizes),
      viewAsTable(host, op.getOrder(), sizes), op.getSkip()};
  func::FuncOp function =
      createSortFunction(op.getLoc(), {element, op.getDescending()});
  host.getSymbolTable().insert(function);
  host.setInsertionPointAfter(op);
  func::CallOp::create(host, function, arguments);
  return elements;
}

bool td::recognizeSort(func::CallOp call, func::FuncOp callee,
                       SymbolTableCollection &symbols) {
  auto descends = callee->getAttrOfType<BoolAttr>(marks::kSort);
  Type element = descends && callee.getNumArguments() != 0
                     ? getElementTypeOrSelf(call.getOperand(0))
                     : Type();
  if (!element || !(element.isInteger(1) || getSumType(element)) ||
      callee.getFunctionType() != getSortType(element))
    return false;
  HostBuilder b(call, symbols);
  Value elements = call.getOperand(0);
  auto sort =
      tdk::SortOp::create(b, elements, call.getOperand(1), call.getOperand(2),
                          b.toIndex(b.get(b.getSizes(elements)[1])),
                          call.getOperand(3), descends.getValue(),
                          b.getAffineMapArrayAttr(b.getMultiDimIdentityMap(2)));
  Block *body = b.createBlock(&sort.getRegion(), {}, element, call.getLoc());
  tdk::YieldOp::create(b, body->getArguments());
  return true;
}
