"""Starting a project from labels, without taking a table's predictions for a person's work."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.dataset import Dataset
from ..core.types import Array, Progress
from . import project_tables as tables
from .formats import long_csv
from .formats.records import ACCEPTED, PREDICTED
from .formats.text import Numbers, from_text, read_text, table_rows
from .image_names import relative_name, split_frame
from .images import ImageFiles
from .project_images import insert_images, read_headers
from .project_labels import ImageLabels, Instance
from .project_tables import transaction


class _Row(NamedTuple):
    """What a table of results says of a point. `fit` holds what its whole object shares."""

    origin: str
    uncertainty: float
    doubtful: bool
    fit: Instance


def read_instances(dataset: Dataset, source: Path | None = None) -> list[list[Instance]]:
    """Return each image's objects. Points count as placed, unless `source`, the file that the
    dataset was read from, is a table of results that gives them another origin.
    """
    blank = Instance.blank(len(dataset.landmark_names))
    # The reader has matched rows to images and landmarks; a point's position finds its row again.
    rows = _rows_by_position(source, blank) if source else {}

    def instance(points: Array) -> Instance:
        item, fit = Instance.from_points(points), blank
        for index, (y, x) in enumerate(points.tolist() if rows else ()):
            if rows.get((x, y)):
                origin, radius, doubtful, fit = rows[x, y].popleft()
                if origin in (PREDICTED, ACCEPTED):
                    item.origins[index], item.uncertainty[index] = origin, radius
                    item.doubtful[index] = doubtful and origin == PREDICTED
        arrays = "points", "origins", "uncertainty", "doubtful"
        return replace(fit, **{name: getattr(item, name) for name in arrays})

    return [list(map(instance, shapes)) for shapes in dataset.shapes]


def import_labels(
    path: Path, dataset: Dataset, instances: Iterable[Sequence[Instance]], progress: Progress | None
) -> None:
    """Add a dataset's images, with their `instances`, to a project that has its landmarks."""
    files = dataset.images
    if not isinstance(files, ImageFiles):
        raise ValueError("a project needs images that are files; save them first")
    names = [relative_name(file, path.parent) for file in files.paths]
    headers = (
        header
        for name, run in groupby(zip(names, files.frames), lambda pair: pair[0])
        for _, header in read_headers(path.parent, name, [frame for _, frame in run])
    )
    with transaction(path, write=True) as db:
        for index, (name, frame, items) in enumerate(zip(names, files.frames, instances)):
            if progress:
                progress(index, len(dataset))
            insert_images(db, [(name, frame, *next(headers))])
            (image,) = db.execute(
                "SELECT id FROM images WHERE path = ? AND frame = ?", [name, frame]
            ).fetchone()
            group, listed = dataset.groups[index], dataset.image_names[index]
            subject = None if group in (name, listed, split_frame(listed)[0]) else group
            db.execute(
                "UPDATE images SET subject = ?, row_spacing = coalesce(?, row_spacing), "
                "column_spacing = coalesce(?, column_spacing) WHERE id = ?",
                [subject, *(dataset.spacings[index] or (None, None)), image],
            )
            old = tables.read_labels(db, image)
            kept = (*old.instances, *(item for item in items if item.present.any()))
            tables.write_labels(
                db, image, old, ImageLabels(kept, any(i.settled.any() for i in kept))
            )


def _rows_by_position(source: Path, blank: Instance) -> dict[tuple[float, float], deque[_Row]]:
    """Return the rows at each (x, y) of a long table with origins; of any other labels, none."""
    is_table = source.is_file() and source.suffix.lower() in (".csv", ".tsv", ".txt")
    if not is_table or not re.search(r"\borigin\b", text := read_text(source), re.I):
        return {}
    rows, numbers = table_rows(text), Numbers(text)
    header = next((cells for _, cells in rows if long_csv.is_header(cells)), [])
    columns = long_csv.column_names(header)
    found: dict[tuple[float, float], deque[_Row]] = defaultdict(deque)
    fits: dict[tuple[str, ...], Instance] = {}
    for line, cells in rows if "origin" in columns else ():
        row, where = defaultdict(str, zip(columns, cells)), f"{source}: line {line}"
        if cells == header or not row["x"]:
            continue
        score, radius = (numbers(row[name], where) for name in ("score", "uncertainty"))
        key = tuple(row[name] for name in ("score", "hand", "needs_review", "model"))
        if key not in fits:
            fits[key] = replace(
                blank,
                score=None if np.isnan(score) else score,
                mirrored={"same": False, "mirrored": True}.get(row["hand"].lower()),
                needs_review=row["needs_review"].upper() == "TRUE",
                model=from_text(row["model"]) or None,
            )
        found[numbers.point((row["x"], row["y"]), where)].append(
            _Row(row["origin"].lower(), radius, row["doubtful"].upper() == "TRUE", fits[key])
        )
    return found
