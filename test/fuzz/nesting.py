"""Surrounds a function's ops with what a larger compiler has, and keeps what they mean.

Their operands become slices and reshapes, ops that could overwrite a tensor in place come
between them, and runs of them move into branches, loops and calls. The function gets more results,
and one more argument. That must be 1, which the compiler cannot know.
"""

import re
from dataclasses import dataclass

from generic_form import SIGNATURE, TYPE, Type, inline_aliases

NAME = re.compile(r"%\w+")
DEPTH = 3
OVERWRITES = 3
VIEWS = 4
# Upstream's ops whose results never show the strides of their operands.
COMPUTES = re.compile(r'[^"]*"(arith\.(?!select)|linalg\.|tensor\.(insert|concat|pad))')
SEVENS = dict.fromkeys(["i8", "i16", "i32", "i64"], "7") | dict.fromkeys(["f32", "f64"], "7.0")


@dataclass
class Statement:
    text: str
    # The type of each value that it defines.
    results: dict


def name_each_result(text):
    """`%7:2` becomes `%v7_0, %v7_1`."""
    text = re.sub(r"%(\d+)", r"%v\1", text)
    text = re.sub(r"(%\w+)#(\d+)", r"\1_\2", text)
    return re.sub(
        r"(%\w+):(\d+) =", lambda m: ", ".join(f"{m[1]}_{n}" for n in range(int(m[2]))) + " =", text
    )


def split_statements(lines):
    for statement in re.split(r"\n(?=    [%\"])", "\n".join(lines)):
        names = NAME.findall(statement.split('"')[0])
        types = TYPE.findall(SIGNATURE.search(statement)[1])
        yield Statement(statement, dict(zip(names, types, strict=True)))


def find_used(values, statements):
    used = {name for statement in statements for name in NAME.findall(statement.text)}
    return {name: kind for name, kind in values.items() if name in used}


def find_defined(statements):
    return {name: kind for statement in statements for name, kind in statement.results.items()}


def spell_exit(op, values):
    return f"{op} {', '.join(values)} : {', '.join(values.values())}"


def spell_parameters(values):
    return ", ".join(f"{name}: {kind}" for name, kind in values.items())


def with_any_strides(kind):
    sizes = Type.parse(kind).sizes
    if sizes is None:
        return kind
    return f"{kind} {{td.layout = #td.layout<strides = [{', '.join('?' * len(sizes))}]>}}"


def spell_queries(name, tensor, kind):
    return "\n".join(
        f"""{name}_d{d} = arith.constant {d} : index
        {name}_n{d} = tensor.dim {tensor}, {name}_d{d} : {kind}"""
        for d in range(len(Type.parse(kind).sizes))
    )


def spell_sizes(name, sizes):
    """The dynamic ones are those of `spell_queries`."""
    return [f"{name}_n{d}" if size is None else str(size) for d, size in enumerate(sizes)]


def spell_corner(name, tensor, kind, _rng):
    """Pads the tensor, and cuts it out again."""
    sizes, element = Type.parse(kind).sizes, Type.parse(kind).element
    padded = f"tensor<{'?x' * len(sizes)}{element}>"
    indices = ", ".join(f"{name}_i{d}: index" for d in range(len(sizes)))
    zeros, ones, more = (", ".join([word] * len(sizes)) for word in ("0", "1", "%one"))
    return f"""{spell_queries(name, tensor, kind)}
        {name}_seven = arith.constant {SEVENS[element]} : {element}
        {name}_padded = tensor.pad {tensor} low[{zeros}] high[{more}] {{
        ^bb0({indices}): tensor.yield {name}_seven : {element} }} : {kind} to {padded}
        {name} = tensor.extract_slice {name}_padded[{zeros}] [{", ".join(spell_sizes(name, sizes))}]
            [{ones}] : {padded} to {kind}"""


def spell_regrouping(name, tensor, kind, rng):
    """Splits a dimension in two, of which one has size 1, and joins them again."""
    sizes, element = Type.parse(kind).sizes, Type.parse(kind).element
    dim = rng.randrange(len(sizes))
    groups = [[d + (d > dim)] + [d + 1] * (d == dim) for d in range(len(sizes))]
    shape = spell_sizes(name, sizes)
    shape.insert(dim + rng.randrange(2), "%one" if sizes[dim] is None else "1")
    split = f"tensor<{''.join('?x' if '%' in size else f'{size}x' for size in shape)}{element}>"
    return f"""{spell_queries(name, tensor, kind)}
        {name}_split = tensor.expand_shape {tensor} {groups} output_shape [{", ".join(shape)}]
            : {kind} into {split}
        {name} = tensor.collapse_shape {name}_split {groups} : {split} into {kind}"""


