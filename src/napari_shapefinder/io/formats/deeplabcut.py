"""DeepLabCut's CSV of labelled frames: three header rows, or four with individuals."""

from collections import defaultdict

from .records import Labels, Record, place_by_name
from .text import Numbers, Rows, padded


def is_header(cells: list[str]) -> bool:
    """Whether this row opens DeepLabCut's header."""
    return cells[0].lower() == "scorer" and len(set(filter(None, cells[1:]))) == 1


def read(rows: Rows, numbers: Numbers, individual: str | None) -> Labels:
    """Read the rows after `scorer`. Each individual is an object.

    DeepLabCut keeps unique body parts under the name `single`. They are another kind of object
    than the animals, so they are read only when `individual` asks for them.
    """
    header = {}
    for _, cells in rows:
        header[cells[0].lower()] = cells
        if cells[0].lower() not in ("individuals", "bodyparts"):
            break
    if not {"bodyparts", "coords"} <= header.keys():
        raise ValueError("DeepLabCut's header needs a bodyparts row and a coords row")
    axes = [cell.lower() for cell in header["coords"]]
    if "z" in axes or "x" not in axes:
        raise ValueError("the coords row must hold x and y: 3-D data cannot be read")
    owners = header.get("individuals", [""] * len(axes))
    columns: dict[str, dict[str, int]] = defaultdict(dict)
    for column, (owner, part, axis) in enumerate(zip(owners, header["bodyparts"], axes)):
        if axis == "x":
            if axes[column + 1 : column + 2] != ["y"]:
                raise ValueError(f"in the coords row, no y follows the x of {part!r}")
            columns[owner][part] = column
    if individual is not None and individual not in columns:
        raise ValueError(f"there is no individual {individual!r}, only: {', '.join(columns)}")
    chosen = [individual] if individual else [o for o in columns if o != "single"] or ["single"]
    records, named = [], []
    for line, cells in rows:
        where, cells = f"line {line}", padded(cells, len(axes), line)
        for owner in chosen:
            records.append(Record("/".join(filter(None, cells[: axes.index("x")])), where))
            parts = columns[owner].items()
            named.append({part: numbers.point(cells[i : i + 2], where) for part, i in parts})
    left_out = ""
    if not individual and "single" in columns.keys() - chosen:
        left_out = "the unique body parts are not read; individual='single' reads them instead"
    return Labels(records, place_by_name(records, named), left_out=left_out)
