"""The rule that no output replaces a file unasked."""

from collections.abc import Iterable
from pathlib import Path

from .images import FilePath


def check_output(path: FilePath, *, overwrite: bool, inputs: Iterable[FilePath] = ()) -> Path:
    """Return `path` if it may be written. One of `inputs` never may."""
    target = Path(path)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"{target}: the folder {target.parent} does not exist")
    if target.exists():
        if any(Path(source).exists() and target.samefile(source) for source in inputs):
            raise FileExistsError(f"{target} is also an input; choose another name")
        if target.is_dir():
            raise IsADirectoryError(f"{target} is a folder; name a file")
        if not overwrite:
            raise FileExistsError(
                f"{target} exists; choose another name, "
                "or give overwrite=True (in a command, --overwrite)"
            )
    return target
