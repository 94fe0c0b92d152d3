"""Writing a file whole or not at all."""

import tempfile
from pathlib import Path

from ._errors import Error


def write_file(path: Path, contents: bytes) -> None:
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, "draft")
            draft.write_bytes(contents)
            draft.replace(path)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from None
