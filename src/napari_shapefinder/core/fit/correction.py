"""A last, linear step that takes out what the levels of a search get wrong in the same way."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..shape.alignment import similarity
from ..shape.model import ShapeModel
from ..types import Array

_GAINS = np.linspace(0, 0.3, 16)
_PRICE = 1.015  # the growth in error that keeping the specimens' differences may cost
_WANTED_SLOPE = 0.93
_HOPELESS_SLOPE = 0.7  # a correction that gets no further is not worth its price
_CAP = 2.0  # standard deviations: the image shows a larger deviation in full
_DAMPING = 3.0  # objects' worth of doubt that there is anything to correct


@dataclass(frozen=True, eq=False)
class Correction:
    """Weights for the estimates of the coarser levels, and a gain that undoes shrinkage.

    A search under a shape model ends nearer the mean shape than the labels lie, which would
    weaken any comparison of specimens.

    Attributes
    ----------
    weights : (levels,) of the deviation from the mean shape, then of each coarser estimate.
    drift_share, drift_reach : of an angle within `drift_reach` radians of the trained one, this
        share is the search's own drift. It is near 1 on a round object that is always upright.
    """

    weights: Array
    drift_share: float
    drift_reach: float

    @classmethod
    def measure(cls, shape: ShapeModel, paths: Sequence[Sequence[Array]], labels: Array) -> Self:
        """Take m held-out searches, as their (n,) points after each level, and (m, n) labels."""
        factor, shift = np.array([shape.pose_of(path[-1]) for path in paths]).T[..., None]
        found = (np.array([path[-1] for path in paths]) - shift) / factor - shape.z
        errors = (labels - shift) / factor - shape.z - found
        known = np.isfinite(errors)
        errors, causes = np.where(known, errors, 0), np.array([_causes(shape, p) for p in paths])
        true = shape.subspace.modes[:3] @ (found + errors).view(float).T

        options = []
        for gain in _GAINS:
            rest = (errors - gain * causes[..., 0])[known]
            weights = np.r_[gain, _least_distances(causes[known, 1:], rest, _DAMPING / len(paths))]
            moves = causes @ weights
            scores = shape.subspace.modes[:3] @ (found + moves).view(float).T
            slopes = np.vecdot(scores, true) / np.vecdot(true, true)
            slope = slopes.mean() if len(slopes) else 1
            options.append((np.abs(errors - moves)[known].mean(), slope, weights))
        best = int(np.argmin([error for error, _, _ in options]))
        chosen = best
        while (
            chosen + 1 < len(options)
            and options[chosen][1] < _WANTED_SLOPE
            and options[chosen + 1][0] <= _PRICE * options[best][0]
        ):
            chosen += 1
        if options[chosen][1] < _HOPELESS_SLOPE:
            chosen = best
        angles, true_angles = (
            np.angle(factor),
            np.angle(similarity(shape.z, labels, shape.weights)[0]),
        )
        drifts = np.angle(np.exp(1j * (angles - true_angles)))
        share = np.clip((drifts * angles).sum() / ((angles**2).sum() + 1e-12), 0, 1)
        return cls(options[chosen][2], float(share), 3 * float(np.sqrt(np.mean(drifts**2))))

    def apply(self, shape: ShapeModel, path: Sequence[Array]) -> Array:
        """Return the corrected end of a search, given its (n,) points after each level."""
        factor, shift = shape.pose_of(path[-1])
        z, angle = path[-1] + _causes(shape, path) @ self.weights * factor, cmath.phase(factor)
        if abs(angle) > self.drift_reach:
            return z
        return shift + (z - shift) * cmath.rect(1, -self.drift_share * angle)


def _causes(shape: ShapeModel, path: Sequence[Array]) -> Array:
    """Return (n, levels) complex offsets in the model's frame, each capped in length."""
    factor, shift = shape.pose_of(path[-1])
    causes = (np.array([path[-1], *path[:-1]]) - path[-1]) / factor
    causes[0] = (path[-1] - shift) / factor - shape.z
    cap = _CAP * shape.point_spreads
    return (causes * (cap / np.maximum(np.abs(causes), cap))).T


def _least_distances(design: Array, target: Array, damping: float) -> Array:
    """Return the real weights that minimise Σ |target − design·weights|, by reweighting."""
    weights, floor = np.zeros(design.shape[1]), 0.2 * np.abs(target).mean() + 1e-12
    for _ in range(4):
        dual = design.conj().T / (np.abs(target - design @ weights) + floor)
        system = (dual @ design).real
        system += np.diag(damping * system.diagonal() + 1e-12)
        weights = np.linalg.solve(system, (dual @ target).real)
    return weights
