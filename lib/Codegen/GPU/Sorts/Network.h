//===- Network.h - A bitonic sort in a block's registers --------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_GPU_SORTS_NETWORK_H
#define TENSORDIALECT_LIB_CODEGEN_GPU_SORTS_NETWORK_H

#include "Codegen/GPU/Builder/GpuKernelBuilder.h"
#include "Codegen/Sorts/Sort.h"

namespace mlir::td::cuda {

/// Neighbouring threads form a team, which holds one row. An item is a key and
/// its position, so no two are equal, and the order is stable.
class Network {
public:
  /// One or two words of 64 bits.
  using Item = Vals;

  /// For rows of `length`, which has 32 bits and is the same in the block.
  Network(GpuKernelBuilder &k, const Sort &sort, int64_t perThread, Val length);

  /// The threads of a team: a power of two.
  static Expr getTeamSize(Expr length, int64_t perThread);

  /// Takes the first `count` of the items that `get` gives by their index, as a
  /// key and a position. It is called for a valid index even past those.
  void load(Val count, function_ref<std::pair<Val, Val>(Val)> get);
  /// Sorts them, and stores the wanted ranks, of which `first` is the first.
  void sortAndStore(Val row, Val hasRow, Val first);
  /// The same by drawing one rank after the other. A team is within a warp.
  void drawAndStore(Val row, Val hasRow);

  /// All have 32 bits.
  Val teamSize, member, team;

private:
  Val precedes(const Item &a, const Item &b) const;
  void order(size_t low, size_t high, Val ascends);
  void sortOwn(Val ascends);
  void merge(Val ascends);
  void exchange(Val distance, Val keepsLow);
  Vals passThroughShared(const Vals &words,
                         function_ref<Val(int64_t)> getSource) const;
  void store(const Item &item, Val row, Val rank) const;
  /// Runs a loop whose `body` changes the items.
  void repeat(Val start, function_ref<Val(Val)> goesOn,
              function_ref<Val(Val)> body);
  Item getItem(size_t index) const;

  GpuKernelBuilder &k;
  const Sort &sort;
  int64_t perThread;
  size_t width;
  /// Of all the thread's items, one after the other.
  Vals words;
};

} // namespace mlir::td::cuda

#endif // TENSORDIALECT_LIB_CODEGEN_GPU_SORTS_NETWORK_H
