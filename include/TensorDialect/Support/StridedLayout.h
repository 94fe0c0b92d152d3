//===- StridedLayout.h - Sizes, strides and an offset -----------*- C++ -*-===//
//
// All stride arithmetic of the project. The analysis and the lowering use it on
// symbolic expressions, the runtime on plain integers, so none of them can
// disagree about a view. It has no branch on a value that may be symbolic, and
// includes nothing of LLVM.
//
// The stride of a dimension of size 1, and the strides and offset of an empty
// tensor, address nothing and carry no meaning.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_SUPPORT_STRIDEDLAYOUT_H
#define TENSORDIALECT_SUPPORT_STRIDEDLAYOUT_H

#include "TensorDialect/Support/Integers.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace mlir::td {

template <typename Int>
Int productOf(const std::vector<Int> &sizes) {
  Int product = 1;
  for (const Int &size : sizes)
    product = product * size;
  return product;
}

/// Whether a dense tensor of these sizes has fewer than 2^63 bytes. A zero
/// counts as one, so that the strides of an empty tensor fit too.
template <typename Int>
Int fitsInMemory(const std::vector<Int> &sizes, int64_t elementBytes) {
  Int bytes = elementBytes;
  for (const Int &size : sizes)
    bytes = saturatingProduct(bytes, maximum(size, Int(1)));
  return isLess(bytes, Int(kMaxInt));
}

/// The positions that Python's `start:stop:step` selects from `size` positions.
template <typename Int>
struct SliceRange {
  Int first, length, step;

  static SliceRange get(Int size, Int start, Int stop, Int step) {
    Int backwards = isLess(step, Int(0));
    Int lowest = choose(backwards, Int(-1), Int(0));
    auto clamp = [&](Int bound) {
      // The sum below could overflow.
      if (isProved(negate(isLess(bound, Int(0)))))
        return minimum(bound, size + lowest);
      return choose(isLess(bound, Int(0)), maximum(bound + size, lowest),
                    minimum(bound, size + lowest));
    };
    Int first = clamp(start);
    Int distance = clamp(stop) - first;
    Int direction = choose(backwards, Int(-1), Int(1));
    Int span = maximum(distance * direction, Int(0));
    if (isProved(isEqual(step, direction)))
      return {first, span, step};
    Int length = choose(isEqual(span, Int(0)), Int(0),
                        divide(distance - direction, step) + Int(1));
    // The step of a single position means nothing, and may be huge.
    return {first, length, isProved(isLess(length, Int(2))) ? Int(1) : step};
  }
};

template <typename Int>
struct ReshapeView;

/// Element `i` lies `offset + sum(i[d] * strides[d])` elements into storage.
template <typename Int>
struct StridedLayout {
  std::vector<Int> sizes;
  std::vector<Int> strides;
  Int offset = 0;

  /// Dense storage; `order` lists the dimensions from the outermost.
  static StridedLayout dense(std::vector<Int> sizes,
                             std::span<const int64_t> order) {
    std::vector<Int> strides(sizes.size(), Int(1));
    Int stride = 1;
    for (size_t i = order.size(); i-- > 0;) {
      strides[order[i]] = stride;
      stride = stride * atLeastOne(sizes[order[i]]);
    }
    return {std::move(sizes), std::move(strides)};
  }

  static StridedLayout rowMajor(std::vector<Int> sizes) {
    std::vector<int64_t> order(sizes.size());
    for (size_t d = 0; d < order.size(); ++d)
      order[d] = static_cast<int64_t>(d);
    return dense(std::move(sizes), order);
  }

  /// Storage with the strides that are given. The other dimensions lie around
  /// those, densely and in row-major order.
  static StridedLayout
  withStrides(std::vector<Int> sizes,
              const std::vector<std::optional<int64_t>> &given) {
    StridedLayout layout{std::move(sizes), {}};
    for (std::optional<int64_t> stride : given)
      layout.strides.push_back(Int(stride.value_or(0)));
    Int stride = 1;
    for (size_t d = 0; d < given.size(); ++d) {
      int64_t step = given[d].value_or(0);
      Int reach = (atLeastOne(layout.sizes[d]) - Int(1)) * Int(std::abs(step));
      stride = stride + reach;
      if (step < 0)
        layout.offset = layout.offset + reach;
    }
    for (size_t d = given.size(); d-- > 0;) {
      if (given[d])
        continue;
      layout.strides[d] = stride;
      stride = stride * atLeastOne(layout.sizes[d]);
    }
    return layout;
  }

  size_t rank() const { return sizes.size(); }
  Int numElements() const { return productOf(sizes); }
  Int isEmpty() const { return isEqual(numElements(), Int(0)); }

