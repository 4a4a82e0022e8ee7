"""Active Shape Model search with a correlation filter at each landmark and level.

A filter's whole response map is a likelihood. Expectation propagation joins the maps under the
shape model: each is weighed by what the other landmarks expect, and summed up as a Gaussian. So an
edge constrains a point only across itself, and a hidden landmark, whose map is flat, not at all.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..examples import Example, TrainingSet
from ..image.pyramid import Pyramid
from ..shape.alignment import reflect, spread_out
from ..shape.model import Evidence, ShapeModel
from ..shape.symmetric import Symmetric
from ..types import Array
from .base import PINNED, Estimate, ShapeFitter, Start
from .correction import Correction
from .correlation import CELL, GRID, normal_equations, respond, solve_filters, spectra

_LANDMARK_GAP = 5.0  # cells between the landmarks that a coarse level uses
_LEAST_LANDMARKS = 12
_COPIES = 2
_SHIFT_JITTER = 2.5  # cells
_POSE_JITTER = 0.07
_BATCH = 16
_NEAR = 0.07  # diameters
_SELDOM = 0.03
_DISTRUST = 3  # how fast a landmark's weight falls where its surroundings match badly
_SHARP = 0.5  # cells²
_MEMORY = 0.5  # the weight that a level leaves to the coarser ones
_NOISE = 0.06  # cells², which no response gets below
_FIRST_GUESS = 3.0  # cells²
_SHARPNESSES = np.array([4.0, 6, 10, 15, 25, 38, 55])
_POOLING = 1.0

_POWERS = np.stack([np.ones(len(GRID)), np.abs(GRID) ** 2, GRID, GRID**2], 1)
_POWERS = _POWERS.astype(np.complex64).view(np.float32)


@dataclass(frozen=True, eq=False)
class FilterLevel:
    """The filters for an object `size` pixels across.

    Attributes
    ----------
    landmarks : (k,) those that this level looks at.
    filters : (channels, k, frequencies)
    sharpness : (k,) turns a response into a log likelihood; measured on held-out images.
    neighbourhoods : (k, k) weights that average the peaks around each landmark, scaled so that
        the mean is seldom below 1 unless something hides that part of the object.
    """

    size: int
    landmarks: Array
    filters: Array
    sharpness: Array
    neighbourhoods: Array


class _Belief(NamedTuple):
    """An estimate, with the evidence so far, taken about its own points."""

    estimate: Estimate
    evidence: Evidence
    path: tuple[Array, ...]


@dataclass(frozen=True, eq=False)
class FilterFitter(ShapeFitter):
    levels: tuple[FilterLevel, ...]
    correction: Correction

    def steps(self, pyramid: Pyramid, start: Start) -> Iterator[Estimate]:
        belief = _first_belief(start.z)
        for level in self.levels:
            responses = _responses(pyramid, self.shape, level, belief.estimate.z, start.mirrored)
            belief = _update(belief, self.shape, level, responses, start.pinned)
            estimate = belief.estimate
            if level is self.levels[-1]:
                estimate = estimate._replace(z=self.correction.apply(self.shape, belief.path))
            yield estimate


def train_filters(training: TrainingSet) -> list[FilterFitter]:
    """Return a fitter for each fold, and a last one from all the examples."""
    examples, sizes = training.examples, training.sizes()
    beliefs = [_first_belief(training.rough_start(example)) for example in examples]
    stack = []
    for size in sizes:
        landmarks = np.arange(len(training.shape.z))
        if size != sizes[-1]:
            landmarks = spread_out(training.shape.z, _LANDMARK_GAP * CELL / size, _LEAST_LANDMARKS)
        levels = [
            FilterLevel(size, landmarks, filters, np.empty(0), np.empty(0))
            for filters in _solve_folds(training, size, landmarks)
        ]
        responses, offsets = [], []
        for example, belief in zip(examples, beliefs):
            shape, level, z = training.shapes[example.fold], levels[example.fold], belief.estimate.z
            responses.append(_responses(example.pyramid, shape, level, z, example.mirrored))
            offsets.append((example.labels - z)[landmarks] / shape.pose_of(z)[0] * size / CELL)
            training.tick()
        sharpness = _likeliest_sharpness(responses, np.array(offsets))
        around = _neighbourhoods(
            training.shape.z[landmarks], np.array([r.max(1) for r in responses])
        )
        stack.append(
            [replace(level, sharpness=sharpness, neighbourhoods=around) for level in levels]
        )
        beliefs = [
            _update(belief, training.shapes[example.fold], stack[-1][-1], response, None)
            for example, belief, response in zip(examples, beliefs, responses)
        ]
    labels = np.array([example.labels for example in examples])
    correction = Correction.measure(training.shape, [belief.path for belief in beliefs], labels)
    return [FilterFitter(*parts, correction) for parts in zip(training.shapes, zip(*stack))]


def _solve_folds(training: TrainingSet, size: int, landmarks: Array) -> list[Array]:
    def equations(batch: list[Example]) -> Array:
        patches, offsets = [], []
        for example in batch:
            for turn in training.jitter(_POSE_JITTER, _COPIES):
                pixel = example.factor * (1 + turn) / size
                offset = training.jitter(_SHIFT_JITTER, len(landmarks))
                centres = example.z[landmarks] - offset * CELL * pixel
                patches.append(spectra(example.pyramid, centres, pixel, example.mirrored))
                offsets.append(np.where(np.isnan(example.labels[landmarks]), np.nan, offset))
            training.tick()
        return normal_equations(np.array(patches), np.array(offsets))

    sums = []
    for fold in range(len(training.shapes) - 1):
        own = [example for example in training.examples if example.fold == fold]
        batches = (own[first : first + _BATCH] for first in range(0, len(own), _BATCH))
        sums.append(reduce(np.add, map(equations, batches)))
    return [
        solve_filters(np.sum(sums[:model] + sums[model + 1 :], 0)) for model in range(len(sums) + 1)
    ]


def _likeliest_sharpness(responses: list[Array], offsets: Array) -> Array:
    """Return the (k,) sharpness under which held-out maps best predict the (m, k) true offsets."""
    present = np.isfinite(offsets)
    offsets = np.where(present, offsets, 0).astype(np.complex64)
    grid = GRID.astype(np.complex64)
    variance = (np.abs(offsets) ** 2).mean(0)[:, None] / 2 + 1
    prior = -0.5 * np.abs(grid) ** 2 / variance
    likelihoods = np.zeros((len(_SHARPNESSES), offsets.shape[1]))
    for response, offset, labelled in zip(responses, offsets, present):
        near = np.exp(np.maximum(np.abs(grid - offset[:, None]) ** 2 / -0.6, -14))
        response = response - response.max(1, keepdims=True)
        for row, sharpness in zip(likelihoods, _SHARPNESSES.tolist()):
            weights = np.exp(np.maximum(sharpness * response + prior, -60))
            row += labelled * np.log(np.vecdot(weights, near) / weights.sum(1))
    likelihoods += _POOLING * likelihoods.mean(1, keepdims=True)
    posterior = np.exp(likelihoods - likelihoods.max(0))
    return (_SHARPNESSES @ posterior / posterior.sum(0)).astype(np.float32)


def _neighbourhoods(z: Array, heights: Array) -> Array:
    """Take k points of the mean shape, and the (m, k) heights of their held-out peaks."""
    weights = np.exp(-0.5 * (np.abs(z[:, None] - z) / _NEAR) ** 2) * (heights.mean(0) + 1e-3)
    weights /= (weights @ (heights.mean(0) + 1e-3))[:, None]
    seldom = np.clip(np.quantile(heights @ weights.T, _SELDOM), 0.01, 0.7)
    return (weights / seldom).astype(np.float32)


def _first_belief(z: Array) -> _Belief:
    nothing = np.zeros(len(z))
    return _Belief(Estimate(z, 0.0, nothing), Evidence.at(z, nothing), ())


def _responses(
    pyramid: Pyramid, shape: ShapeModel, level: FilterLevel, z: Array, mirrored: bool
) -> Array:
    centres, pixel = z[level.landmarks], shape.pose_of(z)[0] / level.size
    responses = respond(spectra(pyramid, centres, pixel, mirrored), level.filters)
    responses[~pyramid.contains(reflect(centres, mirrored))] = 0
    return responses


def _update(
    belief: _Belief, shape: ShapeModel, level: FilterLevel, responses: Array, pinned: Array | None
) -> _Belief:
    """Join one level's (k, grid) responses with the shape model and the earlier evidence."""
    z, seen, cell = belief.estimate.z, level.landmarks, CELL / level.size
    factor, shift = shape.pose_of(z)
    angle, current = float(np.angle(factor)), (z - shift) / factor - shape.z
    visible = np.clip(level.neighbourhoods @ responses.max(1), 0, 1) ** _DISTRUST
    memory = np.full(len(z), _MEMORY)
    memory[seen] *= visible
    precision = belief.evidence.precision * memory
    if pinned is not None:
        precision = precision.widened(PINNED * pinned)
    earlier = Evidence(precision, belief.evidence.pull * memory + precision @ current)
    log_likelihoods = responses * level.sharpness[:, None]

    # The maps are read in cells, about their own centres.
    means, covariance = (
        np.zeros(len(seen), complex),
        Symmetric.round(np.full(len(seen), _FIRST_GUESS)),
    )
    for last_round in (False, True):
        found, weights, (peaks, widths) = _read_maps(log_likelihoods, means, covariance)
        evidence = earlier.plus(
            _in_frame(
                Evidence(found.precision * visible, found.pull * visible), seen, current, cell
            )
        )
        expected = shape.expectations(evidence, angle)
        if last_round:
            break
        means, covariance = expected.plus(earlier).solve()
        means, covariance = (means - current)[seen] / cell, covariance[seen] * cell**-2
        # Maps that each have one sharp peak, where it is expected, would read the same again.
        if (
            widths.max() < _SHARP
            and (np.abs(peaks - means) ** 2 < 9 * (covariance.mean + widths)).all()
        ):
            break

    fitted, covariance = expected.plus(evidence).solve()
    moved = (fitted + shape.z) * factor + shift
    match = float(np.vdot(weights, responses)) / len(seen)
    match += (belief.estimate.match - match) * len(belief.path) / (len(belief.path) + 1)
    return _Belief(
        Estimate(
            moved if pinned is None else np.where(pinned, z, moved), match, np.sqrt(covariance.mean)
        ),
        Evidence(evidence.precision, evidence.pull - evidence.precision @ fitted),
        (*belief.path, moved),
    )


