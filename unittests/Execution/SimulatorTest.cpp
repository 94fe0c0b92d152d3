//===- SimulatorTest.cpp - Faults and orders that need hand-made PTX ------===//

#include "TensorDialect/Execution/Simulator.h"

#include <gtest/gtest.h>

#include <set>

using namespace mlir::td;
using namespace mlir::td::runtime;

namespace {
struct Outcome {
  std::string error;
  uint32_t word = 0;
};
} // namespace

/// `body` has the address of one word in %rd0, and the thread's id in %r0.
static Outcome run(const std::string &body, int64_t blocks, int64_t threads,
                   uint64_t seed = 0, const std::string &functions = "") {
  std::string ptx = ".entry k(.param .u64 out) {\n"
                    ".reg .pred %p<2>; .reg .b32 %r<3>; .reg .b64 %rd<1>;\n"
                    "ld.param.u64 %rd0, [out]; mov.u32 %r0, %tid.x;\n" +
                    body + "\nret; }" + functions;
  std::unique_ptr<Device> device;
  EXPECT_FALSE(createCudaDevice(createSimulatedDriver(seed), device).failed());
  Storage word;
  EXPECT_FALSE(device->allocate(4, word).failed());
  void *address = word.get();
  std::array<void *, 1> parameters = {static_cast<void *>(&address)};

  std::unique_ptr<KernelLibrary> library;
  Status status = device->load(ptx, library);
  void *kernel = nullptr;
  if (!status.failed())
    status = library->find("k", kernel);
  if (!status.failed())
    status = device->launch(
        kernel, {{blocks, 1, 1}, {threads, 1, 1}, parameters.data()});
  if (!status.failed())
    status = device->synchronize();
  Outcome outcome{status.getMessage()};
  EXPECT_FALSE(device->download(&outcome.word, address, 4).failed());
  return outcome;
}

static testing::AssertionResult fails(const Outcome &outcome,
                                      const char *text) {
  if (outcome.error.find(text) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "the error is '" << outcome.error << "'";
}

TEST(Simulator, DivergentBarriers) {
  std::string split = "setp.lt.u32 %p0, %r0, 40;";
  EXPECT_TRUE(
      fails(run(split + "@%p0 ret; bar.sync 0;", 1, 64), "divergent barrier"));
  EXPECT_TRUE(
      fails(run(split + "@%p0 bra A; bar.sync 0; ret; A: bar.sync 0;", 1, 64),
            "divergent barrier"));
  EXPECT_EQ(
      run(split + "@%p0 bra A; B: bar.sync 0; ret; A: bra B;", 1, 64).error,
      "");
}

TEST(Simulator, VoteWaitsForItsLanes) {
  std::string split = "setp.lt.u32 %p0, %r0, 4; @%p0 bra A;";
  std::string vote =
      "B: vote.sync.ballot.b32 %r1, %p0, -1; st.global.u32 [%rd0], %r1; ret;";
  EXPECT_EQ(run(split + vote + "A: bra B;", 1, 32).word, 0xfU);
  EXPECT_TRUE(fails(run(split + vote + "A: bar.sync 0;", 1, 32),
                    "divergent shuffle or vote"));
}

TEST(Simulator, SeedVariesTheOrder) {
  std::set<uint32_t> lastBlocks, lastThreads;
  for (uint64_t seed = 0; seed < 16; ++seed) {
    lastBlocks.insert(run("st.global.u32 [%rd0], %ctaid.x;", 8, 1, seed).word);
    lastThreads.insert(run("st.global.u32 [%rd0], %r0;", 1, 256, seed).word);
  }
  EXPECT_GT(lastBlocks.size(), 2U);
  EXPECT_GT(lastThreads.size(), 2U);
}

TEST(Simulator, AReadOnlyLoadDoesNotSeeTheLaunchsStores) {
  std::string load = "ld.global.nc.u32 %r1, [%rd0];",
              store = "st.global.u32 [%rd0], %r0;";
  EXPECT_EQ(run(load, 1, 1).error, "");
  EXPECT_TRUE(fails(run(load + store, 1, 1), "incoherent store"));
  EXPECT_TRUE(fails(run(store + load, 1, 1), "incoherent load"));
}

/// A call of `name` on %r0, whose result goes to %r1.
static std::string call(const std::string &name) {
  return "{ .param .b32 param0; .param .b32 retval0;"
         "st.param.b32 [param0], %r0; call.uni (retval0), " +
         name + ", (param0); ld.param.b32 %r1, [retval0]; }";
}

TEST(Simulator, Functions) {
  auto define = [](const std::string &name, const std::string &body) {
    return ".func (.param .b32 result) " + name +
           "(.param .b32 given) { .reg .pred %p<1>; .reg .b32 %r<2>;"
           "ld.param.b32 %r0, [given];" +
           body + "st.param.b32 [result], %r1; ret; }";
  };
  std::string functions =
      ".func (.param .b32 result) square(.param .b32 given);" +
      define("capped", "setp.lt.u32 %p0, %r0, 4; @%p0 bra A;"
                       "st.param.b32 [result], 1000; ret; A:" +
                           call("square")) +
      define("square", "mul.lo.u32 %r1, %r0, %r0;") +
      define("endless", call("endless"));
  std::string sum = "st.global.u32 [%rd0], 0; bar.sync 0;" + call("capped") +
                    "red.global.add.u32 [%rd0], %r1;" + call("square") +
                    "red.global.add.u32 [%rd0], %r1;";
  EXPECT_EQ(run(sum, 1, 6, 0, functions).word, 2014U + 55U);
  EXPECT_TRUE(fails(run(call("endless"), 1, 1, 0, functions), "is recursive"));
  EXPECT_TRUE(fails(run(call("absent"), 1, 1), "'absent' is not defined"));
}

TEST(Simulator, GridThatDoesNotFit) {
  EXPECT_TRUE(fails(run("", int64_t{1} << 31, 1), "illegal launch size"));
  EXPECT_TRUE(fails(run("", (int64_t{1} << 32) + 1, 1), "illegal launch size"));
}

TEST(Simulator, RefusesWhatItCannotRun) {
  EXPECT_TRUE(fails(run("atom.global.inc.u32 %r1, [%rd0], 1;", 1, 1),
                    "line 4 of the PTX: the instruction 'atom.global.inc.u32' "
                    "is not supported"));
  EXPECT_TRUE(fails(run("mov.u32 %r1, %clock;", 1, 1), "'%clock' is unknown"));
  EXPECT_TRUE(
      fails(run("bra Nowhere;", 1, 1), "the label 'Nowhere' is unknown"));
  EXPECT_TRUE(fails(run("{ trap;", 1, 1), "expected '}'"));
  EXPECT_TRUE(fails(run("trap;", 1, 1), "the kernel trapped"));
}
