//===- Fuser.h - Grouping ops into kernels ----------------------*- C++ -*-===//

#ifndef TENSORDIALECT_DIALECT_TRANSFORMS_FUSER_H
#define TENSORDIALECT_DIALECT_TRANSFORMS_FUSER_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Error.h"

#include <mutex>

namespace mlir::td {

struct FusionSettings {
  /// The names of ops that never join a group.
  llvm::StringSet<> skipped;
  /// Whether one op alone forms a group.
  bool singleton = false;
  /// Whether groups that read the same tensor merge.
  bool horizontal = true;

  /// Why `op` cannot join a group; empty if it can.
  StringRef findObstacle(Operation *op) const;
};

/// Makes `td.fusion` groups. Any thread may call any method; a run keeps the
/// settings that it started with.
class Fuser {
public:
  explicit Fuser(MLIRContext *context) : context(context) {}

  /// Returns whether the op named `name` was on the skip list, and with `flip`,
  /// changes that. A name that the context does not know is an error.
  llvm::Expected<bool> skipOp(StringRef name, bool flip = true);
  /// Both return the old value.
  bool setSingletonFusion(bool enabled);
  bool setHorizontalFusion(bool enabled);

  struct Verdict {
    /// Why not; empty if it can.
    StringRef reason;
    explicit operator bool() const { return reason.empty(); }
  };
  Verdict canFuse(Operation *op) const;

  /// Groups the ops under `root`, after dissolving any groups there.
  void fuse(Operation *root) const;

private:
  MLIRContext *context;
  mutable std::mutex mutex;
  FusionSettings settings;
};

/// Puts the ops of each group under `root` back in its place.
void inlineFusions(Operation *root);

} // namespace mlir::td

#endif // TENSORDIALECT_DIALECT_TRANSFORMS_FUSER_H
