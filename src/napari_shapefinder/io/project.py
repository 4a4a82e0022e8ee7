"""A project: one file that holds the landmarks, the images' names and every point."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..core.dataset import Dataset, as_spacing
from ..core.results import Fit
from ..core.types import Array, Progress, Spacing
from . import project_tables as tables
from .atomic import atomic_path
from .images import FilePath, ImageFiles, image_info, list_images, read_image
from .project_labels import ImageLabels, Instance
from .project_tables import transaction

if TYPE_CHECKING:
    from ..core.model import Model

PROJECT_SUFFIX = ".shapeproject"

_RECORDS = """
SELECT id, path, frame, height, width, subject, row_spacing, column_spacing, problem, edited,
    searched_by, count(image), min(CASE WHEN predicted THEN score END),
    coalesce(max(needs_review AND predicted), 0),
    CASE WHEN problem IS NOT NULL THEN 'problem'
        WHEN max(predicted) THEN 'predicted'
        WHEN min(settled) < (SELECT count(*) FROM landmarks) THEN 'partial'
        WHEN count(image) THEN 'labelled'
        WHEN edited THEN 'left empty'
        WHEN searched_by IS NOT NULL THEN 'nothing found'
        ELSE 'unlabelled' END
FROM images LEFT JOIN objects ON image = id WHERE id BETWEEN ? AND ? GROUP BY id
"""
_REVIEW_ORDER = {"problem": 0, "nothing found": 1, "partial": 2, "predicted": 3}


class ImageRecord(NamedTuple):
    """An image's line in the project. `score` is that of its worst unreviewed object."""

    number: int
    path: str
    frame: int
    height: int | None
    width: int | None
    subject: str | None
    row_spacing: float | None
    column_spacing: float | None
    problem: str | None
    edited: bool
    searched_by: str | None
    objects: int
    score: float | None
    needs_review: bool
    status: str

    @property
    def name(self) -> str:
        return f"{self.path} [{self.frame}]" if self.frame else self.path

    @property
    def spacing(self) -> Spacing | None:
        rows, columns = self.row_spacing, self.column_spacing
        return (rows, columns) if rows and columns else None


