"""The pages that list what td.jit and td.onnx take. Running this file rewrites them."""

import textwrap
from collections import defaultdict

import numpy as np
from machine import ROOT

NOTE = "<!-- Written by test/support/listings.py. -->"


def format_page(title, introduction, groups):
    sections = [
        f"## {heading}\n\n"
        + textwrap.fill(", ".join(f"`{name}`" for name in sorted(names, key=str.lower)), 120)
        for heading, names in sorted(groups.items())
    ]
    return "\n\n".join([f"# {title}", NOTE, introduction, *sections]) + "\n"


def list_numpy():
    from tensor_dialect._jit.functions.formulas import FORMULAS
    from tensor_dialect._jit.tracing import IMPLEMENTATIONS

    def find_names(table):
        spaces = {"": np, "linalg.": np.linalg, "lib.stride_tricks.": np.lib.stride_tricks}
        pairs = (
            (prefix + name, x)
            for prefix, space in spaces.items()
            for name, x in vars(space).items()
        )
        return {name for name, x in pairs if any(x is known for known in table) and name[0] != "_"}

    methods = [
        f"ufunc.{key[1]}"
        for key in IMPLEMENTATIONS
        if isinstance(key, tuple) and key[1] != "__call__"
    ]
    groups = {
        "Functions": {*find_names(IMPLEMENTATIONS), "r_", "c_", "mgrid", "ogrid"},
        "Ufuncs": find_names(FORMULAS),
        "Methods of ufuncs": methods,
    }
    introduction = (
        "What [`td.jit`](../numpy.md) has. An argument that it lacks is an error that names it."
    )
    return format_page("NumPy's functions", introduction, groups)


def list_onnx():
    from tensor_dialect.onnx._registry import CONVERTERS

    headings = {
        "activations": "Activations",
        "casts": "Casts and quantization",
        "elementwise": "Element-wise",
        "indexing": "Gathers and scatters",
        "reductions": "Reductions and normalizations",
        "selection": "Selections and sorts",
        "sequences": "Sequences",
        "windows": "Pools and windows",
    }
    groups = defaultdict(list, {"Shapes and moves": ["Constant"]})
    for op, found in CONVERTERS.items():
        module = found.convert and found.convert.__module__.rpartition(".")[2]
        groups[
            headings.get(module, "Shapes and moves")
            if module
            else "Through ONNX's function for them"
        ].append(op)
    introduction = "The ops that [`td.onnx`](../onnx.md) compiles."
    introduction += " Strings, a `Dropout` that trains, and a `Resize` that\n"
    introduction += "interpolates integers are left to ONNX Runtime."
    return format_page("ONNX's ops", introduction, groups)


PAGES = {"docs/reference/numpy.md": list_numpy, "docs/reference/onnx.md": list_onnx}

if __name__ == "__main__":
    for path, write in PAGES.items():
        (ROOT / path).write_text(write())
