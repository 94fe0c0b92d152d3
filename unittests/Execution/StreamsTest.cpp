//===- StreamsTest.cpp - Streams, allocators and capture ------------------===//

#include "TensorDialect/Execution/Simulator.h"
#include "TensorDialect/Execution/Specializer.h"

#include <gtest/gtest.h>

using namespace mlir::td;
using namespace mlir::td::runtime;

namespace {
constexpr const char *kSelectionOfSums = R"(
  func.func @main(%x: tensor<4xi32>) -> tensor<?xi32> {
    %offsets = arith.constant dense<[10, 20, 30, 40]> : tensor<4xi32>
    %sum = arith.addi %x, %offsets : tensor<4xi32>
    %r = td.masked_select %sum, %x : tensor<4xi32>, tensor<4xi32> -> tensor<?xi32>
    return %r : tensor<?xi32>
  })";

struct OnAStream : testing::Test {
  using Values = std::vector<int32_t>;

  void SetUp() override {
    CudaDriver watched = driver;
    watched.launchKernel = [this](auto... arguments) {
      launchStreams.push_back(std::get<8>(std::tuple(arguments...)));
      return driver.launchKernel(arguments...);
    };
    watched.memAlloc = [this](auto... arguments) {
      return ++liveBlocks, driver.memAlloc(arguments...);
    };
    watched.memFree = [this](auto address) {
      return --liveBlocks, driver.memFree(address);
    };
    ASSERT_FALSE(createCudaDevice(watched, device).failed());
    driver.streamCreate(&options.stream, CudaDriver::kNonBlocking);
    ASSERT_FALSE(device->getQueue(options.stream, queue).failed());
    ASSERT_FALSE(device->allocate(16, input).failed());
    setInput({0, 1, 0, 2});
  }
  void TearDown() override { release(); }

  void compile(std::optional<int64_t> capacity) {
    Status status =
        createSpecializer(kSelectionOfSums, {.compile = {.capacity = capacity}},
                          *device, function);
    ASSERT_EQ(status.getMessage(), "");
  }
  void setInput(const Values &values) {
    ASSERT_FALSE(queue->upload(input.get(), values.data(), 16).failed());
  }
  void release() {
    for (TdTensor &result : results)
      delete reinterpret_cast<Storage *>(
          std::exchange(result.storage, nullptr));
  }
  std::string call() {
    release();
    TdTensor x{.data = input.get(),
               .dtype = {TD_INT, 32},
               .device = device->getId(),
               .rank = 1,
               .sizes = {4},
               .strides = {1}};
    return function->call({&x, 1}, results.data(), options).getMessage();
  }
  Values read(bool isPadded) {
    int64_t count = results[0].sizes[0];
    EXPECT_FALSE(isPadded &&
                 queue->download(&count, results[1].data, 8).failed());
    Values values(count);
    EXPECT_FALSE(
        count != 0 &&
        queue->download(values.data(), results[0].data, 4 * count).failed());
    return values;
  }

  CudaDriver driver = createSimulatedDriver();
  std::vector<void *> launchStreams;
  int liveBlocks = 0;
  std::unique_ptr<Device> device;
  Device *queue = nullptr;
  Storage input;
  std::unique_ptr<Callable> function;
  TdCallOptions options = {};
  std::array<TdTensor, 2> results = {};
};
} // namespace

TEST_F(OnAStream, WorkAndRequestsUseTheCallersStream) {
  struct Seen {
    Device *queue;
    Storage memory = {};
    TdOutputRequest request = {};
  } seen{queue};
  TdAllocator allocator{
      &seen,
      [](void *user, const TdOutputRequest *request, void **) {
        auto &state = *static_cast<Seen *>(user);
        state.request = *request;
        EXPECT_FALSE(
            state.queue->allocate(request->bytes, state.memory).failed());
        return state.memory.get();
      },
      nullptr};
  options.allocator = &allocator;
  compile(std::nullopt);
  ASSERT_EQ(call(), "");
  EXPECT_EQ(launchStreams, std::vector{options.stream});
  EXPECT_EQ(std::pair(seen.request.stream, seen.request.bytes),
            std::pair(options.stream, uint64_t{8}));
  EXPECT_EQ(results[0].data, seen.memory.get());
  EXPECT_EQ(read(false), (Values{21, 42}));
}