class Run:
    """Some ops in a row. Each of the `FORMS` gives text that defines `outs` as they do."""

    def __init__(self, statements, ins, outs, tag, rng):
        self.body = "\n".join(statement.text for statement in statements)
        self.ins, self.outs, self.tag, self.rng = ins, outs, tag, rng
        self.names, self.types = ", ".join(outs), ", ".join(outs.values())
        self.computed = f"{self.body}\n{spell_exit('scf.yield', outs)}"
        self.functions = []

    def rename(self, word):
        return {f"%{self.tag}_{word}{n}": kind for n, kind in enumerate(self.outs.values())}

    def spell_other(self, kind):
        """A value that never reaches a result."""
        sizes = Type.parse(kind).sizes
        if sizes is None:
            return f"ub.poison : {kind}"
        alike = [name for name in self.ins if self.ins[name] == kind]
        if alike and self.rng.random() < 0.7:
            return f"tensor.cast {self.rng.choice(alike)} : {kind} to {kind}"
        return f"tensor.empty({', '.join(['%one'] * sizes.count(None))}) : {kind}"

    def spell_others(self):
        others = self.rename("other").items()
        return "\n".join(f"{name} = {self.spell_other(kind)}" for name, kind in others)

    def spell_choice(self, value, computed, otherwise):
        """The first if `value` is 1."""
        predicate = self.rng.choice(["eq", "ne"])
        first, second = (computed, otherwise) if predicate == "eq" else (otherwise, computed)
        return f"""%{self.tag}_unit = arith.constant 1 : index
            %{self.tag}_takes = arith.cmpi {predicate}, {value}, %{self.tag}_unit : index
            {self.names} = scf.if %{self.tag}_takes -> ({self.types}) {{\n{first}
            }} else {{\n{second}\n}}"""

    def spell_blocks(self, exit_):
        """The ops, and then a block that takes their results."""
        passed = self.rename("passed")
        return f"""{self.body}
            cf.br ^{self.tag}({self.names} : {self.types})
            ^{self.tag}({spell_parameters(passed)}):\n{spell_exit(exit_, passed)}"""

    def branch(self):
        otherwise = f"{self.spell_others()}\n{spell_exit('scf.yield', self.rename('other'))}"
        return self.spell_choice("%one", self.computed, otherwise)

    def selection(self):
        """A branch that only chooses, which upstream turns into selects."""
        own, others = self.rename("own"), self.rename("other")
        exits = (spell_exit("scf.yield", values) for values in (own, others))
        return f"""{", ".join(own)} = scf.execute_region -> ({self.types}) {{\n{self.computed}\n}}
            {self.spell_others()}\n{self.spell_choice("%one", *exits)}"""

    def counted_loop(self):
        """The second iteration computes the values again, or only carries them."""
        t, carried = f"%{self.tag}", self.rename("carried")
        starts = ", ".join(map(" = ".join, zip(carried, self.rename("other"), strict=True)))
        once = self.spell_choice(f"{t}_i", self.computed, spell_exit("scf.yield", carried))
        body = self.rng.choice([self.computed, f"{once}\n{spell_exit('scf.yield', self.outs)}"])
        return f"""{self.spell_others()}
            {t}_three = arith.constant 3 : index
            {self.names} = scf.for {t}_i = %one to {t}_three step %one
                iter_args({starts}) -> ({self.types}) {{\n{body}\n}}"""

    def open_loop(self):
        t = f"%{self.tag}"
        return f"""{t}_last, {self.names} = scf.while ({t}_i = %one)
                : (index) -> (index, {self.types}) {{\n{self.body}
            {t}_again = arith.cmpi eq, {t}_i, %one : index
            scf.condition({t}_again) {t}_i, {self.names} : index, {self.types}
            }} do {{
            ^bb0({t}_j: index, {spell_parameters(self.rename("passed"))}):
            {t}_next = arith.addi {t}_j, %one : index
            scf.yield {t}_next : index\n}}"""

    def region(self):
        body = self.rng.choice([self.computed, self.spell_blocks("scf.yield")])
        return f"{self.names} = scf.execute_region -> ({self.types}) {{\n{body}\n}}"

    def call(self):
        returns = f"{self.body}\n{spell_exit('return', self.outs)}"
        body = self.rng.choice([returns, returns, self.spell_blocks("return")])
        parameters = spell_parameters({name: with_any_strides(x) for name, x in self.ins.items()})
        self.functions.append(
            f"func.func private @{self.tag}({parameters}) -> ({self.types}) {{\n{body}\n}}"
        )
        signature = f"({', '.join(self.ins.values())}) -> ({self.types})"
        return f"{self.names} = func.call @{self.tag}({', '.join(self.ins)}) : {signature}"

    FORMS = (branch, selection, counted_loop, open_loop, region, call)


