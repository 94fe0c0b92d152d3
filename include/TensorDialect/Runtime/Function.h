//===- Function.h - A compiled function, loaded on a device -----*- C++ -*-===//

#ifndef TENSORDIALECT_RUNTIME_FUNCTION_H
#define TENSORDIALECT_RUNTIME_FUNCTION_H

#include "TensorDialect/Runtime/Artifact.h"

#include <map>

namespace mlir::td::runtime {

struct Call;
class SpareOutputs;

/// Any thread may call it. The device must outlive it, and its results.
class Callable {
public:
  virtual ~Callable() = default;

  virtual std::span<const Guard> getArguments() const = 0;
  virtual std::span<const Guard> getResults() const = 0;
  /// Adds to `statistics`.
  virtual void count(TdStatistics &statistics) const = 0;
  /// As `tdFunctionCall`. A result's `storage` is a `Storage` from `new`.
  virtual Status call(std::span<const TdTensor> arguments, TdTensor *results,
                      const TdCallOptions &options) = 0;
};

/// One variant: it takes the arguments that comply with its guards.
class Function final : public Callable,
                       public std::enable_shared_from_this<Function> {
public:
  using Entry = void (*)(Call *, void **arguments, void **results);

  /// `code` keeps `entry` alive. If it is null, the destructor waits for the
  /// kernels, whose messages lie beside `entry`.
  static Status load(const Artifact &artifact, Entry entry,
                     std::shared_ptr<void> code, Device &device,
                     std::shared_ptr<Function> &function);
  ~Function() override;

  std::span<const Guard> getArguments() const override { return arguments; }
  std::span<const Guard> getResults() const override { return results; }
  void count(TdStatistics &statistics) const override;
  Status call(std::span<const TdTensor> values, TdTensor *returned,
              const TdCallOptions &options) override;

  /// Whether there are as many values as arguments, and each complies.
  bool takes(std::span<const TdTensor> values, const TdCallOptions &options,
             std::string *why = nullptr) const;

  /// For compiled code. The texts and the data are its own, and never move.
  Status findKernel(const char *library, const char *name, void *&kernel);
  Status getConstant(const void *data, uint64_t bytes, Storage &storage);

private:
  explicit Function(Device &device);
  Status run(Device &queue, std::span<const TdTensor> values,
             TdTensor *returned, const TdCallOptions &options);
  Status runOnCopies(Device &queue, std::span<const TdTensor> values,
                     TdTensor *returned, const TdCallOptions &options);

  Device &device;
  std::vector<Guard> arguments, results;
  Entry entry = nullptr;
  std::shared_ptr<void> code;

  Mutex mutex;
  std::map<const void *, Storage> constants;
  std::unique_ptr<SpareOutputs> spares;
  std::map<std::string, std::unique_ptr<KernelLibrary>, std::less<>> libraries;
  std::map<const char *, void *> kernels;
  GraphStore graphs;
  std::atomic<uint64_t> peakBytes = 0;
};

/// A hash of the sizes and the strides.
uint64_t hashLayouts(std::span<const TdTensor> tensors);

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_RUNTIME_FUNCTION_H