TEST_F(OnAStream, BoundedModeIsCapturedOnceAndReplayedWithEachCount) {
  compile(3);
  CudaDriver::Handle graph = nullptr, executable = nullptr;
  options.usesGraphs = true;
  ASSERT_EQ(
      driver.streamBeginCapture(options.stream, CudaDriver::kGlobalCapture),
      CudaDriver::kSuccess);
  ASSERT_EQ(call(), "");
  ASSERT_EQ(driver.streamEndCapture(options.stream, &graph),
            CudaDriver::kSuccess);
  driver.graphInstantiateWithFlags(&executable, graph, 0);
  // The graph alone keeps the code and the memory alive.
  release();
  function.reset();

  auto replay = [&](const Values &values) {
    setInput(values);
    EXPECT_EQ(driver.graphLaunch(executable, options.stream),
              CudaDriver::kSuccess);
    return queue->synchronize().getMessage();
  };
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(
        replay({1, 1, 1, 1}),
        "count: the mask selects 4 elements, more than the capacity of 3");
    EXPECT_EQ(read(true), (Values{11, 21, 31}));
    EXPECT_EQ(replay({0, 0, 5, 0}), "");
    EXPECT_EQ(read(true), Values{35});
    EXPECT_EQ(replay({0, 0, 0, 0}), "");
    EXPECT_EQ(read(true), Values{});
  }

  int held = liveBlocks;
  driver.graphExecDestroy(executable);
  driver.graphDestroy(graph);
  std::unique_ptr<Device> stand;
  EXPECT_FALSE(queue->startCall({}, stand).failed());
  EXPECT_LT(liveBlocks, held);
}

TEST_F(OnAStream, ExactModeRefusesACaptureAndLeavesItValid) {
  compile(std::nullopt);
  CudaDriver::Handle graph = nullptr;
  driver.streamBeginCapture(options.stream, CudaDriver::kGlobalCapture);
  EXPECT_EQ(call(), "the host cannot wait for a count while its stream is "
                    "captured; use bounded mode");
  EXPECT_EQ(driver.streamEndCapture(options.stream, &graph),
            CudaDriver::kSuccess);
  driver.graphDestroy(graph);
}

TEST_F(OnAStream, ACallerThatNeverWaitsHearsOfAFaultInItsNextCall) {
  compile(1);
  EXPECT_EQ(call(), "");
  EXPECT_EQ(call(), "count: the mask selects 2 elements, more than the "
                    "capacity of 1 (in an earlier call on this stream)");
  setInput({0, 0, 0, 7});
  EXPECT_EQ(call(), "");
  EXPECT_EQ(read(true), Values{47});
}

TEST_F(OnAStream, TheSimulatorFailsDuringACaptureAsTheDriverDoes) {
  CudaDriver::Address address = 0;
  std::array<std::function<CudaDriver::Result()>, 3> forbidden = {
      [&] { return driver.streamSynchronize(options.stream); },
      [&] { return driver.ctxSynchronize(); },
      [&] { return driver.memAlloc(&address, 8); }};
  for (const auto &attempt : forbidden) {
    CudaDriver::Handle graph = nullptr;
    driver.streamBeginCapture(options.stream, CudaDriver::kGlobalCapture);
    EXPECT_EQ(attempt(), CudaDriver::kCaptureUnsupported);
    EXPECT_EQ(driver.streamEndCapture(options.stream, &graph),
              CudaDriver::kCaptureInvalidated);
  }
  EXPECT_EQ(driver.streamBeginCapture(nullptr, CudaDriver::kGlobalCapture),
            CudaDriver::kCaptureUnsupported);
}
