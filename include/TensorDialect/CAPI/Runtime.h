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

#include "TensorDialect/ABI/Types.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TD_API __attribute__((visibility("default")))

/// A function that can fail returns one of these, or null. The caller destroys
/// it.
typedef struct TdError TdError;
TD_API const char *tdErrorMessage(const TdError *error);
/// One of `TD_ERROR_...`, or the `abi.code` of the `cf.assert` that has failed.
TD_API int32_t tdErrorCode(const TdError *error);
/// Whether a call was refused because an argument or a supplied output does not
/// fit the function.
TD_API bool tdErrorIsMisuse(const TdError *error);
TD_API void tdErrorDestroy(TdError *error);

/// The GPU of this thread's CUDA context; the first if it has none.
TD_API TdDevice tdCurrentGpu(void);

TD_API void tdStorageRelease(TdStorage *storage);

/// The `owner` of the memory if `allocator` has given it, or else null.
TD_API void *tdStorageOwner(const TdStorage *storage,
                            const TdAllocator *allocator);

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
/// Whether a call writes that argument, which must then overlap no other, nor
/// itself.
TD_API bool tdFunctionUpdatesArgument(const TdFunction *function, size_t index);
/// It first waits for a variant that is being compiled in the background.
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