  /// The number of elements from the lowest address to the highest, both
  /// included, or kMaxInt where that does not fit.
  Int span() const {
    Int span = 1;
    for (size_t d = 0; d < rank(); ++d) {
      Int reach = saturatingProduct(maximum(sizes[d] - Int(1), Int(0)),
                                    maximum(strides[d], Int(0) - strides[d]));
      span = span + minimum(reach, Int(kMaxInt) - span);
    }
    return choose(isEmpty(), Int(0), span);
  }

  /// Whether `other`, which has the same sizes, steps through memory alike.
  Int hasStridesOf(const StridedLayout &other) const {
    if (isProved(isEmpty()))
      return 1;
    Int same = 1;
    for (size_t d = 0; d < rank(); ++d)
      same = both(same, either(isEqual(sizes[d], Int(1)),
                               isEqual(strides[d], other.strides[d])));
    return same;
  }

  Int isRowMajor() const { return hasStridesOf(rowMajor(sizes)); }

  /// Whether each dimension steps over all those with shorter strides, so that
  /// no two elements meet. `ranking` orders the dimensions as the strides do.
  Int isNested(const std::vector<int64_t> &ranking) const {
    std::vector<size_t> order(rank());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {},
                      [&](size_t d) { return std::abs(ranking[d]); });
    Int nested = 1, reach = 0;
    for (size_t d : order) {
      Int step = maximum(strides[d], Int(0) - strides[d]);
      nested =
          both(nested, either(isLess(sizes[d], Int(2)), isLess(reach, step)));
      reach = reach + (sizes[d] - Int(1)) * step;
    }
    return either(isEmpty(), nested);
  }

  StridedLayout permuted(std::span<const int64_t> permutation) const {
    StridedLayout result{{}, {}, offset};
    for (int64_t d : permutation) {
      result.sizes.push_back(sizes[d]);
      result.strides.push_back(strides[d]);
    }
    return result;
  }

  StridedLayout sliced(size_t dim, const SliceRange<Int> &range) const {
    StridedLayout result = *this;
    result.offset = offset + range.first * strides[dim];
    result.sizes[dim] = range.length;
    result.strides[dim] = strides[dim] * range.step;
    return result;
  }

  /// Dimension `dim` as two, whose sizes multiply to its own.
  StridedLayout split(size_t dim, Int outer, Int inner) const {
    StridedLayout result = *this;
    auto place = static_cast<ptrdiff_t>(dim);
    result.sizes[dim] = inner;
    result.sizes.insert(result.sizes.begin() + place, outer);
    result.strides.insert(result.strides.begin() + place, strides[dim] * inner);
    return result;
  }

  /// Whether `dim` and the next dimension step through memory as one.
  Int canMerge(size_t dim) const {
    Int hasUnit =
        either(isEqual(sizes[dim], Int(1)), isEqual(sizes[dim + 1], Int(1)));
    return either(
        either(isEqual(strides[dim], strides[dim + 1] * sizes[dim + 1]),
               hasUnit),
        isEmpty());
  }
  StridedLayout merged(size_t dim) const {
    StridedLayout result = *this;
    auto place = static_cast<ptrdiff_t>(dim);
    result.sizes[dim + 1] = sizes[dim] * sizes[dim + 1];
    result.strides[dim + 1] =
        choose(isEqual(sizes[dim + 1], Int(1)), strides[dim], strides[dim + 1]);
    result.sizes.erase(result.sizes.begin() + place);
    result.strides.erase(result.strides.begin() + place);
    return result;
  }

  /// Whether every row starts a multiple of `alignment` bytes, which is a power
  /// of two, from the first.
  Int hasAlignedRows(int64_t alignment, int64_t elementBytes) const {
    Int aligned = 1;
    for (size_t d = 0; d + 1 < rank(); ++d)
      aligned = both(aligned,
                     isMultipleOf(strides[d] * Int(elementBytes), alignment));
    return aligned;
  }

  /// Broadcasts to `target`, which may add leading dimensions.
  StridedLayout expanded(std::vector<Int> target) const {
    size_t added = target.size() - rank();
    std::vector<Int> result(added, Int(0));
    for (size_t d = 0; d < rank(); ++d) {
      Int repeats = isProved(isEqual(sizes[d], Int(1)))
                        ? Int(1)
                        : negate(isEqual(sizes[d], target[added + d]));
      result.push_back(choose(repeats, Int(0), strides[d]));
    }
    return {std::move(target), std::move(result), offset};
  }

  /// The elements of a tile in its row-major order: a space of twice the rank,
  /// in which each repeat is a dimension of stride 0. `repeats` has at least
  /// this layout's rank.
  StridedLayout tiled(const std::vector<Int> &repeats) const {
    size_t added = repeats.size() - rank();
    StridedLayout result{{}, {}, offset};
    for (size_t d = 0; d < repeats.size(); ++d) {
      result.sizes.push_back(repeats[d]);
      result.strides.push_back(Int(0));
      result.sizes.push_back(d < added ? Int(1) : sizes[d - added]);
      result.strides.push_back(d < added ? Int(0) : strides[d - added]);
    }
    return result;
  }

  /// The view-or-copy rule. `target` has as many elements as this layout.
  ReshapeView<Int> reshaped(const std::vector<Int> &target) const {
    if (isProved(isEmpty())) {
      StridedLayout result = sizes == target ? *this : rowMajor(target);
      result.offset = offset;
      return {result, Int(1)};
    }
    // A view that follows from proved equalities alone holds for all sizes,
    // and its strides are free of run-time conditions.
    ReshapeView<Int> view = matchRuns(target, /*proofsOnly=*/true);
    return isProved(view.exists) ? view : matchRuns(target, false);
  }

