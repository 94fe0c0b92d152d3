//===- Catalog.h - The schedules, by name -----------------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_SCHEDULE_CATALOG_H
#define TENSORDIALECT_LIB_CODEGEN_SCHEDULE_CATALOG_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::td {

enum class Processor : uint8_t { Cpu, Gpu };

/// Where the preset is a power of two, every value must be one.
struct ScheduleParameter {
  StringLiteral name;
  int64_t preset, least, most;
};

struct ScheduleInfo {
  Processor processor;
  StringLiteral name;
  /// For remarks: when it is legal, and when it then pays.
  StringLiteral needs, pays;
  ArrayRef<ScheduleParameter> parameters = {};
};

ArrayRef<ScheduleInfo> getCatalog();

/// A schedule, as the nearest `td.schedule` on or around an op sets it up:
///
///   td.schedule = "staged_narrow, stream:loads=2"
///
/// prefers both schedules wherever they are legal, and the second with two
/// loads.
class Schedule {
public:
  Schedule(Processor processor, StringRef name, Operation *op);

  int64_t operator[](StringRef parameter) const;
  /// Such as `stream (loads=4)`.
  std::string spell() const;

  const ScheduleInfo *info;
  bool isPreferred = false;

private:
  SmallVector<int64_t, 4> values;
};

/// Reports what is wrong with any `td.schedule` under `root`.
LogicalResult verifyScheduleAttributes(Operation *root);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_SCHEDULE_CATALOG_H
