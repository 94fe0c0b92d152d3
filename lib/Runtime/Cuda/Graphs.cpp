//===- Graphs.cpp - Launching kernels as graphs ---------------------------===//
//
// The host code runs in every call, which is cheap, and its launches are only
// noted. At a wait and at the end they go out as one graph, in which the nodes
// whose parameters have changed are updated. So new addresses and new counts
// need neither a new graph nor a copy.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Cuda/Queue.h"

#include "TensorDialect/ABI/Workspace.h"

#include <cstring>
#include <list>

using namespace mlir::td::runtime;

/// For each function. The one that was used longest ago makes room.
static constexpr size_t kMaxGraphs = 32;

namespace {

struct NotedLaunch {
  Handle kernel;
  std::array<int64_t, 3> grid, block;
  std::vector<std::array<std::byte, kParameterBytes>> slots;

  bool operator==(const NotedLaunch &) const = default;

  /// The driver copies the parameters before `use` returns.
  template <typename Use>
  CudaDriver::Result withNode(Use use) {
    std::vector<void *> pointers;
    pointers.reserve(slots.size());
    for (auto &slot : slots)
      pointers.push_back(slot.data());
    CudaDriver::KernelNode node =
        toNode(kernel, {grid, block, pointers.data()});
    return use(&node);
  }
};

struct CachedGraph {
  CachedGraph(std::shared_ptr<CudaContext> context, uint64_t key, Handle stream)
      : context(std::move(context)), key(key), stream(stream) {}
  CachedGraph(const CachedGraph &) = delete;
  ~CachedGraph() {
    if (executable)
      context->enterRelaxed()->graphExecDestroy(executable);
    if (graph)
      context->enterRelaxed()->graphDestroy(graph);
  }

  CudaDriver::Result build(std::vector<NotedLaunch> wanted) {
    launches = std::move(wanted);
    CudaContext::Scope driver = context->enter();
    CudaDriver::Result result = driver->graphCreate(&graph, 0);
    nodes.resize(launches.size());
    for (size_t i = 0; i < nodes.size() && result == CudaDriver::kSuccess; ++i)
      result = launches[i].withNode([&](const CudaDriver::KernelNode *node) {
        return driver->graphAddKernelNode(&nodes[i], graph,
                                          i == 0 ? nullptr : &nodes[i - 1],
                                          i == 0 ? 0 : 1, node);
      });
    return result == CudaDriver::kSuccess
               ? driver->graphInstantiateWithFlags(&executable, graph, 0)
               : result;
  }

  CudaDriver::Result update(std::vector<NotedLaunch> wanted,
                            std::atomic<int64_t> &updates) {
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (launches[i] == wanted[i])
        continue;
      CudaDriver::Result result =
          wanted[i].withNode([&](const CudaDriver::KernelNode *node) {
            return context->enter()->graphExecKernelNodeSetParams(
                executable, nodes[i], node);
          });
      if (result != CudaDriver::kSuccess)
        return result;
      launches[i] = std::move(wanted[i]);
      ++updates;
    }
    return CudaDriver::kSuccess;
  }

  std::shared_ptr<CudaContext> context;
  uint64_t key;
  Handle stream, graph = nullptr, executable = nullptr;
  std::vector<NotedLaunch> launches;
  std::vector<Handle> nodes;
};

/// Memory is held until the call ends: another thread must not get a block that
/// a noted kernel has yet to use.
class GraphLauncher final : public StandIn {
public:
  GraphLauncher(CudaQueue &queue, const CallMode &mode)
      : StandIn(queue), store(*mode.graphs), key(mode.key) {}

  void *getWorkspace() override { return queue.getWorkspace(); }

  Status launch(void *kernel, const Launch &launch) override {
    NotedLaunch &note =
        noted.emplace_back(NotedLaunch{kernel, launch.grid, launch.block, {}});
    note.slots.resize(launch.numSlots);
    for (size_t i = 0; i < launch.numSlots; ++i)
      std::memcpy(note.slots[i].data(), launch.parameters[i], kParameterBytes);
    return {};
  }

  Status upload(void *to, const void *from, uint64_t bytes) override {
    return afterKernels([&] { return queue.upload(to, from, bytes); });
  }
  Status download(void *to, const void *from, uint64_t bytes) override {
    return afterKernels([&] { return queue.download(to, from, bytes); });
  }
  Status copy(void *to, const void *from, uint64_t bytes) override {
    return afterKernels([&] { return queue.copy(to, from, bytes); });
  }
  Status synchronize() override {
    return afterKernels([&] { return queue.synchronize(); });
  }
  std::shared_ptr<const Mailbox> openMailbox() override {
    return queue.openMailbox();
  }
  Status await(const Mailbox &mailbox) override {
    return afterKernels([&] { return queue.await(mailbox); });
  }
  Status finishCall() override {
    Status flushed = afterKernels([] { return Status(); });
    Status finished = queue.finishCall();
    return flushed.failed() ? flushed : finished;
  }

private:
  template <typename Work>
  Status afterKernels(Work work) {
    Status status =
        noted.empty()
            ? Status()
            : context.check(flush(), "cannot launch a graph of kernels");
    return status.failed() ? status : work();
  }

  CudaDriver::Result flush() {
    using Graphs = std::list<CachedGraph>;
    std::vector<NotedLaunch> wanted = std::exchange(noted, {});
    ++key;
    std::scoped_lock lock(store.mutex);
    if (!store.graphs)
      store.graphs = std::make_shared<Graphs>();
    Graphs &graphs = *static_cast<Graphs *>(store.graphs.get());
    auto found = std::ranges::find_if(graphs, [&](const CachedGraph &graph) {
      return graph.key == key && graph.stream == queue.getStream() &&
             std::ranges::equal(graph.launches, wanted, {},
                                &NotedLaunch::kernel, &NotedLaunch::kernel);
    });
    CudaDriver::Result result = CudaDriver::kSuccess;
    if (found != graphs.end()) {
      graphs.splice(graphs.begin(), graphs, found);
      result = graphs.front().update(std::move(wanted), store.updates);
    } else {
      if (graphs.size() == kMaxGraphs)
        graphs.pop_back();
      result = graphs.emplace_front(queue.context, key, queue.getStream())
                   .build(std::move(wanted));
      ++store.built;
    }
    if (result != CudaDriver::kSuccess) {
      graphs.pop_front();
      return result;
    }
    ++store.launches;
    return context.enter()->graphLaunch(graphs.front().executable,
                                        queue.getStream());
  }

  GraphStore &store;
  /// Of the arguments' layouts, and of the place in the call.
  uint64_t key;
  std::vector<NotedLaunch> noted;
};

} // namespace

std::unique_ptr<Device>
mlir::td::runtime::createGraphLauncher(CudaQueue &queue, const CallMode &mode) {
  return std::make_unique<GraphLauncher>(queue, mode);
}
