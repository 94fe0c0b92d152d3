//===- CpuDevice.cpp - Host memory and threads ----------------------------===//

#include "TensorDialect/Runtime/Device.h"

#include "Runtime/Cpu/ThreadPool.h"
#include "Runtime/Memory/BlockCache.h"

#include <cstdlib>
#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

using namespace mlir::td::runtime;

static constexpr uint64_t kHugePage = uint64_t{2} << 20;

static void *acquire(uint64_t bytes) {
  void *block = nullptr;
  if (posix_memalign(&block, bytes < kHugePage ? 64 : kHugePage, bytes) != 0)
    return nullptr;
  // One fault and one TLB entry then serve 512 pages. It is only advice.
  if (bytes >= kHugePage)
    madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

static void releasePages(void *block, uint64_t bytes) {
  // The C library would keep those of a block within its heap.
  auto page = static_cast<uint64_t>(getpagesize());
  uint64_t skipped = -reinterpret_cast<uintptr_t>(block) % page;
  if (bytes >= 32 * page)
    madvise(static_cast<char *>(block) + skipped,
            (bytes - skipped) / page * page, MADV_DONTNEED);
  std::free(block);
}

namespace {
class CpuDevice final : public Device {
public:
  explicit CpuDevice(unsigned threads) : pool(threads) {}

  std::string getName() const override {
    return "CPU, " + std::to_string(pool.getSize()) +
           (pool.getSize() == 1 ? " thread" : " threads");
  }

  int getMultiprocessors() const override { return pool.countThreads(); }

  Status allocate(uint64_t bytes, Storage &storage) override {
    return cache.allocate(bytes, storage);
  }
  Status upload(void *to, const void *from, uint64_t bytes) override {
    return copy(to, from, bytes);
  }
  Status download(void *to, const void *from, uint64_t bytes) override {
    return copy(to, from, bytes);
  }
  Status copy(void *to, const void *from, uint64_t bytes) override {
    std::memcpy(to, from, bytes);
    return {};
  }
  Status synchronize() override { return {}; }
  void emptyCache() override { cache.trim(0); }

  Status load(const std::string &, std::unique_ptr<KernelLibrary> &) override {
    return Status::error("the CPU cannot run GPU kernels; use the target cuda "
                         "or gpu-sim");
  }

  void parallelFor(Task task, void *environment, int64_t items,
                   int64_t grain) override {
    pool.run(task, environment, items, grain);
  }

private:
  BlockCache cache{acquire, releasePages, BlockCache::isWanted()};
  ThreadPool pool;
};
} // namespace

std::unique_ptr<Device> mlir::td::runtime::createCpuDevice(unsigned threads) {
  return std::make_unique<CpuDevice>(threads);
}

Device &mlir::td::runtime::getHostMemory() {
  // It is never destroyed, since results may outlive everything else.
  static Device &host = *createCpuDevice(1).release();
  return host;
}
