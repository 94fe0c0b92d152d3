//===- Runtime.h - Running compiled functions from C ------------*- C++ -*-===//
//
// libTensorDialectRuntime has these functions, and needs no LLVM.
// libTensorDialect has them too. Any thread may call any of them.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_CAPI_RUNTIME_H
#define TENSORDIALECT_CAPI_RUNTIME_H

// NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming):
// this is C.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TD_API __attribute__((visibility("default")))

/// A runtime loads the artifacts of its own version, and of all earlier ones.
#define TD_ABI_VERSION 2
#define TD_MAX_RANK 32
/// In a `TdParameter`: any size, or any stride.
#define TD_DYNAMIC INT64_MIN
/// Smaller temporaries never come from a caller's pool.
#define TD_POOLED_TEMPORARY_BYTES (1 << 20)

/// A function that can fail returns one of these, or null. The caller destroys
/// it.
typedef struct TdError TdError;
TD_API const char *tdErrorMessage(const TdError *error);
/// Whether a call was refused because an argument or a supplied output does not
/// fit the function.
TD_API bool tdErrorIsMisuse(const TdError *error);
TD_API void tdErrorDestroy(TdError *error);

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
/// The GPU of this thread's CUDA context; the first if it has none.
TD_API TdDevice tdCurrentGpu(void);

/// Keeps the memory of a result alive.
typedef struct TdStorage TdStorage;
TD_API void tdStorageRelease(TdStorage *storage);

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
/// The `owner` of the memory if `allocator` has given it, or else null.
TD_API void *tdStorageOwner(const TdStorage *storage,
                            const TdAllocator *allocator);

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

typedef struct TdFunction TdFunction;

/// The artifact's library must stay loaded while the function lives.
TD_API TdError *tdFunctionLoad(const TdArtifact *artifact, TdDevice device,
                               TdFunction **function);
/// Results stay valid.
TD_API void tdFunctionDestroy(TdFunction *function);

TD_API size_t tdFunctionNumArguments(const TdFunction *function);
TD_API size_t tdFunctionNumResults(const TdFunction *function);
TD_API TdParameter tdFunctionArgument(const TdFunction *function, size_t index);
TD_API TdParameter tdFunctionResult(const TdFunction *function, size_t index);
TD_API TdStatistics tdFunctionStatistics(const TdFunction *function);

/// `results` has room for each result, and `options` may be null. A GPU may
/// still be at work when this returns.
TD_API TdError *tdFunctionCall(TdFunction *function, const TdTensor *arguments,
                               size_t numArguments, TdTensor *results,
                               const TdCallOptions *options);

/// Waits for a stream, and reports a check that one of its kernels has failed.
TD_API TdError *tdSynchronize(TdDevice device, void *stream);

/// Frees the memory that the runtime's pools keep for reuse, on all devices.
/// What has been idle for some seconds is freed without this.
TD_API void tdEmptyCache(void);

/// A long call or compilation runs `hook` on its caller's thread, up to ten
/// times a second. If that returns true, it stops and fails. Null removes it.
TD_API void tdSetInterruptHook(bool (*hook)(void));

/// From now on the CPU's kernels run on the threads of the OpenMP runtime that
/// the loaded `library` links, and on as many as that would use. Its idle
/// threads spin, and would otherwise take the cores from ours.
TD_API TdError *tdShareThreads(const char *library);

/// Why `tensor` cannot take the variant that is made for `profiled`; or null.
TD_API TdError *tdComplyWith(const TdTensor *tensor, const TdTensor *profiled);

#ifdef __cplusplus
}
#endif

// NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming)

#endif // TENSORDIALECT_CAPI_RUNTIME_H
