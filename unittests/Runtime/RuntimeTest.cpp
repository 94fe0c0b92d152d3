//===- RuntimeTest.cpp - Memory, threads and the driver's loading ---------===//

#include "Runtime/Cpu/ThreadPool.h"
#include "Runtime/Memory/BlockCache.h"
#include "TensorDialect/Runtime/CudaDriver.h"
#include "TensorDialect/Runtime/Guard.h"

#include <gtest/gtest.h>

#include <thread>

using namespace mlir::td::runtime;

namespace {
struct Cache : testing::Test {
  Storage allocate(uint64_t bytes) {
    Storage storage;
    EXPECT_FALSE(cache.allocate(bytes, storage).failed());
    return storage;
  }

  uint64_t capacity = 1 << 20, held = 0, acquisitions = 0;
  BlockCache cache{[this](uint64_t bytes) -> void * {
                     if (held + bytes > capacity)
                       return nullptr;
                     held += bytes;
                     ++acquisitions;
                     return std::malloc(1);
                   },
                   [this](void *block, uint64_t bytes) {
                     held -= bytes;
                     std::free(block);
                   }};
};
} // namespace

TEST_F(Cache, ReusesOnlyFreedBlocks) {
  Storage first = allocate(100'000);
  EXPECT_NE(allocate(100'000), first);
  allocate(100'100);
  EXPECT_EQ(acquisitions, 2U);
}

TEST_F(Cache, HoldsNoMoreThanTwiceWhatWasInUse) {
  for (uint64_t bytes = 1 << 16; bytes > 0; bytes -= 1024)
    allocate(bytes);
  EXPECT_LE(held, 2U << 16);
}

TEST_F(Cache, KeepsTheBlocksOfACallThatFreesSomeEarly) {
  for (int call = 0; call < 5; ++call) {
    allocate(8);
    allocate(100'000);
  }
  EXPECT_EQ(acquisitions, 2U);
}

TEST_F(Cache, GivesIdleBlocksUpBeforeItFails) {
  allocate(700'000);
  Storage other = allocate(500'000), more;
  EXPECT_EQ(cache.allocate(700'000, more).getMessage(),
            "out of memory: cannot allocate 700000 bytes");
  EXPECT_TRUE(cache.allocate(~uint64_t{0}, more).failed());
}

TEST_F(Cache, EmptyBlocksAreDistinct) {
  Storage first = allocate(0);
  EXPECT_TRUE(first);
  EXPECT_NE(allocate(0), first);
}

TEST(ThreadPool, RunsEachItemOnceForConcurrentCallers) {
  ThreadPool pool(4);
  auto call = [&] {
    for (int64_t items = 0; items < 500; ++items) {
      std::vector<int> visits(items);
      auto task = [](void *counts, int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i)
          ++static_cast<int *>(counts)[i];
      };
      pool.run(task, visits.data(), items, items % 7);
      ASSERT_EQ(visits, std::vector(items, 1));
    }
  };
  std::thread other(call);
  call();
  other.join();
}

TEST(CudaDriver, SaysWhatIsMissing) {
  CudaDriver driver;
  EXPECT_TRUE(CudaDriver::load(driver, "libnothing.so")
                  .getMessage()
                  .starts_with("cannot load the CUDA driver (libnothing.so"));
  EXPECT_TRUE(CudaDriver::load(driver, "libm.so.6")
                  .getMessage()
                  .starts_with("the CUDA driver in libm.so.6 lacks cu"));
}

TEST(Guard, OnlyAGpuNeedsAlignedElements) {
  alignas(4) std::array<char, 16> memory{};
  TdTensor tensor{.data = &memory[2],
                  .dtype = {TD_FLOAT, 32},
                  .device = {TD_CPU, 0},
                  .rank = 1,
                  .sizes = {2},
                  .strides = {1}};
  EXPECT_TRUE(complyWith(tensor, Guard::profile(tensor), tensor.device));
  tensor.device.type = TD_CUDA;
  std::string why;
  EXPECT_FALSE(complyWith(tensor, Guard::profile(tensor), tensor.device, &why));
  EXPECT_EQ(why, "has an address that is null, or not aligned to 4 bytes");
}

TEST(Guard, OnlyADimensionOfSize1HasAnyStride) {
  std::array<float, 16> memory{};
  for (int64_t size : {1, 2, 3}) {
    TdTensor tensor{.data = memory.data(),
                    .dtype = {TD_FLOAT, 32},
                    .device = {TD_CPU, 0},
                    .rank = 1,
                    .sizes = {size},
                    .strides = {1}};
    Guard dense = Guard::profile(tensor);
    tensor.strides[0] = 5;
    EXPECT_EQ(complyWith(tensor, dense, tensor.device), size == 1);
  }
}
