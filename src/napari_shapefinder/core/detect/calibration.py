"""Measuring how detectors err on held-out examples, for the tests of Cootes and Taylor's (12)."""

from collections.abc import Sequence

import numpy as np

from ..examples import TrainingSet
from .base import Detector, Poses
from .hypotheses import SetTester
from .ranking import HIT_RADIUS

# Position, angle and log scale: what is assumed before any is measured, and for how many examples.
_USUAL_SPREADS = np.array([0.025, 0.15, 0.15])
_USUAL_WEIGHT = 4
_MOST_TRIALS = 40


def measure_tester(training: TrainingSet, detectors: Sequence[Detector]) -> SetTester:
    """Scan around each example with the detector that did not see it, and sum up the errors."""
    landmarks = detectors[-1].landmarks
    squares = np.tile(_USUAL_WEIGHT * _USUAL_SPREADS[:, None] ** 2, len(landmarks))
    counts = np.full(len(landmarks), _USUAL_WEIGHT)
    for example in training.examples[:: len(training.examples) // (_MOST_TRIALS + 1) + 1]:
        angle, size = (
            float(np.angle(example.factor)),
            example.size * 1.25 ** training.rng.uniform(-0.5, 0.5),
        )
        half = 0.7 * example.size * (1 + 1j)
        poses = Poses(
            {example.mirrored: (angle - 0.6, angle + 0.6)},
            (size / 1.39, size * 1.39),
            (example.centre - half, example.centre + half),
        )
        found = detectors[example.fold].scan(example.pyramid, poses, 3)
        offsets = np.abs(found.z - example.labels[landmarks][found.feature]) / example.size
        hits = np.flatnonzero(offsets < 1.5 * HIT_RADIUS)
        features, first = np.unique(found.feature[hits], return_index=True)
        ratios = np.log(found.factor[hits[first]] / example.factor)
        squares[:, features] += [offsets[hits[first]] ** 2 / 2, ratios.imag**2, ratios.real**2]
        counts[features] += 1
        training.tick()
    return SetTester.from_errors(training.shape, landmarks, np.sqrt(squares / counts))
