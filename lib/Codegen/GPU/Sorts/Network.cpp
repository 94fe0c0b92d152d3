//===- Network.cpp - A bitonic sort in a block's registers ----------------===//
//
// A thread holds neighbouring ranks. So the short steps, which are the most,
// stay in its registers; longer ones are shuffles, and only those between warps
// go through shared memory.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Sorts/Network.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

/// In words. The padding spreads one thread's items over the banks.
static constexpr int64_t kSharedPitch = kBlockSize + 2;

Expr Network::getTeamSize(Expr length, int64_t perThread) {
  Expr size = kBlockSize;
  for (int64_t fewer = kBlockSize / 2; fewer >= 1; fewer /= 2)
    size = choose(isAtMost(length, fewer * perThread), Expr(fewer), size);
  return size;
}

Network::Network(GpuKernelBuilder &k, const Sort &sort, int64_t perThread,
                 Val length)
    : k(k), sort(sort), perThread(perThread),
      width(sort.getBytes() > 4 ? 2 : 1) {
  std::optional<int64_t> known = getConstantIntValue(Value(length));
  Val shift =
      known ? k.i32(llvm::Log2_64(getTeamSize(*known, perThread).getStatic()))
            : k.i32(32) - ((length.max(1) - 1) / perThread).countLeadingZeros();
  teamSize = k.i32(1) << shift;
  member = k.thread & (teamSize - 1);
  team = k.thread >> shift;
}

void Network::load(Val count, function_ref<std::pair<Val, Val>(Val)> get) {
  for (int64_t step : llvm::seq(perThread)) {
    Val index = member + teamSize * step;
    auto [key, position] = get(index.min(count - 1).max(0));
    Item item = width == 1 ? Item{(key.to(64) << 32) | position.to(64)}
                           : Item{key, position.to(64)};
    for (Val word : item)
      words.push_back((index < count).select(word, word.like(-1)));
  }
}

Network::Item Network::getItem(size_t index) const {
  return Item(ArrayRef(words).slice(index * width, width));
}

Val Network::precedes(const Item &a, const Item &b) const {
  Val isLower = a[0].isBelow(b[0]);
  return width == 1 ? isLower
                    : isLower | (a[0].equals(b[0]) & a[1].isBelow(b[1]));
}

void Network::order(size_t low, size_t high, Val ascends) {
  Item a = getItem(low), b = getItem(high);
  Val swaps = precedes(b, a).equals(ascends);
  for (size_t word : llvm::seq(width)) {
    words[low * width + word] = swaps.select(b[word], a[word]);
    words[high * width + word] = swaps.select(a[word], b[word]);
  }
}

void Network::merge(Val ascends) {
  for (int64_t distance = perThread / 2; distance >= 1; distance /= 2)
    for (int64_t low : llvm::seq(perThread))
      if ((low & distance) == 0)
        order(low, low + distance, ascends);
}

void Network::sortOwn(Val ascends) {
  for (int64_t size = 2; size < perThread; size *= 2)
    for (int64_t distance = size / 2; distance >= 1; distance /= 2)
      for (int64_t low : llvm::seq(perThread))
        if ((low & distance) == 0)
          order(low, low + distance, k.test((low & size) == 0));
  merge(ascends);
}

/// `getSource` says where each new item is, as `step * kSharedPitch + thread`.
Vals Network::passThroughShared(const Vals &given,
                                function_ref<Val(int64_t)> getSource) const {
  Ptr shared = k.borrowShared(perThread * kSharedPitch * 8);
  Vals taken(given.size());
  for (size_t word : llvm::seq(width)) {
    k.barrier();
    for (int64_t step : llvm::seq(perThread))
      (shared + (k.thread + step * kSharedPitch) * 8)
          .store(given[step * width + word]);
    k.barrier();
    for (int64_t step : llvm::seq(perThread))
      taken[step * width + word] =
          (shared + getSource(step) * 8).load(k.getI64Type());
  }
  return taken;
}

