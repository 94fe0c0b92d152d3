//===- ThreadsTest.cpp - One function, called from many threads -----------===//

#include "TensorDialect/Execution/Simulator.h"
#include "TensorDialect/Execution/Specializer.h"

#include <gtest/gtest.h>

#include <thread>

using namespace mlir::td;
using namespace mlir::td::runtime;

namespace {
constexpr const char *kGatherOfSelection = R"(
  func.func @main(%x: tensor<?xi32>, %i: tensor<1xi32>) -> (tensor<?xi32>, tensor<1xi32>) {
    %kept = td.masked_select %x, %x : tensor<?xi32>, tensor<?xi32> -> tensor<?xi32>
    %table = arith.constant dense<[5, 6]> : tensor<2xi32>
    %one = td.gather %table[%i] dims [0] : tensor<2xi32>, tensor<1xi32> -> tensor<1xi32>
    return %kept, %one : tensor<?xi32>, tensor<1xi32>
  })";

struct ManyThreads : testing::TestWithParam<bool> {
  /// Every other element is set, and an index of 2 is an error.
  void callAndCheck(int64_t size, int64_t stride, int32_t index,
                    const TdCallOptions &options) const {
    std::vector<int32_t> values(size * stride);
    for (int64_t i = 0; i < size; i += 2)
      values[i * stride] = static_cast<int32_t>(i + 1);
    TdTensor x{.data = values.data(),
               .dtype = {TD_INT, 32},
               .device = {TD_CPU, 0},
               .rank = 1,
               .sizes = {size},
               .strides = {stride}};
    std::array<TdTensor, 2> arguments = {x, x}, results = {};
    arguments[1].data = &index;
    arguments[1].sizes[0] = 1;
    Status status = function->call(arguments, results.data(), options);
    ASSERT_EQ(status.failed(), index == 2) << status.getMessage();
    if (status.failed())
      return;
    EXPECT_EQ(results[0].sizes[0], size / 2);
    EXPECT_EQ(static_cast<int32_t *>(results[0].data)[size / 2 - 1], size - 1);
    EXPECT_EQ(*static_cast<int32_t *>(results[1].data), 5 + index);
    for (TdTensor &result : results)
      delete reinterpret_cast<Storage *>(result.storage);
  }

  CudaDriver driver = createSimulatedDriver();
  std::unique_ptr<Device> device = createCpuDevice(3);
  std::unique_ptr<Callable> function;
};
} // namespace

TEST_P(ManyThreads, ShareVariantsPoolsAndGraphs) {
  bool isGpu = GetParam();
  ASSERT_FALSE(isGpu && createCudaDevice(driver, device).failed());
  ASSERT_EQ(createSpecializer(kGatherOfSelection,
                              {.maxVariants = 2, .specializesAfter = 20},
                              *device, function)
                .getMessage(),
            "");
  std::array<void *, 2> streams = {};
  driver.streamCreate(&streams[1], CudaDriver::kNonBlocking);
  std::vector<std::jthread> threads;
  for (int thread : {0, 1, 2, 3})
    threads.emplace_back([&, thread] {
      for (int call = 0; call < 60; ++call)
        callAndCheck(
            call % 10 == 0 && !isGpu ? 400'000 : 64,
            1 + (call > 30 ? thread % 2 : 0), call % 3,
            {.stream = isGpu ? streams[thread / 2] : nullptr,
             .outputs = thread == 3 ? TD_OUTPUTS_REUSED : TD_OUTPUTS_FRESH,
             .usesGraphs = call % 4 == 0,
             .isOnHost = true});
    });
  threads.clear();
  TdStatistics statistics{};
  function->count(statistics);
  EXPECT_GT(statistics.variants, 1);
}

INSTANTIATE_TEST_SUITE_P(Targets, ManyThreads, testing::Bool());
