//===- JointLaunch.cpp - Several tasks in one parallel loop ---------------===//

#include "Codegen/CPU/Builder/JointLaunch.h"

#include "Codegen/Builder/RuntimeCalls.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

void cpu::launchJointly(CpuHostBuilder &host, size_t count, Expr bytes,
                        function_ref<void(size_t)> emit) {
  if (count == 0)
    return;
  if (count == 1)
    return emit(0);
  // A task's function, its environment, and the number of its items.
  constexpr int64_t kEntryBytes = 24;
  int64_t tableBytes = static_cast<int64_t>(count) * kEntryBytes;
  Ptr table(host, allocateOnStack(host, tableBytes, 8));
  bool canFail = false;
  for (size_t number : llvm::seq(count)) {
    host.defer = [&](Ptr function, Ptr environment, Val items, bool mayFail) {
      Ptr entry = table + static_cast<int64_t>(number) * kEntryBytes;
      entry.store(function.getAddress());
      (entry + 8).store(environment.getAddress());
      (entry + 16).store(items);
      canFail |= mayFail;
    };
    emit(number);
  }
  host.defer = nullptr;

  // The product of two such numbers fits.
  Expr shares = minimum(divideUp(bytes, host.target.getGrainBytes()),
                        Expr(int64_t{1} << 31));
  Val entries = table.getAddress();
  TaskBuilder task(host, "together");
  Type number = task.getI64Type();
  auto type = LLVM::LLVMFunctionType::get(
      task.getType<LLVM::LLVMVoidType>(),
      {task.getType<LLVM::LLVMPointerType>(), number, number});
  task.loop(task.begin, task.end, 1, [&](Val share) {
    task.loop(task.i64(0), task.i64(tableBytes), kEntryBytes, [&](Val offset) {
      Ptr entry = task.toPointer(task.capture(entries) + offset);
      Val items = (entry + 16).load(number), all = task.get(shares);
      auto getStart = [&](Val of) {
        return items / all * of + items % all * of / all;
      };
      Val first = getStart(share), last = getStart(share + 1);
      task.when(first < last, [&] {
        SmallVector<Value> operands = {task.toPointer(entry.load(number)),
                                       task.toPointer((entry + 8).load(number)),
                                       first, last};
        LLVM::CallOp::create(task, type, operands);
      });
    });
  });
  task.run(shares, host.target.getGrainBytes());
  if (canFail)
    host.call(Export::CheckFaults, {});
}