def _read_maps(
    log_likelihoods: Array, means: Array, covariance: Symmetric
) -> tuple[Evidence, Array, tuple[Array, Array]]:
    """Return the Gaussian that does to each expectation what its map does.

    With it come the (k, grid) posteriors, and their (k,) means and variances.
    """
    precision = covariance.widened(_NOISE + 0.15).inverse()
    terms = np.zeros((len(means), 4), np.complex64)
    terms[:, 1], terms[:, 2], terms[:, 3] = (
        precision.mean / -2,
        precision @ means,
        precision.skew / -2,
    )
    exponents = np.empty((2, *log_likelihoods.shape), np.float32)
    np.matmul(terms.view(np.float32), _POWERS.T, out=exponents[0])
    np.add(exponents[0], log_likelihoods, out=exponents[1])
    exponents -= exponents.max(2, keepdims=True)
    weights = np.exp(np.maximum(exponents, -50, out=exponents), out=exponents)
    sums = (weights @ _POWERS).view(np.complex64)
    total = sums[..., :1].real
    # Taking the expectation's moments on the same grid cancels the grid's own effect.
    _, square, centre, skew = (sums / total).astype(complex).transpose(2, 0, 1)
    spread = Symmetric((square.real - np.abs(centre) ** 2) / 2 + 0.02, (skew - centre**2) / 2)
    sharp = spread.inverse()
    before, after = sharp[0], sharp[1]
    gained = (after - before).non_negative()
    evidence = Evidence(gained, gained @ centre[1] + before @ (centre[1] - centre[0]))
    return evidence.blurred(_NOISE), weights[1] / total[1], (centre[1], spread.mean[1])


def _in_frame(found: Evidence, seen: Array, current: Array, cell: float) -> Evidence:
    """Restate evidence on the `seen` landmarks, in cells about `current`, for the shape model."""
    precision, pull = Symmetric.round(np.zeros(len(current))), np.zeros(len(current), complex)
    precision.mean[seen] = found.precision.mean / cell**2
    precision.skew[seen] = found.precision.skew / cell**2
    pull[seen] = found.pull / cell
    return Evidence(precision, pull + precision @ current)
