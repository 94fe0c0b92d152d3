"""Pictures, in Graphviz's language and as files."""

import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from ._errors import ArgumentError, Error
from ._files import write_file

OURS, FALLBACK, OTHER = "#cfe8cf", "#fbdcb8", "#eeeeee"


def quote(lines: Sequence[str]) -> str:
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"') + "\\l" for line in lines)
    return '"' + "".join(escaped) + '"'


def format_digraph(statements: Iterable[str]) -> str:
    lines = [
        'node [shape=box, style="rounded,filled", fontname=Helvetica, fontsize=11]',
        "edge [fontname=Helvetica, fontsize=9]",
        *statements,
    ]
    return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def write_picture(path: Path, dot: str) -> None:
    picture = dot.encode()
    if path.suffix not in (".dot", ".svg", ".png", ".pdf"):
        raise ArgumentError(f"{path} must end in .dot, .svg, .png or .pdf")
    if path.suffix != ".dot":
        command = ["dot", f"-T{path.suffix[1:]}"]
        try:
            picture = subprocess.run(command, input=picture, capture_output=True, check=True).stdout
        except (OSError, subprocess.CalledProcessError) as error:
            raise Error(f"drawing {path} needs Graphviz's dot: {error}") from None
    write_file(path, picture)