class Project:
    """An open project; get one from `open_project`. Every change is on disk when its call returns.

    Images are numbered from 0 in the order they were added, and keep their numbers.
    """

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path).resolve()
        tables.check_format(self.path)

    def __repr__(self) -> str:
        return f"<Project {self.path.name}: {len(self)} images>"

    def __len__(self) -> int:
        with transaction(self.path) as db:
            return db.execute("SELECT count(*) FROM images").fetchone()[0]

    @property
    def landmark_names(self) -> tuple[str, ...]:
        with transaction(self.path) as db:
            return tuple(tables.landmark_ids(db))

    @property
    def outlines(self) -> tuple[tuple[int, ...], ...]:
        """Lists of landmark indices; an outline is closed when it ends on its first."""
        with transaction(self.path) as db:
            rows = db.execute(
                "SELECT outline, landmarks.position FROM outlines JOIN landmarks ON landmark = id "
                "ORDER BY outline, outlines.position"
            ).fetchall()
        return tuple(tuple(row[1] for row in run) for _, run in groupby(rows, lambda row: row[0]))

    def set_landmarks(
        self,
        names: Iterable[str],
        *,
        renamed: Mapping[str, str] | None = None,
        outlines: Iterable[Iterable[int]] | None = None,
        discard: bool = False,
    ) -> None:
        """Name, add, reorder or remove landmarks. Points follow their landmark's name.

        `renamed` maps old names to new ones. Leaving out a landmark that a person has labelled is
        an error unless `discard` is set. `outlines` index `names`; by default they are kept.
        """
        names, renamed = list(names), renamed or {}
        old_names = self.landmark_names
        if unknown := set(renamed) - set(old_names):
            raise ValueError(f"there is no landmark {min(unknown)!r} to rename")
        if not all(name.strip() for name in names):
            raise ValueError("a landmark needs a name")
        was = {name: name for name in old_names if name not in renamed}
        was |= {new: old for old, new in renamed.items()}
        if outlines is None:
            moved = {old_names.index(was[name]): i for i, name in enumerate(names) if name in was}
            outlines = renumber_outlines(self.outlines, moved)
        checked = Dataset.from_arrays([], [], landmark_names=names, outlines=outlines)
        with transaction(self.path, write=True) as db:
            old_keys = tables.landmark_ids(db)
            keys = [old_keys[was[name]] if name in was else None for name in names]
            for name, key in old_keys.items():
                if key in keys:
                    continue
                labelled = "SELECT 1 FROM points WHERE landmark = ? AND origin != 'predicted'"
                if not discard and db.execute(labelled, [key]).fetchone():
                    raise ValueError(f"{name!r} has labels; pass discard=True to delete them")
                tables.delete_landmark(db, key)
            keys = [
                db.execute("INSERT OR REPLACE INTO landmarks VALUES (?, ?, ?)", row).lastrowid
                for row in zip(keys, range(len(names)), names)
            ]
            db.execute("DELETE FROM outlines")
            for number, outline in enumerate(checked.outlines):
                rows = [(number, step, keys[index]) for step, index in enumerate(outline)]
                db.executemany("INSERT INTO outlines VALUES (?, ?, ?)", rows)

    def images(self) -> list[ImageRecord]:
        """Return every image's record."""
        return self._records(0, 2**62)

    def record(self, image: int) -> ImageRecord:
        """Return the record of image number `image`."""
        if not (found := self._records(int(image), int(image))):
            raise ValueError(f"the project has no image number {image}")
        return found[0]

    def file(self, record: ImageRecord) -> Path:
        """Return where an image's file should be."""
        return Path(os.path.normpath(self.path.parent / record.path))

    def add_images(self, paths: Iterable[FilePath], *, progress: Progress | None = None) -> int:
        """Add each frame of the files that are not in the project yet; return how many."""
        known = {record.path for record in self.images()}
        new = [name for name in dict.fromkeys(map(self._relative, paths)) if name not in known]
        rows = []
        for done, name in enumerate(new):
            if progress:
                progress(done, len(new))
            try:
                frames = image_info(self.path.parent / name).frames
            except (OSError, ValueError):
                frames = 1
            rows += [(name, frame, *self._header(name, frame)) for frame in range(frames)]
        if rows:
            with transaction(self.path, write=True) as db:
                _insert_images(db, rows)
        return len(rows)

    def check(self, *, progress: Progress | None = None) -> list[ImageRecord]:
        """Look for missing, unreadable and resized images, and return their records."""
        records = self.images()
        for record in records:
            if progress:
                progress(record.number, len(records))
            self._check(record)
        return [record for record in self.images() if record.problem]

    def read_image(self, image: int) -> Array:
        """Return an image's pixels, or raise if it is missing or no longer fits its labels."""
        record = self.record(image)
        if problem := self._check(record):
            raise ValueError(f"{record.name}: {problem}")
        return read_image(self.file(record), frame=record.frame)

    def set_subject(self, image: int, subject: str | None) -> None:
        """Name the individual that an image shows. Held-out folds keep a subject together."""
        with transaction(self.path, write=True) as db:
            db.execute("UPDATE images SET subject = ? WHERE id = ?", [subject or None, int(image)])

    def set_spacing(self, images: Iterable[int], spacing: ArrayLike | None) -> None:
        """Set the size of a pixel, one number or (row, column), for the numbered images."""
        sizes = as_spacing(spacing) or (None, None)
        with transaction(self.path, write=True) as db:
            db.executemany(
                "UPDATE images SET row_spacing = ?, column_spacing = ? WHERE id = ?",
                ((*sizes, int(image)) for image in images),
            )

    def labels(self, image: int) -> ImageLabels:
        """Return an image's objects, predictions included."""
        with transaction(self.path) as db:
            return tables.read_labels(db, int(image))

    def edit(
        self, image: int, change: Callable[[ImageLabels], ImageLabels]
    ) -> tuple[ImageLabels, ImageLabels]:
        """Save `change(labels)` in one step, and return the labels before and after."""
        with transaction(self.path, write=True) as db:
            before = tables.read_labels(db, int(image))
            after = change(before)
            tables.write_labels(db, int(image), before, after)
        return before, after

    def store_fits(self, found: Mapping[int, Sequence[Fit]], model: "Model") -> None:
        """Save each numbered image's fits as predictions, unless a person has worked on it."""
        check_model(model, self.landmark_names)
        with transaction(self.path, write=True) as db:
            for image, fits in found.items():
                if not (old := tables.read_labels(db, int(image))).edited:
                    tables.write_labels(db, int(image), old, old.with_fits(fits, model.fingerprint))

    def report_problem(self, image: int, problem: str | None) -> None:
        """Note why an image cannot be used, or with None that it can."""
        with transaction(self.path, write=True) as db:
            db.execute("UPDATE images SET problem = ? WHERE id = ?", [problem, int(image)])

    def dataset(
        self, images: Iterable[ImageRecord] | None = None, *, predictions: bool = False
    ) -> Dataset:
        """Return what a person placed or accepted, or with `predictions` every point.

        It holds those of `images`, by default all, that have such points. An image that was
        resized since it was labelled is an error.
        """
        records, shapes = [], []
        for record in self.images() if images is None else images:
            if not record.objects or not (predictions or record.edited):
                continue
            instances = self.labels(record.number).instances
            points = [item.points if predictions else item.settled_points for item in instances]
            if points := [shape for shape in points if not np.isnan(shape).all()]:
                self.require_same_size(record)
                records.append(record)
                shapes.append(points)
        return Dataset.from_arrays(
            ImageFiles([self.file(r) for r in records], [r.frame for r in records]),
            shapes,
            landmark_names=self.landmark_names,
            outlines=self.outlines,
            image_names=[record.name for record in records],
            groups=[record.subject or record.path for record in records],
            spacings=[record.spacing for record in records],
        )

    def require_same_size(self, record: ImageRecord) -> None:
        """Raise if an image was resized since it was labelled. A missing one passes."""
        if problem := _resized(record, self._header(record.path, record.frame)):
            raise ValueError(f"{record.name}: {problem}")

    def save_model(self, model: "Model") -> None:
        """Keep `model` inside the project, in place of the one before."""
        from .model_file import save_model

        with TemporaryDirectory() as folder, transaction(self.path, write=True) as db:
            save_model(model, file := Path(folder, "kept.shapemodel"))
            db.execute(
                "INSERT OR REPLACE INTO model (rowid, file) VALUES (1, ?)", [file.read_bytes()]
            )

    def load_model(self) -> "Model | None":
        """Return the model that the project keeps, if any."""
        with transaction(self.path) as db:
            if not (row := db.execute("SELECT file FROM model").fetchone()):
                return None
        from .model_file import load_model

        with TemporaryDirectory() as folder:
            (file := Path(folder, f"{self.path.stem}.shapemodel")).write_bytes(row[0])
            return load_model(file)

    def _records(self, first: int, last: int) -> list[ImageRecord]:
        with transaction(self.path) as db:
            return list(map(ImageRecord._make, db.execute(_RECORDS, [first, last])))

    def _relative(self, path: FilePath) -> str:
        file = Path(path).absolute()
        if ".." in file.parts or not file.is_relative_to(self.path.parent):
            file = file.parent.resolve() / file.name
        if file.drive != self.path.drive:
            return file.as_posix()
        return Path(os.path.relpath(file, self.path.parent)).as_posix()

    def _header(self, name: str, frame: int) -> tuple[Any, ...]:
        """Return an image's height, width, two spacings and problem, as its file has them now."""
        file = self.path.parent / name
        try:
            info = image_info(file, frame=frame)
        except (OSError, ValueError) as error:
            return None, None, None, None, str(error).removeprefix(f"{file}: ")
        return *info.shape, *(info.spacing or (None, None)), None

    def _check(self, record: ImageRecord) -> str | None:
        """Compare an image with its record, and save and return its problem."""
        header = self._header(record.path, record.frame)
        problem = header[-1] or _resized(record, header)
        if not problem and header[:2] != (record.height, record.width):
            with transaction(self.path, write=True) as db:
                db.execute(
                    "UPDATE images SET height = ?, width = ?, row_spacing = ?, column_spacing = ?, "
                    "problem = ?, searched_by = NULL WHERE id = ?",
                    [*header, record.number],
                )
        elif problem != record.problem:
            self.report_problem(record.number, problem)
        return problem


