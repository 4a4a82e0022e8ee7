"""The splits, poses and error figure that the product and its peers are measured by.

A set is a folder with `landmarks.csv` (image,instance,landmark,x,y), the images, and `about.json`,
whose "paths" give the outlines and whose "group" gives each image's subject. menpofit's
environment imports this too, so it needs nothing of the product.
"""

import csv
import json
import time
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

FOUND = 5.0
NO_ANSWER = 100.0


class Set:
    """`train` and `test` are lists of (grey image, points), with subjects kept apart.

    Points are (n, 2), or (objects, n, 2) in a set with `several` objects to an image.
    """

    def __init__(self, folder, seed=0, train_count=40):
        self.folder, self.name = Path(folder), Path(folder).name
        about = json.loads((self.folder / "about.json").read_text(encoding="utf-8"))
        self.outlines = [
            path["points"] + path["points"][: path["closed"]] for path in about["paths"]
        ]
        shapes = _read_shapes(self.folder / "landmarks.csv")
        self.several = any(len(objects) > 1 for objects in shapes.values())
        subject = {name: str((about["group"] or {}).get(name, name)) for name in shapes}
        names = sorted(n for n in shapes if self.several or np.isfinite(shapes[n]).all())
        names = [names[i] for i in np.random.default_rng(seed).permutation(len(names))]
        if self.several:
            chosen, test_count = names[:22], 40
        else:
            order = list(dict.fromkeys(subject[name] for name in names))
            names.sort(key=lambda name: order.index(subject[name]))
            chosen, test_count = names[: min(train_count, len(names) * 2 // 3)], 60
        self.groups = [subject[name] for name in chosen]
        unseen = [name for name in names if subject[name] not in self.groups][:test_count]
        self.train, self.test = (
            [(self._grey(n), shapes[n] if self.several else shapes[n][0]) for n in part]
            for part in (chosen, unseen)
        )

    def _grey(self, name):
        with Image.open(self.folder / name) as image:
            return np.asarray(image.convert("L"))

    def any_pose(self):
        """The first 30 test images, turned by any angle and scaled 0.8 to 1.25 times."""
        rng = np.random.default_rng(1)
        return [
            turned(*case, rng.uniform(-np.pi, np.pi), 1.25 ** rng.uniform(-1, 1))
            for case in self.test[:30]
        ]

    def occluded(self):
        """The same images, with a flat disc over a quarter of the landmarks."""
        rng, cases = np.random.default_rng(3), []
        for image, points in self.test[:30]:
            centre = points[rng.integers(len(points))]
            radius = np.quantile(np.hypot(*(points - centre).T), 0.25)
            distances = np.hypot(*(np.indices(image.shape) - centre[:, None, None]))
            cases.append((np.where(distances < radius, np.uint8(image.mean()), image), points))
        return cases

    def rough_starts(self, reach=0.05):
        """The mean shape on each test object, off by up to `reach` diameters, 5° and 5% in size."""
        rng, starts = np.random.default_rng(2), []
        mean = np.mean([aligned(points, self.train[0][1]) for _, points in self.train], 0)
        for _, points in self.test:
            z = aligned(mean, points) @ [1, 1j]
            factor = rng.uniform(0.95, 1.05) * np.exp(1j * np.radians(rng.uniform(-5, 5)))
            shift = diameter(points) * complex(*rng.uniform(-reach, reach, 2))
            z = z.mean() + shift + factor * (z - z.mean())
            starts.append(np.column_stack([z.real, z.imag]))
        return starts


def sets_in(folder):
    """Return the folder if it is a set, or else the sets in it."""
    return sorted(table.parent for table in Path(folder).glob("**/landmarks.csv"))


def _read_shapes(table):
    with table.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    count, images = max(int(row["landmark"]) for row in rows) + 1, {}
    for row in rows:
        objects = images.setdefault(row["image"], {})
        points = objects.setdefault(row["instance"], np.full((count, 2), np.nan))
        points[int(row["landmark"])] = float(row["y"]), float(row["x"])
    return {name: np.array(list(objects.values())) for name, objects in images.items()}


def diameter(points):
    z = points @ [1, 1j]
    return np.abs(z[:, None] - z).max()


def error(found, truth):
    """The mean distance between points, in % of the true diameter."""
    if found is None:
        return NO_ANSWER
    return min(100 * np.hypot(*(found - truth).T).mean() / diameter(truth), NO_ANSWER - 1)


def aligned(source, target):
    """Return `source` after the similarity transform that brings it nearest to `target`."""
    design = np.column_stack([source @ [1, 1j], np.ones(len(source))])
    z = design @ np.linalg.lstsq(design, target @ [1, 1j], rcond=None)[0]
    return np.column_stack([z.real, z.imag])


def turned(image, points, angle, scale=1.0):
    """Turn and scale about the centre, onto a canvas that holds the whole image."""
    matrix = scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    shape = np.ceil(np.abs(matrix) @ image.shape).astype(int)
    shift = (shape - 1) / 2 - matrix @ (np.array(image.shape) - 1) / 2
    inverse = np.linalg.inv(matrix)
    pixels = ndimage.affine_transform(
        np.float32(image), inverse, -inverse @ shift, tuple(shape), order=3, mode="nearest"
    )
    return np.uint8(pixels.clip(0, 255).round()), points @ matrix.T + shift


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def score(find, cases, starts=None):
    """Sum up `find(image)` or `find(image, start)`, which returns points or None."""
    extras = [()] * len(cases) if starts is None else [(start,) for start in starts]
    answers, seconds = zip(*(timed(find, image, *e) for (image, _), e in zip(cases, extras)))
    return summary([error(found, truth) for found, (_, truth) in zip(answers, cases)], seconds)


def summary(errors, seconds):
    return {
        "mean": float(np.mean(errors)),
        "median": float(np.median(errors)),
        "found": float(np.mean(np.less(errors, FOUND))),
        "ms": 1000 * float(np.median(seconds)),
    }


def print_table(title, columns, rows):
    """Print {row name: cells} as Markdown."""
    print(f"\n| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
