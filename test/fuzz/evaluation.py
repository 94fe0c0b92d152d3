"""Walks a function. An engine holds its tensors, and does the td ops."""

import re
from dataclasses import dataclass

import numpy as np
import upstream_ops
from upstream_ops import UndefinedError


class ConstraintError(Exception):
    """A broken constraint of the specification."""


@dataclass
class Failure:
    """What a failed op gives in place of a result."""

    reason: str
    # False where the compiler need not notice: only its sizes are used, say.
    must_be_reported: bool


@dataclass
class Outcome:
    # NumPy arrays that view the arguments, or each other, as the results do. None after a failure.
    results: list | None
    # Of each result, whether its strides and its storage are defined.
    has_layout: list
    # Some of them may be of dead ops.
    failures: list
    must_fail: bool = False


class Evaluation:
    def __init__(self, engine):
        self.engine, self.values, self.failures = engine, {}, []

    def run(self, ops):
        """Gives the operands of the last op."""
        for op in ops[:-1]:
            self.values.update(zip(op.results, self.attempt(op), strict=True))
        return [self.values[name] for name in ops[-1].operands]

    def attempt(self, op):
        operands = [self.values[name] for name in op.operands]
        failed = [value for value in operands if isinstance(value, Failure)]
        if failed:
            # Upstream folds `x < x`, and so drops what made `x`.
            counts = (
                failed[0] is operands[0] and op.name.startswith("td.") and op.name != "td.metadata"
            )
            failure = Failure(failed[0].reason, counts and failed[0].must_be_reported)
            return [failure] * len(op.results)
        try:
            return self.apply(op, operands)
        except (ConstraintError, UndefinedError) as error:
            is_certain = isinstance(error, ConstraintError) and op.name != "td.metadata"
            self.failures.append(Failure(f"{op.name}: {error}", is_certain))
            return [self.failures[-1]] * len(op.results)

    def apply(self, op, operands):
        engine = self.engine
        if op.name == "td.fusion":
            return self.run(op.body)
        if op.name == "tensor.cast":
            results = operands
        elif op.name.startswith("td."):
            results = getattr(engine, op.name[3:].replace("slice", "slice_"))(op, *operands)
            results = results if isinstance(results, list) else [results]
        else:
            arrays = [engine.read(x) if isinstance(x, engine.Tensor) else x for x in operands]
            array = upstream_ops.apply(op, arrays, self.values)
            if op.types[0].sizes is None:
                return array if isinstance(array, list) else [array]
            has_layout = op.name not in ("arith.constant", "tensor.extract_slice")
            results = [engine.fresh(array, op.types[0].element, has_layout)]
        for result, kind in zip(results, op.types, strict=True):
            sizes = zip(kind.sizes, result.shape, strict=True) if kind.sizes else []
            if any(declared not in (None, size) for declared, size in sizes):
                error = UndefinedError if op.name == "tensor.cast" else ConstraintError
                raise error(f"the sizes {result.shape} contradict the type")
        return results


def find_result_orders(function):
    """Of each result, the order that its `td.layout` gives, or None."""
    listed = re.search(r"res_attrs = \[(.*)\], sym_name", function.details)
    orders = [None] * len(function.body[-1].operands)
    for place, text in enumerate(re.findall(r"\{[^}]*\}", listed[1]) if listed else []):
        if found := re.search(r"order = \[(.*?)\]", text):
            orders[place] = [int(dim) for dim in found[1].split(",") if dim]
    return orders


def evaluate(function, inputs, engine):
    evaluation = Evaluation(engine)
    for name, kind, value in zip(function.arguments, function.argument_types, inputs, strict=True):
        is_scalar = kind.sizes is None
        evaluation.values[name] = np.int64(value) if is_scalar else engine.wrap(value, kind.element)
    with np.errstate(all="ignore"):
        results = evaluation.run(function.body)
    if failed := [result for result in results if isinstance(result, Failure)]:
        return Outcome(None, [], evaluation.failures, any(f.must_be_reported for f in failed))
    results = [
        x if order is None else engine.conform(x, order)
        for x, order in zip(results, find_result_orders(function), strict=True)
    ]
    arrays = [engine.export(x) for x in results]
    return Outcome(arrays, [x.has_layout for x in results], evaluation.failures)
