//===- InlineBuffer.h - Arrays that need no allocation ----------*- C++ -*-===//

#ifndef TENSORDIALECT_PYTHON_NATIVE_INLINEBUFFER_H
#define TENSORDIALECT_PYTHON_NATIVE_INLINEBUFFER_H

#include <array>
#include <span>
#include <vector>

namespace td::python {

/// Room for `count` items that is on the stack if they are few.
template <typename T>
class InlineBuffer { // NOLINT(*-member-init): a tensor is large, and its user
                     // fills it.
public:
  explicit InlineBuffer(size_t count)
      : many(count > kFew ? count : 0),
        items(count > kFew ? many.data() : few.data(), count) {}
  T &operator[](size_t index) { return items[index]; }
  std::span<T> get() { return items; }

private:
  static constexpr size_t kFew = 6;
  std::array<T, kFew> few;
  std::vector<T> many;
  std::span<T> items;
};

} // namespace td::python

#endif // TENSORDIALECT_PYTHON_NATIVE_INLINEBUFFER_H
