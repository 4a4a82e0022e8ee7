"""Searching many image files, on every core or on any executor."""

import hashlib
import os
import signal
import threading
import time
import uuid
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeAlias

import loky
import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from .core.dataset import as_spacing
from .core.model import Model
from .core.results import Fit
from .core.types import Array, Progress, Spacing
from .io.image_names import join_frame
from .io.images import OVERLAY_ENDING, FilePath, OpenImage, image_info, list_images, open_image
from .io.journal import journal_path, open_journal
from .io.labels import written_format
from .io.outputs import check_output
from .io.overlays import FOUND, REVIEW, draw_overlay
from .io.results import ImageResult, write_results

Files: TypeAlias = FilePath | Iterable[FilePath]

_FEW_FILES = 48
"""Fewer are searched in threads, as processes take about a second to start."""
_MOST_QUEUED = 512
_PARTS_OF_A_STACK = 64


@dataclass
class BatchSummary:
    """What `find_to_file` wrote. Each frame of a file counts as an image."""

    statuses: Counter[str] = field(default_factory=Counter)
    objects: int = 0
    needs_review: int = 0
    resumed_files: int = 0
    errors: list[str] = field(default_factory=list)
    nothing_found: list[str] = field(default_factory=list)

    def count(self, result: ImageResult) -> ImageResult:
        """Add `result`, and return it."""
        self.statuses[result.status] += 1
        self.objects += len(result.objects)
        self.needs_review += sum(bool(item.needs_review) for item in result.objects)
        if result.error:
            self.errors.append(result.error)
        elif not result.objects:
            self.nothing_found.append(join_frame(str(result.path), result.frame))
        return result


