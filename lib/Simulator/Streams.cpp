//===- Streams.cpp - Streams, capture and graphs --------------------------===//

#include "Simulator/Streams.h"

#include <algorithm>
#include <bit>

namespace mlir::td::sim {

static constexpr Streams::Result kDone = CudaDriver::kSuccess;

Streams::Handle Streams::createHandle() {
  return std::bit_cast<Handle>(++handles);
}

Streams::Result Streams::refuse(Stream &captured, const std::string &what) {
  captured.status = CudaDriver::kCaptureFailed;
  return fail(CudaDriver::kCaptureUnsupported,
              what + " is not permitted when a stream is capturing");
}

Streams::Result Streams::find(Handle handle, Stream *&stream) {
  auto found = streams.find(handle);
  if (found == streams.end())
    return fail(CudaDriver::kInvalidHandle, "invalid stream handle");
  stream = &found->second;
  // The default stream waits for every blocking one.
  for (auto &[other, state] : streams)
    if (!handle && state.isBlocking && state.status == CudaDriver::kCapturing)
      return refuse(state, "work on the default stream");
  if (stream->status == CudaDriver::kCaptureFailed)
    return fail(CudaDriver::kCaptureInvalidated,
                "an earlier error has invalidated the capture");
  return kDone;
}

Streams::Result Streams::create(Handle *stream, unsigned flags) {
  streams[ *stream = createHandle()].isBlocking =
      (flags & CudaDriver::kNonBlocking) == 0;
  return kDone;
}

Streams::Result Streams::destroy(Handle stream) {
  return stream && streams.erase(stream) != 0
             ? kDone
             : fail(CudaDriver::kInvalidHandle, "invalid stream handle");
}

Streams::Result Streams::synchronize(Handle handle) {
  Stream *stream = nullptr;
  if (Result result = find(handle, stream); result != kDone)
    return result;
  return stream->graph ? refuse(*stream, "a wait") : checkUnsafeCall("a wait");
}

Streams::Result Streams::synchronizeAll() {
  for (auto &[handle, stream] : streams)
    if (stream.graph)
      return refuse(stream, "a wait for the device");
  return kDone;
}

Streams::Result Streams::enqueue(Handle handle, Work work) {
  Stream *stream = nullptr;
  if (Result result = find(handle, stream); result != kDone)
    return result;
  if (!stream->graph)
    return work();
  graphs[stream->graph].nodes.emplace_back(createHandle(), std::move(work));
  return kDone;
}

Streams::Result Streams::checkUnsafeCall(const char *call) {
  if (modes.contains(std::this_thread::get_id()))
    return kDone;
  for (auto &[handle, stream] : streams)
    if (stream.graph && stream.mode != CudaDriver::kRelaxedCapture)
      return refuse(stream, call);
  return kDone;
}

Streams::Result Streams::exchangeMode(int *mode) {
  auto old = modes.extract(std::this_thread::get_id());
  if (*mode == CudaDriver::kRelaxedCapture)
    modes[std::this_thread::get_id()] = *mode;
  *mode = old ? old.mapped() : CudaDriver::kGlobalCapture;
  return kDone;
}

Streams::Result Streams::beginCapture(Handle handle, int mode) {
  if (!handle)
    return fail(CudaDriver::kCaptureUnsupported,
                "the default stream cannot be captured");
  Stream *stream = nullptr;
  if (Result result = find(handle, stream); result != kDone)
    return result;
  if (stream->graph)
    return fail(CudaDriver::kIllegalState, "the stream is capturing already");
  stream->status = CudaDriver::kCapturing;
  stream->mode = mode;
  return createGraph(&stream->graph, 0);
}

Streams::Result Streams::endCapture(Handle handle, Handle *graph) {
  auto found = streams.find(handle);
  if (found == streams.end() || !found->second.graph)
    return fail(CudaDriver::kIllegalState, "the stream is not capturing");
  *graph = std::exchange(found->second.graph, nullptr);
  if (std::exchange(found->second.status, CudaDriver::kNotCapturing) ==
      CudaDriver::kCapturing)
    return kDone;
  graphs.erase(std::exchange(*graph, nullptr));
  return fail(CudaDriver::kCaptureInvalidated,
              "an earlier error has invalidated the capture");
}

Streams::Result Streams::getCaptureInfo(Handle handle, int *status, uint64_t *,
                                        Handle *graph, const Handle **,
                                        size_t *) {
  auto found = streams.find(handle);
  if (found == streams.end())
    return fail(CudaDriver::kInvalidHandle, "invalid stream handle");
  *status = found->second.status;
  if (graph)
    *graph = found->second.graph;
  return kDone;
}

Streams::Graph *Streams::findGraph(Handle handle, bool isExecutable) {
  auto found = graphs.find(handle);
  if (found != graphs.end() && found->second.isExecutable == isExecutable)
    return &found->second;
  fail(CudaDriver::kInvalidValue, "invalid graph handle");
  return nullptr;
}

Streams::Result Streams::createGraph(Handle *graph, unsigned) {
  graphs[ *graph = createHandle()] = {};
  return kDone;
}

Streams::Result Streams::addNode(Handle *node, Handle handle,
                                 const Handle *dependencies, size_t count,
                                 Work work) {
  Graph *graph = findGraph(handle, /*isExecutable=*/false);
  if (!graph)
    return CudaDriver::kInvalidValue;
  // A node runs as early as it may, so that a missing dependency shows.
  auto place = graph->nodes.begin();
  for (auto other = place; other != graph->nodes.end(); ++other)
    if (std::count(dependencies, dependencies + count, other->first) != 0)
      place = other + 1;
  graph->nodes.emplace(place, *node = createHandle(), std::move(work));
  return kDone;
}

Streams::Result Streams::instantiate(Handle *executable, Handle handle,
                                     unsigned long long) {
  Graph *graph = findGraph(handle, /*isExecutable=*/false);
  if (!graph)
    return CudaDriver::kInvalidValue;
  graphs[ *executable = createHandle()] = {true, graph->nodes, graph->objects};
  return kDone;
}

Streams::Result Streams::setNode(Handle executable, Handle node, Work work) {
  Graph *graph = findGraph(executable, /*isExecutable=*/true);
  if (!graph)
    return CudaDriver::kInvalidValue;
  auto found =
      std::ranges::find(graph->nodes, node, &std::pair<Handle, Work>::first);
  if (found == graph->nodes.end())
    return fail(CudaDriver::kInvalidValue, "the graph has no such node");
  found->second = std::move(work);
  return kDone;
}

Streams::Result Streams::launchGraph(Handle executable, Handle handle) {
  Graph *graph = findGraph(executable, /*isExecutable=*/true);
  Stream *stream = nullptr;
  Result result = graph ? find(handle, stream) : CudaDriver::kInvalidValue;
  if (result != kDone)
    return result;
  if (stream->graph)
    return refuse(*stream, "launching a graph");
  for (size_t index = 0; index < graph->nodes.size() && result == kDone;
       ++index)
    result = graph->nodes[index].second();
  return result;
}

Streams::Result Streams::destroyGraph(Handle graph) {
  return graphs.erase(graph) != 0
             ? kDone
             : fail(CudaDriver::kInvalidValue, "invalid graph handle");
}

Streams::Result Streams::createObject(Handle *object, void *pointer,
                                      void (*destroy)(void *), unsigned,
                                      unsigned) {
  objects[ *object = createHandle()] = {pointer, destroy};
  return kDone;
}

/// It always takes over the caller's reference.
Streams::Result Streams::retainObject(Handle handle, Handle object, unsigned,
                                      unsigned) {
  Graph *graph = findGraph(handle, /*isExecutable=*/false);
  if (!graph || !objects.contains(object))
    return fail(CudaDriver::kInvalidValue, "invalid graph or object handle");
  graph->objects.push_back(std::move(objects.extract(object).mapped()));
  return kDone;
}

} // namespace mlir::td::sim
