"""Reads MLIR's generic form, as `td.opt(..., generic=True)` prints it."""

import re
from dataclasses import dataclass, field

import numpy as np
from program import NUMPY_TYPES

DYNAMIC = -(2**63)
TYPE = re.compile(r"tensor<[^<>]*(?:<\w+>)?>|complex<\w+>|\w+")
OP = re.compile(r'(?:(%\w+)(?::(\d+))? = )?"([\w.]+)"\(([^)]*)\)(.*)')
SIGNATURE = re.compile(r" : \([^()]*\) -> (\([^()]*\)|\S+)$")


@dataclass
class Type:
    element: str
    # With None for `?`; itself None for a scalar.
    sizes: list | None

    @staticmethod
    def parse(text):
        found = re.fullmatch(r"tensor<((?:(?:\d+|\?)x)*)(.*)>", text)
        if not found:
            return Type(text, None)
        return Type(found[2], [None if n == "?" else int(n) for n in found[1].split("x")[:-1]])

    @property
    def dtype(self):
        return np.dtype(NUMPY_TYPES[self.element])


@dataclass
class Op:
    name: str
    results: list
    operands: list
    # The text of its attributes.
    details: str
    types: list = field(default_factory=list)
    # Of its one block, if it has a region.
    arguments: list = field(default_factory=list)
    argument_types: list = field(default_factory=list)
    body: list = field(default_factory=list)

    def has(self, word):
        return re.search(rf"\b{word}\b", self.details) is not None

    def number(self, name):
        return int(re.search(rf"\b{name} = (-?\d+)", self.details)[1])

    def numbers(self, name):
        found = re.search(rf"\b{name} = array<i\d+:?([^>]*)>", self.details)
        return [int(number) for number in found[1].split(",") if number]

    def word(self, name):
        """The case of an enumeration, or None."""
        found = re.search(rf"#td<{name} (\w+)>", self.details)
        return found and found[1]

    def optional(self, operands):
        """Each operand after the first, or None in its place."""
        rest = iter(operands)
        return [next(rest) if size else None for size in self.numbers("operandSegmentSizes")[1:]]

    def mixed(self, name, operands):
        """The constants of a list, and the next of `operands` in each gap."""
        return [int(next(operands)) if n == DYNAMIC else n for n in self.numbers(name)]


def parse_types(text):
    return [Type.parse(part) for part in TYPE.findall(text)]


def inline_aliases(text):
    aliases = dict(re.findall(r"^(#\w+) = (.*)", text, re.MULTILINE))
    return re.sub(r"#\w+", lambda name: aliases.get(name[0], name[0]), text[text.index('"') :])


def parse(text):
    """The first function of a module."""
    stack = [Op("", [], [], "")]
    for line in map(str.strip, inline_aliases(text).strip().split("\n")):
        if line.startswith("^"):
            stack[-1].arguments = re.findall(r"(%\w+):", line)
            stack[-1].argument_types = parse_types(re.sub(r"\^\w+|%\w+", "", line))
            continue
        if line.startswith("})"):
            op = stack.pop()
        else:
            result, count, name, operands, details = OP.fullmatch(line).groups()
            results = [f"{result}#{n}" for n in range(int(count))] if count else [result]
            op = Op(name, results if result else [], re.findall(r"%[\w#]+", operands), details)
            stack[-1].body.append(op)
        if line.endswith("({"):
            stack.append(op)
        else:
            op.types = parse_types(SIGNATURE.search(line)[1])
    return stack[0].body[0].body[0]
