//===- Artifact.h - A compiled function, as bytes ---------------*- C++ -*-===//

#ifndef TENSORDIALECT_RUNTIME_ARTIFACT_H
#define TENSORDIALECT_RUNTIME_ARTIFACT_H

#include "TensorDialect/Runtime/Guard.h"

#include <string_view>

namespace mlir::td::runtime {

struct Artifact {
  struct Cubin {
    /// 90 for sm_90.
    int64_t chip = 0;
    std::string image;
  };
  struct Kernels {
    std::string name, ptx;
    std::vector<Cubin> cubins = {};
  };

  std::vector<Guard> arguments, results;
  bool isForGpu = false;
  /// The x86-64 level that the host code needs, from 1 to 4; else 0.
  int64_t cpuLevel = 0;
  std::vector<Kernels> kernels;
  /// The host code as an object file, unless a shared library holds it.
  std::string object;

  /// In the format of `TD_ABI_VERSION`, with a checksum.
  std::string serialize() const;
  static Status deserialize(std::string_view bytes, Artifact &artifact);
};

/// An error if this runtime cannot load the artifacts of `version`.
Status checkAbiVersion(int64_t version);
/// This machine's level, as in `Artifact::cpuLevel`.
int64_t getCpuLevel();

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_RUNTIME_ARTIFACT_H