class Function:
    """From a module of one function with arguments, in the generic form."""

    def __init__(self, text, rng):
        _, header, block, *lines, exit_, _, _ = name_each_result(text).strip().split("\n")
        types = TYPE.findall(re.sub(r"[\^%]\w+", "", block))
        self.arguments = dict(zip(NAME.findall(block), types, strict=True)) | {"%one": "index"}
        self.statements = list(split_statements(lines)) if lines else []
        self.returned = NAME.findall(exit_)
        self.attributes = {
            side: re.findall(r"\{[^}]*\}", listed)
            for side, listed in re.findall(r"(arg|res)_attrs = \[(\{.*?\})\]", header)
        }
        self.rng, self.others = rng, []

    def view_an_operand(self, name):
        """It keeps its values, and becomes one of upstream's views."""
        known = self.arguments | find_defined(self.statements)
        uses = [
            (statement, tensor, kind)
            for statement in self.statements
            if COMPUTES.match(statement.text)
            for tensor, kind in find_used(known, [statement]).items()
            if tensor not in statement.results and Type.parse(kind).sizes
            if Type.parse(kind).element in SEVENS
        ]
        if not uses:
            return
        user, tensor, kind = self.rng.choice(uses)
        text = self.rng.choice([spell_corner, spell_regrouping])(name, tensor, kind, self.rng)
        self.statements.insert(self.statements.index(user), Statement(text, {name: kind}))
        user.text = re.sub(rf"{tensor}\b", name, user.text)

    def add_overwrite(self, name):
        """A fill whose destination is some earlier tensor."""
        place = self.rng.randint(0, len(self.statements))
        earlier = find_defined(self.statements[:place]).items()
        tensors = [(x, t) for x, t in earlier if "<" in t and Type.parse(t).element in SEVENS]
        if not tensors:
            return
        tensor, kind = self.rng.choice(tensors)
        element = Type.parse(kind).element
        text = f"""{name}_seven = arith.constant {SEVENS[element]} : {element}
            {name} = linalg.fill ins({name}_seven : {element}) outs({tensor} : {kind}) -> {kind}"""
        self.statements.insert(place, Statement(text, {name: kind}))
        self.returned.append(name)

    def nest_a_run(self, tag):
        if not self.statements:
            return
        start, stop = sorted(self.rng.sample(range(len(self.statements) + 1), 2))
        inside = self.statements[start:stop]
        after = [*self.statements[stop:], Statement(" ".join(self.returned), {})]
        if outs := find_used(find_defined(inside), after):
            ins = find_used(self.arguments | find_defined(self.statements[:start]), inside)
            run = Run(inside, ins | {"%one": "index"}, outs, tag, self.rng)
            self.statements[start:stop] = [Statement(self.rng.choice(Run.FORMS)(run), outs)]
            self.others += run.functions

    def with_attributes(self, side, items):
        attributes = self.attributes.get(side, [])
        return ", ".join(f"{x} {''.join(attributes[n : n + 1])}" for n, x in enumerate(items))

    def text(self):
        types = [(self.arguments | find_defined(self.statements))[x] for x in self.returned]
        arguments = self.with_attributes("arg", map(": ".join, self.arguments.items()))
        header = f"func.func @main({arguments}) -> ({self.with_attributes('res', types)}) {{"
        exit_ = f"return {', '.join(self.returned)} : {', '.join(types)}"
        return "\n".join([*self.others, header, *(x.text for x in self.statements), exit_, "}"])


def nest(text, rng):
    function = Function(inline_aliases(text), rng)
    for number in range(rng.randint(0, VIEWS)):
        function.view_an_operand(f"%view{number}")
    for number in range(rng.randint(0, OVERWRITES)):
        function.add_overwrite(f"%filled{number}")
    for number in range(rng.randint(0, DEPTH)):
        function.nest_a_run(f"n{number}")
    return function.text()
