//===- Memory.cpp - The simulated GPU's memory ----------------------------===//

#include "Simulator/Interpreter/Memory.h"

#include <cstring>

using namespace mlir::td::sim;

/// Addresses are never used twice, and even an index that has wrapped around at
/// 32 bits lands between allocations.
static constexpr uint64_t kGap = uint64_t{1} << 36;
/// As little as the driver promises.
static constexpr uint64_t kAlignment = 256;

uint64_t GlobalMemory::allocate(uint64_t bytes) {
  Allocation allocation{nullptr, bytes};
  // `new` would end the process where there is no memory.
  allocation.data.reset(
      static_cast<std::byte *>(std::malloc(std::max<uint64_t>(bytes, 1))));
  if (!allocation.data)
    return 0;
  std::memset(allocation.data.get(), kPoison, bytes);
  uint64_t address = llvm::alignTo(next + kGap, kGap) + kAlignment;
  next = address + bytes;
  allocations.emplace(address, std::move(allocation));
  return address;
}

bool GlobalMemory::free(uint64_t address) {
  return allocations.erase(address) != 0;
}

std::byte *GlobalMemory::find(uint64_t address, uint64_t bytes) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin())
    return nullptr;
  auto &[start, allocation] = *std::prev(after);
  bool isWithin =
      bytes <= allocation.bytes && address - start <= allocation.bytes - bytes;
  return isWithin ? allocation.data.get() + (address - start) : nullptr;
}

std::string GlobalMemory::describe(uint64_t address) const {
  for (const auto &[start, allocation] : allocations)
    if (address + kGap / 2 - start < allocation.bytes + kGap)
      return "at offset " +
             std::to_string(static_cast<int64_t>(address - start)) +
             " of an allocation of " + std::to_string(allocation.bytes) +
             " bytes";
  return "in no allocation, or in one that is freed";
}

std::optional<unsigned> RaceDetector::access(uint64_t offset, uint64_t bytes,
                                             unsigned thread, Kind kind) {
  auto conflicts = [](Kind a, Kind b) {
    return a == Kind::Write || (a == Kind::Atomic && b == Kind::Read);
  };
  auto isOther = [&](uint16_t id) { return id != kNobody && id != thread; };
  for (History &byte : std::span(history).subspan(offset, bytes)) {
    if (byte.epoch != epoch)
      byte = {epoch};
    for (Kind earlier :
         {Kind::Write, Kind::Atomic, Kind::VolatileRead, Kind::Read})
      if (conflicts(earlier, kind) || conflicts(kind, earlier))
        for (uint16_t id : byte.threads[static_cast<size_t>(earlier)])
          if (isOther(id))
            return id;
    auto &own = byte.threads[static_cast<size_t>(kind)];
    own[isOther(own[0]) ? 1 : 0] = thread;
  }
  return std::nullopt;
}