void Network::exchange(Val distance, Val keepsLow) {
  Val partner = k.thread ^ distance;
  auto byShuffles = [&] {
    return llvm::map_to_vector(
        words, [&](Val word) { return k.shuffleFrom(word, partner); });
  };
  auto byShared = [&] {
    return passThroughShared(
        words, [&](int64_t step) { return partner + step * kSharedPitch; });
  };
  Vals theirs = k.chooseAll(teamSize < kWarpSize + 1, byShuffles, [&] {
    return k.chooseAll(distance < kWarpSize, byShuffles, byShared);
  });
  for (size_t index : llvm::seq<size_t>(perThread)) {
    Item other(ArrayRef(theirs).slice(index * width, width));
    Val takes = precedes(other, getItem(index)).equals(keepsLow);
    for (size_t word : llvm::seq(width))
      words[index * width + word] =
          takes.select(other[word], words[index * width + word]);
  }
}

void Network::repeat(Val start, function_ref<Val(Val)> goesOn,
                     function_ref<Val(Val)> body) {
  Vals state = words;
  state.push_back(start);
  words = k.loopWhile(
      state, [&](Vals now) { return goesOn(now.back()); },
      [&](Vals now) {
        Val counter = now.pop_back_val();
        words = std::move(now);
        Val next = body(counter);
        Vals after = words;
        after.push_back(next);
        return after;
      });
  words.pop_back();
}

void Network::store(const Item &item, Val row, Val rank) const {
  Val key = (width == 1 ? item[0] >> 32 : item[0]).to(8 * sort.getBytes());
  Val position = item.back().to(32).to(64);
  sort.store(k, row * k.get(sort.take) + rank.to(64),
             sort.getValue(k, key, row, position), position);
}

void Network::sortAndStore(Val row, Val hasRow, Val first) {
  sortOwn((member & 1).equals(0));
  repeat(
      k.i32(2), [&](Val size) { return size < teamSize + 1; },
      [&](Val size) {
        Val ascends = (member & size).equals(0);
        repeat(
            size / 2, [&](Val distance) { return distance > 0; },
            [&](Val distance) {
              exchange(distance, (member & distance).equals(0).equals(ascends));
              return distance / 2;
            });
        merge(ascends);
        return size * 2;
      });
  // Neighbouring threads store neighbouring ranks.
  words = passThroughShared(words, [&](int64_t step) {
    Val rank = member + teamSize * step;
    return rank % perThread * kSharedPitch + (k.thread - member) +
           rank / perThread;
  });
  for (int64_t step : llvm::seq(perThread)) {
    Val rank = member + teamSize * step - first;
    k.when(hasRow & rank.isBelow(k.get(sort.take, 32)),
           [&] { store(getItem(step), row, rank); });
  }
}

void Network::drawAndStore(Val row, Val hasRow) {
  sortOwn(k.test(1));
  Val skip = k.get(sort.skip, 32), end = k.get(sort.skip + sort.take, 32);
  // Each member keeps one rank of a round, so that they store together.
  words.append(getItem(0));
  repeat(
      k.i32(0), [&](Val rank) { return rank < end; },
      [&](Val rank) {
        Item best = k.loopWhile(
            llvm::to_vector(llvm::concat<Val>(getItem(0), Vals{teamSize / 2})),
            [](Vals state) { return state.back() > 0; },
            [&](Vals own) {
              Val distance = own.pop_back_val();
              Item other = llvm::map_to_vector(own, [&](Val word) {
                return k.shuffleFrom(word, k.thread ^ distance);
              });
              Val takes = precedes(other, own);
              for (auto [word, theirs] : llvm::zip_equal(own, other))
                word = takes.select(theirs, word);
              own.push_back(distance / 2);
              return own;
            });
        best.pop_back();
        Val hasWon = best.back().equals(getItem(0).back());
        size_t held = perThread * width;
        for (size_t word : llvm::seq(held))
          words[word] = hasWon.select(word + width < held ? words[word + width]
                                                          : k.i64(-1),
                                      words[word]);
        Val turn = rank & (teamSize - 1);
        for (size_t word : llvm::seq(width))
          words[held + word] =
              turn.equals(member).select(best[word], words[held + word]);
        Val own = rank - turn + member;
        k.when((turn.equals(teamSize - 1) | rank.equals(end - 1)) & hasRow &
                   (own < end) & (own > skip - 1),
               [&] { store(getItem(perThread), row, own - skip); });
        return rank + 1;
      });
}