def image_files(files: Files) -> list[Path]:
    """Return the files, each folder replaced by the images in and under it, and none twice."""
    given = [Path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    listed = (file for path in given for file in (list_images(path) if path.is_dir() else [path]))
    unique: dict[str, Path] = {}
    for path in listed:
        unique.setdefault(os.path.abspath(path), path)  # noqa: PTH100 (links stay apart)
    return list(unique.values())


def iter_results(
    model: Model,
    files: Files,
    *,
    executor: Executor | None = None,
    spacings: Sequence[ArrayLike | None] | None = None,
    progress: Progress | None = None,
    **search: Any,
) -> Generator[ImageResult, None, None]:
    """Yield a result for each frame of each file, in order. Closing the generator stops the work.

    An image that cannot be read gives a result with an `error`, and the rest go on.

    Parameters
    ----------
    files : a folder, or image files and folders.
    executor : by default, every core of this computer. Its workers must see the same files.
    spacings : one for each file; None stands for the one in its header, if any.
    progress : counts files.
    search : options of `Model.find`.
    """
    tasks = _tasks(files, spacings)
    parts, done = _in_parts(tasks), 0
    with closing(_run(_Job(model, search), parts, executor)) as searched:
        for part, results in zip(parts, searched):
            yield from results
            done += part.ends_file
            if progress:
                progress(done, len(tasks))


def find_all(model: Model, files: Files, **options: Any) -> list[ImageResult]:
    """Return the results of `iter_results`, which lists the options, such as `executor`."""
    return list(iter_results(model, files, **options))


def find_to_file(
    model: Model,
    files: Files,
    output: FilePath,
    *,
    format: str | None = None,
    overwrite: bool = False,
    overlays: FilePath | None = None,
    groups: Sequence[str] | None = None,
    executor: Executor | None = None,
    spacings: Sequence[ArrayLike | None] | None = None,
    progress: Progress | None = None,
    **search: Any,
) -> BatchSummary:
    """Search as `iter_results` does and write the results, resuming a run that was stopped.

    `output` appears only when it is whole. `groups` names each file's subject. `overlays` is a
    folder that gets a picture of each result.
    """
    tasks, target = _tasks(files, spacings), Path(output)
    if not tasks:
        raise ValueError("there are no JPEG, PNG, BMP, TIFF or DICOM images to search")
    if groups is not None and len(groups) != len(tasks):
        raise ValueError(f"there are {len(tasks)} files but {len(groups)} groups")
    if written_format(target, format) != "pts":
        check_output(target, overwrite=overwrite)
    summary = BatchSummary()
    if overlays is not None:
        tasks = _with_overlays(tasks, Path(overlays), overwrite or journal_path(target).exists())
    job = _Job(model, search)
    keys = _journal_keys(job, tasks)
    with open_journal(target) as journal:
        left = [index for index, key in enumerate(keys) if not journal.is_done(key)]
        summary.resumed_files = len(tasks) - len(left)
        parts, done, frames = _in_parts([tasks[index] for index in left]), 0, []
        with closing(_run(job, parts, executor)) as searched:
            for part, results in zip(parts, searched):
                frames += results
                if part.ends_file:
                    journal.save(keys[left[done]], frames)
                    done, frames = done + 1, []
                if progress:
                    progress(summary.resumed_files + done, len(tasks))
        saved = map(journal.load, keys, (task.path for task in tasks), groups or [""] * len(tasks))
        write_results(
            (summary.count(result) for results in saved for result in results),
            target,
            landmark_names=model.landmark_names,
            outlines=model.outlines,
            format=format,
            overwrite=overwrite,
        )
    return summary


def draw_fits(image: Array, fits: Sequence[Fit], model: Model, **options: Any) -> Any:
    """Return a Pillow picture of the fits, with those that need review in another colour."""
    objects = [(fit.points, REVIEW if fit.needs_review else FOUND) for fit in fits]
    notes = [f"{fit.score:.2f}" + " needs review" * bool(fit.needs_review) for fit in fits]
    caption = "score " + ", ".join(notes) if fits else "nothing found"
    return draw_overlay(image, objects, model.outlines, caption=caption, **options)


@dataclass(frozen=True)
class _Task:
    path: Path
    spacing: Spacing | None
    overlay: Path | None = None
    start: int = 0
    stop: int | None = None

    @property
    def ends_file(self) -> bool:
        return self.stop is None


@dataclass(frozen=True)
class _Job:
    model: Model
    search: dict[str, Any]
    process: int = field(default_factory=os.getpid)


def _tasks(files: Files, spacings: Sequence[ArrayLike | None] | None) -> list[_Task]:
    paths = image_files(files)
    if spacings is not None and len(spacings) != len(paths):
        raise ValueError(f"there are {len(paths)} different files but {len(spacings)} spacings")
    sizes = [None] * len(paths) if spacings is None else map(as_spacing, spacings)
    return [_Task(path.absolute(), size) for path, size in zip(paths, sizes)]


def _in_parts(tasks: list[_Task]) -> list[_Task]:
    """Where files are few, cut each stack into runs of frames, so that every core gets some."""
    if len(tasks) >= _FEW_FILES:
        return tasks
    parts = []
    for task in tasks:
        frames = 1
        with suppress(OSError, ValueError):  # The worker reports it.
            frames = image_info(task.path).frames
        starts = range(0, frames, max(2, frames // _PARTS_OF_A_STACK))
        parts += [replace(task, start=a, stop=b) for a, b in zip_longest(starts, starts[1:])]
    return parts


def _with_overlays(tasks: list[_Task], folder: Path, overwrite: bool) -> list[_Task]:
    """Lay the pictures out under `folder` as the images are under their own."""
    if not overwrite and (existing := next(folder.rglob(f"*{OVERLAY_ENDING}"), None)):
        check_output(existing, overwrite=False)
    folder.mkdir(parents=True, exist_ok=True)
    paths = [Path(os.path.normpath(task.path)) for task in tasks]
    root = os.path.commonpath([path.parent for path in paths])
    return [
        replace(task, overlay=folder.absolute() / path.relative_to(root))
        for task, path in zip(tasks, paths)
    ]


def _journal_keys(job: _Job, tasks: list[_Task]) -> list[str]:
    """A result is used again only if the model, the options and the file are all unchanged."""
    settings = hashlib.sha256(job.model.fingerprint.encode())
    for name, value in sorted(job.search.items()):
        settings.update(name.encode() + np.asarray(value if value is not None else "").tobytes())
    keys = []
    for task in tasks:
        status = task.path.stat() if task.path.exists() else None
        digest = settings.copy()
        digest.update(ascii((task, status and (status.st_size, status.st_mtime_ns))).encode())
        keys.append(digest.hexdigest())
    return keys


def _run(
    job: _Job, tasks: list[_Task], executor: Executor | None
) -> Generator[list[ImageResult], None, None]:
    """Yield each task's results in order, with a bounded number of tasks under way.

    Workers keep the job. A task carries it only at first, or after a worker has asked for it.
    The queue grows by one with each result, so few tasks are ever sent twice.
    """
    token = uuid.uuid4().hex
    running: dict[Future[Any], int] = {}
    ended: SimpleQueue[Future[Any]] = SimpleQueue()
    ready: dict[int, list[ImageResult]] = {}
    first_wave, sent = 2 * loky.cpu_count(), 0

    def submit(index: int, with_job: bool) -> None:
        future = pool.submit(_work, token, job if with_job else None, tasks[index])
        running[future] = index
        future.add_done_callback(ended.put)

    with ExitStack() as stack:
        stack.callback(_JOBS.pop, token, None)
        stack.enter_context(threadpool_limits(1))
        pool = executor or stack.enter_context(_local_pool(len(tasks)))
        stack.callback(lambda: [future.cancel() for future in running if executor])
        for index, task in enumerate(tasks):
            try:
                while sent < min(len(tasks), index + min(first_wave + index, _MOST_QUEUED)):
                    submit(sent, with_job=sent < first_wave)
                    sent += 1
                while index not in ready:
                    future = ended.get()
                    if (results := future.result()) is None:
                        submit(running.pop(future), with_job=True)
                    else:
                        ready[running.pop(future)] = results
            except BrokenExecutor as error:
                cause = "a worker died at or soon after this image, perhaps for lack of memory"
                raise OSError(f"{task.path}: {cause}") from error
            yield ready.pop(index)


@contextmanager
def _local_pool(tasks: int) -> Iterator[Executor]:
    """loky's processes neither fork a Qt process nor run the user's script again."""
    cores = loky.cpu_count()
    if tasks < _FEW_FILES or cores == 1:
        threads = ThreadPoolExecutor(cores)
        try:
            yield threads
        finally:
            threads.shutdown(cancel_futures=True)
    else:
        processes = loky.ProcessPoolExecutor(cores, initializer=_follow, initargs=(os.getpid(),))
        try:
            yield processes
        finally:
            processes.shutdown(kill_workers=True)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent process, and end if it is killed."""

    def watch() -> None:
        while os.getppid() == first_parent:
            time.sleep(0.5)
        os._exit(1)

    first_parent = parent if os.name == "posix" else os.getppid()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


_JOBS: dict[str, _Job] = {}
"""In a worker, the latest jobs by their tokens."""


def _work(token: str, job: _Job | None, task: _Task) -> list[ImageResult] | None:
    """Search one file's frames, or return None to ask for the job."""
    if job is not None and token not in _JOBS:
        _JOBS[token] = job
        for old in list(_JOBS)[:-4]:
            _JOBS.pop(old, None)
        if job.process != os.getpid():
            threadpool_limits(1)
    if (job := job or _JOBS.get(token)) is None:
        return None
    with ExitStack() as stack:
        try:
            file = stack.enter_context(open_image(task.path))
        except (OSError, ValueError) as error:
            return [ImageResult(task.path, model=job.model.fingerprint, error=str(error))]
        frames = range(file.frames)[task.start : task.stop]
        return [_search_frame(job, task, file, frame) for frame in frames]


def _search_frame(job: _Job, task: _Task, file: OpenImage, frame: int) -> ImageResult:
    result = ImageResult(task.path, frame=frame, model=job.model.fingerprint)
    try:
        image, spacing = file.read(frame), task.spacing or file.info(frame).spacing
    except ValueError as error:
        return replace(result, error=str(error))
    try:
        fits = job.model.find(image, spacing=spacing, **job.search)
    except (ValueError, MemoryError) as error:
        return replace(result, error=f"{task.path}: cannot search the image: {error}")
    if task.overlay:
        task.overlay.parent.mkdir(parents=True, exist_ok=True)
        picture = draw_fits(image, fits, job.model, spacing=spacing)
        picture.save(join_frame(str(task.overlay), frame) + OVERLAY_ENDING, quality=85)
    return replace(result, objects=fits, spacing=spacing)
