"""One level of the search with correlation filters.

A filter's whole response map is a likelihood. Expectation propagation joins the maps under the
shape model: each is weighed by what the other landmarks expect, and summed up as a Gaussian. So an
edge constrains a point only across itself, and a hidden landmark, whose map is flat, not at all.
"""

import cmath
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..image.pyramid import Pyramid
from ..shape.alignment import reflect
from ..shape.model import Evidence, ShapeModel
from ..shape.symmetric import Symmetric
from ..types import Array
from .base import PINNED
from .correlation import CELL, Window, window_of

_MEMORY = 0.25  # the weight that a level leaves to the coarser ones
_DISTRUST = 3  # how fast a landmark's weight falls where its surroundings match badly
_OUTSIDE = 0.3  # the weight in a match of a landmark with no response, as outside the image
# Variances, in cells²:
_NOISE = 0.06  # which no response gets below
_SHARP = 0.5  # of a map with one clear peak
_FIRST_GUESS = 3.0
_LOOSE = 30.0  # by which a loose landmark may leave the shape model


class Belief(NamedTuple):
    """The state of a search.

    Attributes
    ----------
    path : the (n,) complex points at the start, and after each level.
    evidence : what the image has said so far, about the latest points.
    matches : each level's mean response.
    heights : (k,) the last level's responses at its landmarks.
    spread : (n,) the standard deviations of the points, in diameters.
    """

    path: tuple[Array, ...]
    evidence: Evidence
    matches: tuple[float, ...]
    heights: Array
    spread: Array

    @classmethod
    def at(cls, z: Array) -> Self:
        nothing = np.zeros(len(z))
        return cls((z,), Evidence.at(z, nothing), (), nothing, nothing)

    @property
    def z(self) -> Array:
        return self.path[-1]


@dataclass(frozen=True, eq=False)
class FilterLevel:
    """The filters for an object `size` pixels across.

    Attributes
    ----------
    cells : across the window that each filter sees.
    landmarks : (k,) those that this level looks at.
    filters : (channels, k, frequencies)
    sharpness : (k,) turns a response into a log likelihood; measured on held-out images.
    neighbourhoods : (k, k) weights that average the peaks around each landmark, scaled so that
        the mean is seldom below 1 unless something hides that part of the object.
    """

    size: int
    cells: int
    landmarks: Array
    filters: Array
    sharpness: Array
    neighbourhoods: Array

    @property
    def window(self) -> Window:
        return window_of(self.cells)

    def respond(self, pyramid: Pyramid, shape: ShapeModel, z: Array, mirrored: bool) -> Array:
        """Return the (k, grid) responses around (n,) complex points."""
        centres, pixel = z[self.landmarks], shape.pose_of(z)[0] / self.size
        spectra = self.window.spectra(pyramid, centres, pixel, mirrored)
        responses = self.window.respond(spectra, self.filters)
        responses[~pyramid.contains(reflect(centres, mirrored))] = 0
        return responses

    def update(
        self,
        belief: Belief,
        shape: ShapeModel,
        responses: Array,
        pinned: Array | None = None,
        loose: Array | None = None,
    ) -> Belief:
        """Join the responses with the shape model and the earlier evidence.

        `pinned` and `loose` are masks of the points that stay, and that the model does not bind.
        """
        z, seen, cell = belief.z, self.landmarks, CELL / self.size
        factor, shift = shape.pose_of(z)
        angle, current = cmath.phase(factor), (z - shift) / factor - shape.z
        trust = (self.neighbourhoods @ responses.max(1)).clip(0, 1) ** _DISTRUST
        memory = np.full(len(z), _MEMORY)
        memory[seen] *= trust
        precision = belief.evidence.precision * memory
        if pinned is not None:
            precision = precision.widened(PINNED * pinned)
        earlier = Evidence(precision, belief.evidence.pull * memory + precision @ current)
        slack = 0.0 if loose is None else _LOOSE * cell**2 * loose
        log_likelihoods = responses * self.sharpness[:, None]

        # The maps are read in cells, about their own centres.
        means = np.zeros(len(seen), complex)
        covariance = Symmetric.round(np.full(len(z), _FIRST_GUESS + slack / cell**2)[seen])
        for last_round in (False, True):
            found, posteriors, peaks, widths = _read_maps(
                log_likelihoods, self.window.powers, means, covariance
            )
            evidence = earlier.plus(_in_frame(found, trust, seen, current, cell))
            expected = shape.expectations(evidence, angle, slack)
            if last_round:
                break
            means, covariance = expected.plus(earlier).solve()
            means, covariance = (means - current)[seen] / cell, covariance[seen] * cell**-2
            # Maps that each have one sharp peak, where it is expected, would read the same again.
            as_expected = np.abs(peaks - means) ** 2 < 9 * (covariance.mean + widths)
            if widths.max() < _SHARP and as_expected.all():
                break

        fitted, covariance = expected.plus(evidence).solve()
        moved, heights = (fitted + shape.z) * factor + shift, np.vecdot(posteriors, responses)
        counted = _OUTSIDE * len(seen) + (1 - _OUTSIDE) * np.count_nonzero(heights)
        return Belief(
            (*belief.path, moved if pinned is None else np.where(pinned, z, moved)),
            Evidence(evidence.precision, evidence.pull - evidence.precision @ fitted),
            (*belief.matches, float(heights.sum()) / counted),
            heights,
            np.sqrt(covariance.mean),
        )


def _read_maps(
    log_likelihoods: Array, powers: Array, means: Array, covariance: Symmetric
) -> tuple[Evidence, Array, Array, Array]:
    """Return the Gaussian that does to each expectation what its map does.

    With it come the (k, grid) posteriors, and their (k,) means and variances.
    """
    precision = covariance.widened(_NOISE + 0.15).inverse()
    terms = np.zeros((len(means), 4), np.complex64)
    terms[:, 1], terms[:, 3] = precision.mean / -2, precision.skew / -2
    terms[:, 2] = precision @ means
    exponents = np.empty((2, *log_likelihoods.shape), np.float32)
    np.matmul(terms.view(np.float32), powers.T, out=exponents[0])
    np.add(exponents[0], log_likelihoods, out=exponents[1])
    exponents -= exponents.max(2, keepdims=True)
    weights = np.exp(exponents.clip(-50, 0, out=exponents), out=exponents)
    sums = (weights @ powers).view(np.complex64)
    total = sums[..., :1].real
    # Taking the expectation's moments on the same grid cancels the grid's own effect.
    _, square, centre, skew = (sums / total).astype(complex).transpose(2, 0, 1)
    spread = Symmetric((square.real - np.abs(centre) ** 2) / 2 + 0.02, (skew - centre**2) / 2)
    sharp = spread.inverse()
    before, after = sharp[0], sharp[1]
    gained = (after - before).non_negative()
    evidence = Evidence(gained, gained @ centre[1] + before @ (centre[1] - centre[0]))
    return evidence.blurred(_NOISE), weights[1] / total[1], centre[1], spread.mean[1]


def _in_frame(found: Evidence, trust: Array, seen: Array, current: Array, cell: float) -> Evidence:
    """Restate evidence on the `seen` landmarks, in cells about `current`, for the shape model."""
    precision, pull = Symmetric.round(np.zeros(len(current))), np.zeros(len(current), complex)
    precision.mean[seen] = found.precision.mean * trust / cell**2
    precision.skew[seen] = found.precision.skew * trust / cell**2
    pull[seen] = found.pull * trust / cell
    return Evidence(precision, pull + precision @ current)
