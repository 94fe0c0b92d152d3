"""Each constraint of the specification has its check and its negative tests, under its label."""

import re

import pytest
from machine import IS_CHECKOUT, ROOT, require

LABEL = re.compile(r"\b[a-z_]+\.C\d+\b")
ROW = re.compile(rf"^\| `({LABEL.pattern})` \| .+ \| (.+) \|$", re.M)
CHECKERS = {
    "verifier",
    "verifier, else run time",
    "compiler",
    "compiler, else run time",
    "run time",
    "`--td-resolve-aliasing`",
}
# A label counts in a lit test only on the line before what expects the error.
BEFORE_AN_ERROR = r"//(.*)\n *// (?:expected-error|RUN: not )"

require(IS_CHECKOUT, "a checkout")
SPECIFICATION = (ROOT / "docs/specification.md").read_text()
ROWS = ROW.findall(SPECIFICATION)


def read(*patterns):
    paths = [path for pattern in patterns for path in ROOT.glob(pattern)]
    assert paths, patterns
    return "\n".join(path.read_text() for path in paths)


def find_labels(comment, *patterns):
    return set(LABEL.findall(" ".join(re.findall(comment, read(*patterns)))))


def checked_by(checker=""):
    return {label for label, checkers in ROWS if checker in checkers}


def test_every_op_has_a_section_with_its_own_constraints():
    definitions = read("include/TensorDialect/Dialect/IR/*.td")
    ops = re.findall(r'^def \w+Op\s*:[^"]*"(\w+)"', definitions, re.M)
    sections = re.findall(r"^### `td\.(\w+)`\n(.*?)(?=^#|\Z)", SPECIFICATION, re.M | re.S)
    assert ops
    assert sorted(op for op, _ in sections) == sorted(ops)
    for op, text in sections:
        assert {label.split(".")[0] for label, _ in ROW.findall(text)} == {op}


def test_every_row_has_its_own_label_and_a_known_checker():
    assert len(checked_by()) == len(ROWS)
    assert {checkers for _, checkers in ROWS} == CHECKERS


def test_every_constraint_is_marked_at_its_check():
    assert checked_by() - find_labels("//(.*)", "lib/**/*.cpp") == set()


def test_every_constraint_has_a_negative_lit_test():
    assert checked_by() - find_labels(BEFORE_AN_ERROR, "test/**/*.mlir") == set()


def test_the_verifier_alone_refuses_exactly_what_is_said_of_it():
    assert checked_by("verifier") == find_labels(BEFORE_AN_ERROR, "test/Dialect/IR/*.mlir")


def test_exactly_the_run_time_constraints_have_run_time_tests():
    tests = ["test/corpus/test_errors.py", "test/corpus/test_kernel_errors.py"]
    assert checked_by("run time") == find_labels("# (.*)", *tests)


@pytest.mark.parametrize(
    "pattern",
    ["docs/**/*.md", "include/**/*.td", "lib/**/*.cpp", "test/**/*.mlir", "test/**/*.py"],
)
def test_every_label_in_use_is_specified(pattern):
    assert set(LABEL.findall(read(pattern))) - checked_by() == set()
