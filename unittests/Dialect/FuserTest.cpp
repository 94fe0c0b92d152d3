//===- FuserTest.cpp - The fuser's controls -------------------------------===//

#include "TensorDialect/Dialect/Transforms/Fuser.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"

#include <gtest/gtest.h>

#include <thread>

using namespace mlir;
using namespace mlir::td;
using llvm::cantFail;

namespace {
struct Controls : testing::Test {
  Controls() { context.loadDialect<TDDialect, func::FuncDialect>(); }

  MLIRContext context;
  Fuser fuser{&context};
};
} // namespace

TEST_F(Controls, SkipReturnsThePreviousMembership) {
  EXPECT_FALSE(cantFail(fuser.skipOp("td.tile")));
  EXPECT_TRUE(cantFail(fuser.skipOp("td.tile", /*flip=*/false)));
  EXPECT_FALSE(cantFail(Fuser(&context).skipOp("td.tile", /*flip=*/false)));
  EXPECT_TRUE(cantFail(fuser.skipOp("td.tile")));
  EXPECT_FALSE(cantFail(fuser.skipOp("td.tile", /*flip=*/false)));
  EXPECT_EQ(toString(fuser.skipOp("td.tiles").takeError()),
            "cannot skip 'td.tiles': no loaded dialect has such an op");
}

TEST_F(Controls, SettersReturnTheOldValue) {
  EXPECT_FALSE(fuser.setSingletonFusion(true));
  EXPECT_TRUE(fuser.setSingletonFusion(false));
  EXPECT_TRUE(fuser.setHorizontalFusion(false));
  EXPECT_FALSE(fuser.setHorizontalFusion(true));
}

TEST_F(Controls, NoFlipIsLostBetweenThreads) {
  std::atomic<int> added = 0;
  auto flip = [&] {
    for (int i = 0; i < 5000; ++i)
      added += cantFail(fuser.skipOp("td.clone")) ? 0 : 1;
  };
  std::thread other(flip);
  flip();
  other.join();
  EXPECT_EQ(added, 5000);
}

TEST_F(Controls, CanFuseGivesItsReason) {
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(R"(
    func.func @f(%x: tensor<4xf32>) {
      %0 = td.clone %x : tensor<4xf32>
      return
    })",
                                                             &context);
  Block &body = (*module->getOps<func::FuncOp>().begin()).front();
  EXPECT_TRUE(fuser.canFuse(&body.front()));
  EXPECT_EQ(fuser.canFuse(&body.back()).reason,
            "it does not work element by element");
  cantFail(fuser.skipOp("td.clone"));
  EXPECT_EQ(fuser.canFuse(&body.front()).reason, "it is on the skip list");
}
