"""Upstream's ops, for `Program`."""

import numpy as np
from indexing import listed, names, types


class Upstream:
    def elementwise(self, op, function, *operands):
        """An upstream op whose operands and result have one type."""
        x = operands[0]
        text = f"{op} {', '.join(operand.name for operand in operands)} : {x.type}"
        array = np.array(function(*(operand.array for operand in operands)), order="C")
        return self.emit(text, array, x.element, sizes=x.sizes)

    def scalar(self, value, element):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = arith.constant {value} : {element}")
        return name

    def less(self, x, y):
        compare = "arith.cmpf olt" if x.element.startswith("f") else "arith.cmpi slt"
        with np.errstate(invalid="ignore"):
            array = x.array < y.array
        return self._fresh(f"{compare}, {names(x, y)} : {x.type}", array, "i1", x.sizes)

    def where(self, mask, x, y):
        text = f"arith.select {names(mask, x, y)} : {types(mask, x)}"
        return self._fresh(text, np.where(mask.array, x.array, y.array), x.element, x.sizes)

    def cast(self, x, sizes):
        text = f"tensor.cast {x.name} : {x.type} to {{type}}"
        return (
            x if x.sizes == sizes else self.emit(text, x.array, x.element, x.shared_storage, sizes)
        )

    def empty(self, x, dims, array):
        """With the sizes that `x` has along `dims`."""
        dynamic = ", ".join(str(self.size_of(x, d)) for d in dims if x.sizes[d] is None)
        sizes = [x.sizes[d] for d in dims]
        return self.emit(f"tensor.empty({dynamic}) : {{type}}", array, x.element, sizes=sizes)

    def add_broadcast(self, x, y, dims, counted):
        """`x`, plus `y` along `dims`, plus each element's index along `counted`."""
        places = np.indices(x.array.shape, sparse=True)
        array = x.array + y.array[tuple(places[d] for d in dims)]
        array = array + places[counted].astype(array.dtype)
        every = range(x.array.ndim)
        space, taken = (", ".join(f"d{d}" for d in some) for some in (every, dims))
        maps = ", ".join(f"affine_map<({space}) -> ({part})>" for part in (space, taken, space))
        init = self.empty(x, every, array)
        kinds, e = ", ".join(['"parallel"'] * len(every)), x.element
        text = (
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} "
            f"ins({names(x, y)} : {types(x, y)}) outs({init.name} : {{type}})"
            f" {{ ^bb0(%a: {e}, %b: {e}, %c: {e}): %i = linalg.index {counted} : index "
            f"%n = arith.index_cast %i : index to {e} %s = arith.addi %a, %b : {e} "
            f"%t = arith.addi %s, %n : {e} linalg.yield %t : {e} }} -> {{type}}"
        )
        return self._fresh(text, array, e, x.sizes)

    def extract(self, x, offsets, sizes):
        array = x.array[tuple(slice(a, a + n) for a, n in zip(offsets, sizes, strict=True))]
        place = listed(offsets) + listed(sizes) + listed([1] * len(sizes))
        text = f"tensor.extract_slice {x.name}{place} : {x.type} to {{type}}"
        return self.emit(text, array, x.element, sizes=sizes)

    def concat(self, tensors, dim):
        array = np.array(np.concatenate([x.array for x in tensors], dim), order="C")
        text = f"tensor.concat dim({dim}) {names(*tensors)} : ({types(*tensors)}) -> {{type}}"
        sizes = self._sizes(array)
        for d, columns in enumerate(zip(*(x.sizes for x in tensors), strict=True)):
            if None not in columns or (d != dim and any(n is not None for n in columns)):
                sizes[d] = array.shape[d]
        return self.emit(text, array, tensors[0].element, sizes=sizes)

    def roll(self, x, shift, dim):
        parts = [self.slice(x, dim, -shift, 2**63 - 1, 1), self.slice(x, dim, 0, -shift, 1)]
        return self.concat(parts, dim)

    def pad(self, x, low, high, value):
        widths = [(int(a), int(b)) for a, b in zip(low, high, strict=True)]
        array = np.array(np.pad(x.array, widths, constant_values=value), order="C")
        indices = ", ".join(f"%i{d}: index" for d in range(array.ndim))
        text = (
            f"tensor.pad {x.name} low{listed(low)} high{listed(high)} {{ ^bb0({indices}): "
            f"tensor.yield {self.scalar(value, x.element)} : {x.element} }} : {x.type} to {{type}}"
        )
        sizes = [
            n if old is not None else None for n, old in zip(array.shape, x.sizes, strict=True)
        ]
        return self.emit(text, array, x.element, sizes=sizes)

    def insert(self, x, into, offsets):
        array = into.array.copy()
        array[
            tuple(slice(int(a), int(a) + n) for a, n in zip(offsets, x.array.shape, strict=True))
        ] = x.array
        sizes = [self.size_of(x, d) if n is None else n for d, n in enumerate(x.sizes)]
        place = listed(offsets) + listed(sizes) + listed([1] * len(sizes))
        text = f"tensor.insert_slice {x.name} into {into.name}{place} : {x.type} into {into.type}"
        return self.emit(text, array, x.element, sizes=into.sizes)

    def reduce(self, op, function, x, dim, init):
        """With `init` as the first operand of each reduction."""
        array = np.array(function.reduce(x.array, dim, x.array.dtype, initial=init), order="C")
        dims = np.atleast_1d(dim).tolist()
        kept = [d for d in range(x.array.ndim) if d not in dims]
        empty = self.empty(x, kept, array)
        sizes = empty.sizes
        value = self.scalar(init, x.element)
        text = f"linalg.fill ins({value} : {x.element}) outs({empty.name} : {{type}}) -> {{type}}"
        start = self.emit(text, array, x.element, sizes=sizes)
        text = (
            f"linalg.reduce {{ {op} }} ins({x.name} : {x.type}) "
            f"outs({start.name} : {{type}}) dimensions = {dims}"
        )
        return self.emit(text, array, x.element, sizes=sizes)
