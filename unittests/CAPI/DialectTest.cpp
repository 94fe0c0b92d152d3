//===- DialectTest.cpp - td through upstream's C API ----------------------===//

#include "TensorDialect-c/Dialect.h"
#include "mlir-c/Pass.h"

#include <gtest/gtest.h>

static void append(MlirStringRef part, void *text) {
  static_cast<std::string *>(text)->append(part.data, part.length);
}

TEST(DialectAPI, RunsPassesAndPipelines) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  mlirTDRegisterDialects(registry);
  MlirContext context = mlirContextCreateWithRegistry(registry, false);
  mlirDialectRegistryDestroy(registry);
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__td__(), context);
  MlirModule module =
      mlirModuleCreateParse(context, mlirStringRefCreateFromCString(R"(
    func.func @f(%x: tensor<4x2xf32>) -> tensor<8xf32> {
      %r = tensor.collapse_shape %x [[0, 1]] : tensor<4x2xf32> into tensor<8xf32>
      %t = td.tile %r [1] : tensor<8xf32> -> tensor<8xf32>
      return %t : tensor<8xf32>
    })"));
  MlirOperation op = mlirModuleGetOperation(module);
  auto run = [&](MlirPassManager passes) {
    EXPECT_TRUE(mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(passes, op)));
    mlirPassManagerDestroy(passes);
    std::string text;
    mlirOperationPrint(op, append, &text);
    return text;
  };

  MlirPassManager passes = mlirPassManagerCreate(context);
  mlirPassManagerAddOwnedPass(passes, mlirCreateTDConversionConvertToTDPass());
  EXPECT_NE(run(passes).find("td.reshape"), std::string::npos);

  mlirTDRegisterPassesAndPipelines();
  passes = mlirPassManagerCreate(context);
  std::string error;
  mlirOpPassManagerAddPipeline(
      mlirPassManagerGetAsOpPassManager(passes),
      mlirStringRefCreateFromCString("td-optimize,td-to-gpu"), append, &error);
  EXPECT_EQ(error, "");
  EXPECT_NE(run(passes).find("gpu.func"), std::string::npos);

  std::array<int64_t, 2> order = {1, 0}, repeated = {1, 1};
  EXPECT_TRUE(mlirAttributeIsATDLayout(
      mlirTDLayoutAttrGet(context, true, 2, order.data())));
  EXPECT_TRUE(mlirAttributeIsNull(
      mlirTDLayoutAttrGet(context, true, 2, repeated.data())));
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
}