private:
  /// PyTorch counts a size of 0 as 1 in strides. Doing so for a symbolic size
  /// would hide that its neighbours are contiguous.
  static Int atLeastOne(const Int &size) {
    return isProved(isEqual(size, Int(0))) ? Int(1) : size;
  }

  /// A boundary between two dimensions, by the element counts on its sides.
  struct Cut {
    Int outer, inner;
  };

  /// The boundary after each dimension.
  static std::vector<Cut> cutsOf(const std::vector<Int> &shape) {
    std::vector<Cut> cuts(shape.size(), Cut{Int(1), Int(1)});
    Int outer = 1, inner = 1;
    for (size_t d = 0; d < shape.size(); ++d) {
      outer = outer * shape[d];
      cuts[d].outer = outer;
      cuts[shape.size() - 1 - d].inner = inner;
      inner = inner * shape[shape.size() - 1 - d];
    }
    return cuts;
  }

  /// Dimensions form a run while each stride is the extent of the next one. A
  /// view exists exactly if the target is cut wherever a run ends. A target
  /// dimension that starts where one of ours does takes its stride; any other
  /// continues its inner neighbour.
  ReshapeView<Int> matchRuns(const std::vector<Int> &target,
                             bool proofsOnly) const {
    auto equal = [&](const Int &a, const Int &b) -> Int {
      return proofsOnly ? Int(isProved(isEqual(a, b))) : isEqual(a, b);
    };
    auto sameCut = [&](const Cut &a, const Cut &b) -> Int {
      return isProved(isEqual(a.outer, b.outer)) ? Int(1)
                                                 : equal(a.inner, b.inner);
    };
    std::vector<Cut> ours = cutsOf(sizes), theirs = cutsOf(target);

    // Proofs can match one cut from outside and a later one from inside. Where
    // the two cross, the sizes between are 1 with no proof of it, and their
    // strides would be taken for real ones.
    size_t firstTaken = target.size();
    Int exists = 1, extent = 1;
    for (size_t d = rank(); d-- > 0;) {
      Int isUnit = equal(sizes[d], Int(1));
      Int inRun = either(either(isUnit, equal(ours[d].inner, Int(1))),
                         equal(strides[d], extent));
      Int isCut = 0;
      bool crosses = false;
      for (size_t t = target.size(), taken = firstTaken; t-- > 0;) {
        Int same = sameCut(ours[d], theirs[t]);
        isCut = either(isCut, same);
        if (proofsOnly && isProved(same) && !isProved(isUnit)) {
          crosses |= t >= taken;
          firstTaken = std::min(firstTaken, t);
        }
      }
      exists = both(exists, crosses ? inRun : either(inRun, isCut));
      extent = choose(isUnit, extent, strides[d] * sizes[d]);
    }

    std::vector<Int> result(target.size(), Int(1));
    Int stride = strides.empty() ? Int(1) : strides.back();
    for (size_t t = target.size(); t-- > 0;) {
      for (size_t d = 0; d < rank(); ++d) {
        Int hasUnit = either(equal(sizes[d], Int(1)), equal(target[t], Int(1)));
        stride = choose(both(negate(hasUnit), sameCut(ours[d], theirs[t])),
                        strides[d], stride);
      }
      result[t] = stride;
      stride = stride * target[t];
    }
    return {{target, std::move(result), offset}, exists};
  }
};

/// The outcome of the view-or-copy rule. With symbolic sizes, `exists` speaks
/// of tensors that have elements: an empty one can always be viewed.
template <typename Int>
struct ReshapeView {
  StridedLayout<Int> layout;
  Int exists;
};

} // namespace mlir::td

#endif // TENSORDIALECT_SUPPORT_STRIDEDLAYOUT_H