def open_project(path: FilePath, *, progress: Progress | None = None) -> Project:
    """Open a project file, or the project of a folder of images or of a label file.

    A folder's project lies in it, and a label file's beside it. It is made on first use; from then
    on the project is the truth, and the label file is not read again.
    """
    source = Path(path).resolve()
    if source.suffix.lower() == PROJECT_SUFFIX:
        return Project(source)
    if not source.is_dir():
        if (target := source.with_name(source.name + PROJECT_SUFFIX)).exists():
            return Project(target)
        from .labels import read_dataset

        return create_project(target, read_dataset(source), progress=progress)
    found = sorted(source.glob(f"[!.]*{PROJECT_SUFFIX}"))
    if len(found) > 1:
        raise ValueError(f"{source} holds {len(found)} projects; open the file of the one you want")
    if found:
        return Project(found[0])
    if not (files := list_images(source)):
        raise ValueError(f"{source}: there are no JPEG, PNG, BMP, TIFF or DICOM images in it")
    return create_project(source / f"landmarks{PROJECT_SUFFIX}", files, progress=progress)


def create_project(
    path: FilePath, source: Dataset | Iterable[FilePath], *, progress: Progress | None = None
) -> Project:
    """Make a new project file from image files, or from a dataset that `read_dataset` read."""
    if Path(path).exists():
        raise FileExistsError(f"{path} exists already, and a project is never overwritten")
    with atomic_path(path) as scratch:
        tables.create_tables(scratch)
        if isinstance(source, Dataset):
            _import_labels(Project(scratch), source, progress)
        else:
            Project(scratch).add_images(source, progress=progress)
    return Project(path)


