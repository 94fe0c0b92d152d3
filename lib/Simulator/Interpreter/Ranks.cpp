//===- Ranks.cpp - Which lanes of a warp run first ------------------------===//

#include "Simulator/Interpreter/Ptx.h"

#include <queue>

namespace mlir::td::sim {

using Successors = llvm::SmallVector<size_t, 2>;

/// Without the edges that close a loop.
static std::vector<Successors>
findForwardEdges(const std::vector<Instruction> &code) {
  std::vector<Successors> unvisited(code.size() + 1), forward = unvisited;
  for (size_t pc = 0; pc < code.size(); ++pc) {
    const Instruction &instruction = code[pc];
    bool branches = instruction.effect == Effect::Branch;
    if (branches)
      unvisited[pc].push_back(instruction.offset);
    if (instruction.guard || !(branches || instruction.effect == Effect::Exit))
      unvisited[pc].push_back(pc + 1);
  }
  std::vector<bool> isOnPath(forward.size());
  for (std::vector<size_t> path = {0}; !path.empty();) {
    size_t pc = path.back();
    isOnPath[pc] = !unvisited[pc].empty();
    if (!isOnPath[pc])
      path.pop_back();
    else if (size_t next = unvisited[pc].pop_back_val(); !isOnPath[next])
      path.push_back(forward[pc].emplace_back(next));
  }
  return forward;
}

std::vector<size_t> rankInstructions(const std::vector<Instruction> &code) {
  std::vector<Successors> forward = findForwardEdges(code);
  std::vector<size_t> waitsFor(forward.size()), ranks(forward.size());
  for (const Successors &successors : forward)
    for (size_t next : successors)
      ++waitsFor[next];
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  ready.push(0);
  for (size_t rank = 0; !ready.empty(); ++rank) {
    size_t pc = ready.top();
    ready.pop();
    ranks[pc] = rank;
    for (size_t next : forward[pc])
      if (--waitsFor[next] == 0)
        ready.push(next);
  }
  return ranks;
}

} // namespace mlir::td::sim
