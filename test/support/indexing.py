"""The ops that take masks or index tensors, for `Program`."""

import numpy as np

# The bits that tell such a number from zero; the one left out is the sign.
MAGNITUDE_BITS = {"f8E4M3FN": 0x7F, "f8E5M2": 0x7F, "bf16": 0x7FFF}
COMBINERS = {"sum": np.add, "product": np.multiply, "max": np.maximum, "min": np.minimum}
SUM_TYPES = {"f16": np.float32, "f32": np.float64}


def is_set(x):
    bits = MAGNITUDE_BITS.get(x.element)
    with np.errstate(invalid="ignore"):
        return np.asarray((x.array if bits is None else x.array & bits) != 0)


def listed(numbers):
    return "[" + ", ".join("?" if n is None else str(n) for n in numbers) + "]"


def names(*tensors):
    return ", ".join(x.name for x in tensors)


def types(*tensors):
    return ", ".join(x.type for x in tensors)


def subscript(x, indices, dims):
    by_dim = dict(zip(dims, indices, strict=True))
    return tuple(by_dim[d].array if d in by_dim else slice(None) for d in range(x.array.ndim))


def spell_dims(dims, indices):
    """Of the ops that could be `nonnegative`, those with an odd number of indices are."""
    is_marked = indices[0].array.size % 2 and all((each.array >= 0).all() for each in indices)
    return f"dims {dims}" + " nonnegative" * is_marked


class Indexing:
    def _fresh(self, text, array, element, sizes=None):
        return self.emit(text, np.array(array, order="C"), element, sizes=sizes)

    def masked_select(self, x, mask):
        values, flags = np.broadcast_arrays(x.array, is_set(mask))
        text = f"td.masked_select {names(x, mask)} : {types(x, mask)} -> {{type}}"
        return self._fresh(text, values[flags], x.element, [None])

    def select_rows(self, x, mask):
        text = f"td.masked_select rows {names(x, mask)} : {types(x, mask)} -> {{type}}"
        sizes = [None, *x.sizes[mask.array.ndim :]]
        return self._fresh(text, x.array[is_set(mask)], x.element, sizes)

    def masked_scatter(self, x, mask, source):
        flags, array = np.broadcast_to(is_set(mask), x.array.shape), x.array.copy()
        array[flags] = source.array.reshape(-1)[: flags.sum()]
        text = f"td.masked_scatter {names(x, mask, source)} : {types(x, mask, source)} -> {{type}}"
        return self._fresh(text, array, x.element, x.sizes)

    def gather(self, x, indices, dims):
        text = (
            f"td.gather {x.name}[{names(*indices)}] {spell_dims(dims, indices)}"
            f" : {types(x, *indices)} -> {{type}}"
        )
        array = np.asarray(x.array[subscript(x, indices, dims)])
        is_static = all(None not in index.sizes for index in indices)
        return self._fresh(text, array, x.element, None if is_static else [None] * array.ndim)

    def scatter(self, x, indices, dims, values, accumulate=False):
        """`accumulate` may be a combiner too."""
        array = x.array.copy()
        how = "accumulate " if accumulate is True else f"reduce {accumulate} " if accumulate else ""
        if accumulate:
            COMBINERS.get(accumulate, np.add).at(array, subscript(x, indices, dims), values.array)
        else:
            array[subscript(x, indices, dims)] = values.array
        text = (
            f"td.scatter {how}{values.name} into {x.name}[{names(*indices)}]"
            f" {spell_dims(dims, indices)} : {values.type} into {types(x, *indices)} -> {{type}}"
        )
        return self._fresh(text, array, x.element, x.sizes)

    def cumsum(self, x, dim):
        sums = np.cumsum(x.array, dim, SUM_TYPES.get(x.element, x.array.dtype))
        text = f"td.cumsum {x.name} dim {dim} : {x.type}"
        return self._fresh(text, sums.astype(x.array.dtype), x.element, x.sizes)

    def columns(self, rows):
        """As `unbind(1)` does."""
        count = rows.array.shape[1]
        return [self.reshape(self.slice(rows, 1, d, d + 1, 1), [-1], "view") for d in range(count)]

    def cumprod(self, x, dim):
        products = np.cumprod(x.array, dim, SUM_TYPES.get(x.element, x.array.dtype))
        text = f"td.cumprod {x.name} dim {dim} : {x.type}"
        return self._fresh(text, products.astype(x.array.dtype), x.element, x.sizes)
