//===- Types.h - The data that callers and the runtime share ----*- C++ -*-===//

#ifndef TENSORDIALECT_ABI_TYPES_H
#define TENSORDIALECT_ABI_TYPES_H

// NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming):
// this is C.

#include <stdbool.h>
#include <stdint.h>

/// A runtime loads the artifacts of its own version, and of all earlier ones.
#define TD_ABI_VERSION 2
#define TD_MAX_RANK 32
/// In a `TdParameter`: any size, or any stride.
#define TD_DYNAMIC INT64_MIN
/// Smaller temporaries never come from a caller's pool.
#define TD_POOLED_TEMPORARY_BYTES (1 << 20)

/// What kind of failure an error is.
enum {
  /// Memory, a device or a file has failed.
  TD_ERROR_SYSTEM = 1,
  /// The source cannot be parsed or compiled.
  TD_ERROR_SOURCE = 2,
  /// An argument or a supplied output does not fit the function.
  TD_ERROR_MISUSE = 3,
  TD_ERROR_INTERRUPTED = 4,
  /// An index is out of range.
  TD_ERROR_INDEX = 5,
  /// Any other check of the program has failed.
  TD_ERROR_CHECK = 6,
  /// Programs can use the codes from here on for their own assertions.
  TD_ERROR_FIRST_CUSTOM = 1000
};

/// The codes are DLPack's, where 7 to 14 are the 8-bit floats.
enum {
  TD_INT = 0,
  TD_UINT = 1,
  TD_FLOAT = 2,
  TD_BFLOAT = 4,
  TD_COMPLEX = 5,
  TD_BOOL = 6
};
typedef struct TdDType {
  uint8_t code, bits;
} TdDType;

/// The types are DLPack's too.
enum { TD_CPU = 1, TD_CUDA = 2, TD_GPU_SIM = 12 };
typedef struct TdDevice {
  int32_t type, index;
} TdDevice;

/// Keeps the memory of a result alive.
typedef struct TdStorage TdStorage;

/// A number is a tensor of rank 0 on the CPU.
typedef struct TdTensor {
  /// The first element.
  void *data;
  TdDType dtype;
  TdDevice device;
  int32_t rank;
  /// For a result: its storage, which the caller releases; or null, and the
  /// argument that it is a view of, or -1 for an output that the caller
  /// supplied.
  int32_t argument;
  TdStorage *storage;
  /// Strides count elements, and may be 0 or negative.
  int64_t sizes[TD_MAX_RANK], strides[TD_MAX_RANK];
} TdTensor;

typedef struct TdOutputRequest {
  /// A temporary has the number -1, and no shape.
  int32_t result, rank;
  /// The result's final shape. A pool may be given a larger one.
  const int64_t *sizes;
  uint64_t bytes, alignment;
  TdDevice device;
  /// The memory is written in the order of this stream.
  void *stream;
  TdDType dtype;
} TdOutputRequest;

typedef struct TdAllocator {
  void *user;
  /// Null means failure. `owner` may be set to anything that `release` needs.
  void *(*allocate)(void *user, const TdOutputRequest *request, void **owner);
  /// Called when the last result in the memory is released. It may be null.
  void (*release)(void *user, void *memory, void *owner);
} TdAllocator;

enum {
  /// Each call's results have memory of their own.
  TD_OUTPUTS_FRESH,
  /// The same, but each call allocates for the next after it has launched.
  TD_OUTPUTS_PREALLOCATED,
  /// A call overwrites the results of this thread's last one, if they fit.
  TD_OUTPUTS_REUSED
};

/// All zeros are the defaults. New fields take the place of reserved ones.
typedef struct TdCallOptions {
  /// A `CUstream`; null is the default stream.
  void *stream;
  /// For the results whose sizes depend on the data, or for all fresh ones.
  const TdAllocator *allocator;
  /// Null, or for each result null or the memory to write it to.
  const TdTensor *const *supplied;
  int32_t outputs;
  bool allocatesAll;
  /// Launch the kernels between two waits as one CUDA graph.
  bool usesGraphs;
  /// Trust that the arguments comply with the variant that ran last.
  bool skipsGuards;
  /// The tensors are in host memory, and are copied to a GPU and back.
  bool isOnHost;
  /// Unless it is 0, results of more bytes come from the runtime's pool and not
  /// from the allocator.
  uint64_t allocatorLimit;
  /// A framework's memory, which takes the place of the runtime's pool for all
  /// results and for large temporaries. It may reuse a block as soon as that is
  /// released, in the order of `stream`.
  const TdAllocator *pool;
  void *reserved[6];
} TdCallOptions;

typedef struct TdParameter {
  TdDType dtype;
  bool isTensor, isDataDependent;
  int32_t rank;
  const int64_t *sizes;
  /// Null, or for a result that bounded mode has padded: where the last result
  /// holds each true size, or -1.
  const int64_t *trueSizes;
} TdParameter;

typedef struct TdStatistics {
  /// The variants that are compiled, and how many of them came from the disk.
  int64_t variants, cacheHits;
  int64_t graphsBuilt, graphLaunches, graphUpdates;
  /// The most memory that one call has held at a time, its results included.
  int64_t peakBytes;
  int64_t reserved[7];
} TdStatistics;

/// What a library from `tensor-compile --emit=shared` exports.
typedef struct TdArtifact {
  uint32_t abiVersion;
  uint64_t size;
  const void *data;
  void (*entry)(void);
} TdArtifact;

// NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming)

#endif // TENSORDIALECT_ABI_TYPES_H
