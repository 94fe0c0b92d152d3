//===- cub.cu - CUB's selection and sort, as peers ------------------------===//
//
// Without `room`, each function only says how many bytes of it are needed.
//
//===----------------------------------------------------------------------===//

#include <cstdint>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>
#include <thrust/iterator/counting_iterator.h>

struct IsPositive {
  __device__ bool operator()(float x) const { return x > 0; }
};

extern "C" int64_t selectFlagged(void *room, const bool *flags, int64_t *kept,
                                 int64_t *count, int64_t length,
                                 cudaStream_t stream) {
  size_t bytes = SIZE_MAX;
  cub::DeviceSelect::Flagged(room, bytes, thrust::counting_iterator<int64_t>(0),
                             flags, kept, count, length, stream);
  return bytes;
}

extern "C" int64_t selectPositive(void *room, const float *values, float *kept,
                                  int64_t *count, int64_t length,
                                  cudaStream_t stream) {
  size_t bytes = SIZE_MAX;
  cub::DeviceSelect::If(room, bytes, values, kept, count, length, IsPositive(),
                        stream);
  return bytes;
}

extern "C" int64_t sortKeys(void *room, int64_t roomBytes, const float *keys,
                            float *sorted, int32_t length,
                            cudaStream_t stream) {
  size_t bytes = roomBytes;
  cub::DeviceRadixSort::SortKeys(room, bytes, keys, sorted, length, 0, 32,
                                 stream);
  return bytes;
}
