//===- Compiler.h - Compiling from C ----------------------------*- C++ -*-===//
//
// These functions are in libTensorDialect, which holds its own LLVM and exports
// none of it.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_CAPI_COMPILER_H
#define TENSORDIALECT_CAPI_COMPILER_H

// NOLINTBEGIN(modernize-*): this is C.

#include "TensorDialect/CAPI/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TdCompileOptions {
  /// What errors call the source; and its function, by default `main` or the
  /// only public one.
  const char *name, *entry;
  /// The folder of the disk cache, or null for none; and its bound.
  const char *cacheFolder;
  uint64_t cacheBytes;
  /// For bounded mode: the most rows in a selection, or -1 for its mask's size.
  int64_t capacity;
  /// Beside the declared and the general variant.
  int32_t maxVariants;
  /// After this many calls with the same sizes and strides, they get a variant
  /// of their own, which is compiled in the background; with 0, never.
  int32_t specializesAfter;
  bool optimizes, isBounded;
  /// Null, or the options of `--td-fuse`, such as `skip=td.tile singleton`.
  const char *fusion;
  /// Null, or the schedules to prefer, such as `staged_narrow,stream:loads=2`.
  const char *schedule;
  void *reserved[6];
} TdCompileOptions;

TD_API TdCompileOptions tdCompileOptionsDefault(void);

/// `source` is MLIR text or bytecode. The function takes arguments of any
/// strides. `options` may be null.
TD_API TdError *tdCompile(const char *source, size_t size, TdDevice device,
                          const TdCompileOptions *options,
                          TdFunction **function);

typedef struct TdCosts {
  int64_t kernels, hostWaits;
  int64_t reserved[8];
} TdCosts;

/// What the function would cost on a GPU, as `--td-report` counts. It needs
/// none.
TD_API TdError *tdReportCosts(const char *source, size_t size,
                              const TdCompileOptions *options, TdCosts *costs);

/// The same. It also hands `write` each choice of a schedule, and why the other
/// schedules have lost.
TD_API TdError *tdReportSchedules(const char *source, size_t size,
                                  const TdCompileOptions *options,
                                  TdCosts *costs,
                                  void (*write)(void *user, const char *chosen,
                                                const char *lost),
                                  void *user);

/// Those choices for this CPU.
TD_API TdError *tdReportCpuSchedules(
    const char *source, size_t size, const TdCompileOptions *options,
    void (*write)(void *user, const char *chosen, const char *lost),
    void *user);

/// Keeps a text, such as the schedule that has run fastest, in the disk cache.
/// The entry holds for this CPU and this build of the compiler.
TD_API void tdCacheStore(const char *folder, uint64_t cacheBytes,
                         const char *key, const char *text);
/// Hands `write` that text, if the cache still has it.
TD_API void tdCacheFind(const char *folder, const char *key,
                        void (*write)(void *user, const char *text),
                        void *user);

/// Runs passes, such as `td-optimize,td-to-gpu`, and hands `write` the module.
TD_API TdError *tdRunPasses(
    const char *source, size_t size, const char *name, const char *pipeline,
    void (*write)(void *user, const char *text, size_t size), void *user);

/// The same, in MLIR's generic form, with no aliases.
TD_API TdError *tdRunPassesGeneric(
    const char *source, size_t size, const char *name, const char *pipeline,
    void (*write)(void *user, const char *text, size_t size), void *user);

/// The `main` of the tool that `argv[0]` names, such as `tensor-opt`. It takes
/// over the process's signal handlers and standard streams.
TD_API int tdRunTool(int argc, char **argv);

#ifdef __cplusplus
}
#endif

// NOLINTEND(modernize-*)

#endif // TENSORDIALECT_CAPI_COMPILER_H