def read_project_dataset(path: FilePath) -> Dataset:
    """Return the points of a project file that a person placed or accepted."""
    return Project(path).dataset()


def worst_first(records: Iterable[ImageRecord]) -> list[ImageRecord]:
    """Return the images that await a person: problems, nothing found, then by rising score."""
    waiting = (record for record in records if record.status in _REVIEW_ORDER)
    return sorted(waiting, key=lambda r: (_REVIEW_ORDER[r.status], -r.needs_review, r.score or 0))


def check_model(model: "Model", names: Sequence[str]) -> None:
    """Raise unless `model` was trained on the landmarks `names`, in that order."""
    trained = tuple(model.landmark_names)
    if trained != tuple(names):
        pairs = [(old, new) for old, new in zip(trained, names) if old != new]
        difference = (
            f"it has {len(trained)} landmarks, and the labels {len(names)}"
            if len(trained) != len(names)
            else "it has {!r} where the labels have {!r}".format(*pairs[0])
        )
        raise ValueError(f"The model does not match the labels: {difference}. Train it again.")


def renumber_outlines(
    outlines: Iterable[Sequence[int]], moved: Mapping[int, int]
) -> list[list[int]]:
    """Return outlines with each landmark at its `moved` index, and without the others."""
    kept = []
    for outline in outlines:
        closed = outline[0] == outline[-1]
        steps = [moved[index] for index in outline[: len(outline) - closed] if index in moved]
        if len(steps) > 1:
            kept.append(steps + steps[:1] if closed and len(steps) > 2 else steps)
    return kept


def _resized(record: ImageRecord, header: tuple[Any, ...]) -> str | None:
    height, width = header[:2]
    if record.objects and height and record.height and header[:2] != (record.height, record.width):
        return (
            f"it was {record.width} × {record.height} pixels when it was labelled and is now "
            f"{width} × {height}; restore the file, or delete its objects"
        )
    return None


def _insert_images(db: sqlite3.Connection, rows: Iterable[tuple[Any, ...]]) -> None:
    db.executemany(
        "INSERT OR IGNORE INTO images "
        "(id, path, frame, height, width, row_spacing, column_spacing, problem) "
        "VALUES ((SELECT coalesce(max(id) + 1, 0) FROM images), ?, ?, ?, ?, ?, ?, ?)",
        rows,
    )


def _import_labels(project: Project, dataset: Dataset, progress: Progress | None) -> None:
    files = dataset.images
    if not isinstance(files, ImageFiles):
        raise ValueError("a project needs images that are files; save them first")
    project.set_landmarks(dataset.landmark_names, outlines=dataset.outlines)
    with transaction(project.path, write=True) as db:
        for index, (file, frame) in enumerate(zip(files.paths, files.frames)):
            if progress:
                progress(index, len(dataset))
            name = project._relative(file)
            _insert_images(db, [(name, frame, *project._header(name, frame))])
            (image,) = db.execute(
                "SELECT id FROM images WHERE path = ? AND frame = ?", [name, frame]
            ).fetchone()
            group = dataset.groups[index]
            db.execute(
                "UPDATE images SET subject = ?, row_spacing = coalesce(?, row_spacing), "
                "column_spacing = coalesce(?, column_spacing) WHERE id = ?",
                [
                    None if group in (dataset.image_names[index], name) else group,
                    *(dataset.spacings[index] or (None, None)),
                    image,
                ],
            )
            old = new = tables.read_labels(db, image)
            for points in dataset.shapes[index]:
                if not np.isnan(points).all():
                    new = new.with_instance(len(new.instances), Instance.from_points(points))
            tables.write_labels(db, image, old, new)
