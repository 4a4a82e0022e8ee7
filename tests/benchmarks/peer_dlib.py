"""dlib's HOG detector and regression trees, with the best settings known for small training sets.

These are shallow trees, trained on tilted copies in boxes as loose as the detector's. They are
several times more accurate than ml-morph's defaults. Needs dlib-bin and opencv-python-headless.
"""

import tempfile
from pathlib import Path

import cv2
import dlib
import numpy as np
import protocol

TREES = {
    **{"tree_depth": 3, "cascade_depth": 15, "nu": 0.05, "oversampling_amount": 5},
    **{"feature_pool_size": 500, "num_trees_per_cascade_level": 500, "num_threads": 2},
}
DETECTOR = {"C": 5, "epsilon": 0.01, "num_threads": 2}
OBJECT_PIXELS, BORDER, TILTED_COPIES = 160, 24, 10


class Dlib:
    def __init__(self, cases):
        height, width = np.mean([np.ptp(points, axis=0) for _, points in cases], 0)
        self.aspect = width / height
        self.zoom = min(3, OBJECT_PIXELS / np.median([protocol.diameter(p) for _, p in cases]))
        self.detector, seconds = protocol.timed(self._train_detector, cases)
        rng = np.random.default_rng(0)
        tilted = [
            protocol.turned(*case, rng.uniform(-0.15, 0.15))
            for case in cases
            for _ in range(TILTED_COPIES)
        ]
        images, objects = [], []
        for image, points in cases + tilted:
            centre = points.mean(0)
            loose = centre + rng.normal(1, 0.08) * (points - centre)
            loose += rng.normal(0, 0.04, 2) * np.ptp(points, axis=0)
            parts = [dlib.point(round(x), round(y)) for y, x in points]
            images.append(image)
            objects.append([dlib.full_object_detection(self._box(loose), parts)])
        options = _options(dlib.shape_predictor_training_options(), TREES)
        self.trees, more = protocol.timed(dlib.train_shape_predictor, images, objects, options)
        self.training_seconds = seconds + more

    def find(self, image):
        return self._place(image, self._detect(self._shrunk(image))[1])

    def find_at_any_angle(self, image):
        """dlib has no search over angles, so its detector runs every 15°."""
        small = self._shrunk(image)
        hits = {degrees: self._detect(_spun(small, degrees)[0]) for degrees in range(0, 360, 15)}
        degrees = max(hits, key=lambda each: hits[each][0])
        upright, matrix = _spun(image, degrees)
        points = self._place(upright, hits[degrees][1])
        if points is None:
            return None
        return cv2.transform(points[None, :, ::-1], cv2.invertAffineTransform(matrix))[0, :, ::-1]

    def _train_detector(self, cases):
        images = [self._shrunk(image) for image, _ in cases]
        boxes = [[self._box(points * self.zoom + BORDER)] for _, points in cases]
        options = _options(dlib.simple_object_detector_training_options(), DETECTOR)
        with tempfile.TemporaryDirectory() as folder:  # only a loaded detector gives scores
            file = str(Path(folder) / "detector")
            dlib.train_simple_object_detector(images, boxes, options).save(file)
            return dlib.fhog_object_detector(file)

    def _box(self, points):
        half = 0.55 * np.sqrt(
            np.prod(np.ptp(points, axis=0)) * np.array([self.aspect, 1 / self.aspect])
        )
        middle = (points.min(0) + points.max(0))[::-1] / 2
        return dlib.rectangle(*(round(side) for side in (*(middle - half), *(middle + half))))

    def _shrunk(self, image):
        method = cv2.INTER_AREA if self.zoom < 1 else cv2.INTER_LINEAR
        small = cv2.resize(image, None, fx=self.zoom, fy=self.zoom, interpolation=method)
        return cv2.copyMakeBorder(small, *[BORDER] * 4, cv2.BORDER_REPLICATE)

    def _detect(self, small):
        boxes, scores, _ = self.detector.run(small, 0, -1.0)
        return (scores[0], boxes[0]) if scores else (-np.inf, None)

    def _place(self, image, box):
        if box is None:
            return None
        sides = (box.left(), box.top(), box.right(), box.bottom())
        whole = dlib.rectangle(*(int((side - BORDER) / self.zoom) for side in sides))
        return np.array([(part.y, part.x) for part in self.trees(image, whole).parts()], float)


def _options(options, values):
    for name, value in values.items():
        setattr(options, name, value)
    return options


def _spun(image, degrees):
    size = image.shape[::-1]
    matrix = cv2.getRotationMatrix2D([(side - 1) / 2 for side in size], degrees, 1)
    return cv2.warpAffine(image, matrix, size, borderMode=cv2.BORDER_REPLICATE), matrix
