//===- ValueBoundsTest.cpp - What upstream's analysis learns --------------===//

#include "TensorDialect/Pipelines/Pipelines.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"
#include "mlir/Parser/Parser.h"

#include <gtest/gtest.h>

using namespace mlir;

TEST(ValueBounds, ACountIsAtMostTheElementCount) {
  DialectRegistry registry;
  td::registerDialects(registry);
  MLIRContext context(registry);
  auto module = parseSourceString<ModuleOp>(R"(
    func.func @f(%x: tensor<5x8xf32>, %rows: tensor<5xi1>, %y: tensor<?x?xf32>)
        -> (tensor<?x2xi64>, tensor<?x2xi64>, tensor<?x8xf32>, tensor<?xf32>, index, tensor<?x2xi64>) {
      %found = td.nonzero %x : tensor<5x8xf32> -> tensor<?x2xi64>
      %tiled = td.tile %found [3, 1] : tensor<?x2xi64> -> tensor<?x2xi64>
      %kept = td.masked_select rows %x, %rows : tensor<5x8xf32>, tensor<5xi1> -> tensor<?x8xf32>
      %flat = td.reshape auto %kept [-1] : tensor<?x8xf32> -> tensor<?xf32>
      %n, %flags = td.count %x : tensor<5x8xf32> -> tensor<5x8xi1>
      %any = td.nonzero %y : tensor<?x?xf32> -> tensor<?x2xi64>
      return %found, %tiled, %kept, %flat, %n, %any
          : tensor<?x2xi64>, tensor<?x2xi64>, tensor<?x8xf32>, tensor<?xf32>, index, tensor<?x2xi64>
    })",
                                            &context);
  ASSERT_TRUE(module);
  std::vector<int64_t> bounds;
  for (Value result : cast<func::FuncOp>(module->getBody()->front())
                          .front()
                          .back()
                          .getOperands()) {
    using Variable = ValueBoundsConstraintSet::Variable;
    bounds.push_back(
        ValueBoundsConstraintSet::computeConstantBound(
            presburger::BoundType::UB,
            result.getType().isIndex() ? Variable(result) : Variable(result, 0),
            nullptr, /*closedUB=*/true)
            .value_or(-1));
  }
  EXPECT_EQ(bounds, (std::vector<int64_t>{40, 120, 5, 40, 40, -1}));
}
