"""Turning a fitter's raw figures into a score, an uncertainty and a call for review.

Everything here is measured on objects that the fitter had not seen.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .fit.base import Estimate
from .types import Array

WRONG = 0.05
"""A fit whose mean error is this many diameters or more is wrong."""

_COVERAGE = 0.9
_LEAST_MATCH = 0.35
_CONVINCING = 0.75
# Of the log radius, on the log of a point's spread and on the object's match: what is assumed
# before any is measured, for how many objects, and the bounds that keep their signs.
_USUAL_SLOPES = np.array([0.8, -0.8])
_USUAL_WEIGHT = 0.3
_SLOPE_BOUNDS = [0.5, -4.0], [1.5, -0.3]
_DOUBTFUL = 2.2  # times a landmark's usual radius
_DOUBTFUL_SHARE = 0.07


@dataclass(frozen=True, eq=False)
class MatchScale:
    """Puts a fitter's match on a scale where chance is 0 and a typical true fit is 1.

    Attributes
    ----------
    chance, typical : (steps,) the raw match after each step of a search.
    least : below this, a fit is no object.
    weak : below this, it needs review.
    convincing : from here on, a search may stop.
    """

    chance: Array
    typical: Array
    least: float
    weak: float
    convincing: float

    @classmethod
    def measure(cls, true: Array, false: Array) -> Self:
        """Take (fits, steps) raw matches of searches that began on objects, and beside them."""
        chance = np.median(false, 0)
        typical = np.maximum(np.median(true, 0), chance + 1e-3)
        true, false = (
            (each[:, -1] - chance[-1]) / (typical - chance)[-1] for each in (true, false)
        )
        low = float(np.quantile(true, 0.1))
        lucky = 5 * float(np.median(np.abs(false))) / 0.6745
        least = float(np.clip(1 - 2.2 * (1 - low), 0.0, _LEAST_MATCH))
        convincing = float(np.clip(lucky, _CONVINCING, 1.0))
        return cls(chance, typical, least, float(np.clip(lucky, 0.6, _CONVINCING)), convincing)

    def relative(self, estimates: Sequence[Estimate]) -> float:
        """Return the match of a search that has taken these steps."""
        step = len(estimates) - 1
        chance = self.chance[step]
        return float((estimates[step].match - chance) / (self.typical[step] - chance))

    @staticmethod
    def score(match: float) -> float:
        """Return a relative match as a score in [0, 1]; a typical true fit gets 0.8."""
        return math.tanh(1.1 * max(match, 0))


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """Predicts each point's error from its usual one, its spread and the object's match.

    Attributes
    ----------
    usual_radii : (n,) in diameters, which hold the true point nine times in ten.
    usual_spreads : (n,) the fitter's own spread on a typical object.
    slopes : (2,) of the log radius, on the log of the spread and on the match.
    mean_error_ratio : nine fits in ten err, on average, less than this times their mean radius.
    """

    usual_radii: Array
    usual_spreads: Array
    slopes: Array
    mean_error_ratio: float

    @classmethod
    def measure(cls, errors: Array, spreads: Array, matches: Array) -> Self:
        """Take (m, n) errors in diameters, NaN if unlabelled; (m, n) spreads; (m,) matches."""
        known = np.isfinite(errors)
        usual_spreads = np.median(spreads, 0)
        causes = _causes(spreads / usual_spreads, matches[:, None])
        logs = np.log(np.where(known, errors, 1) + 0.3 * np.nanmedian(errors) + 1e-6)
        design = _without_column_means(causes, known)[known] / math.sqrt(errors.shape[1])
        target = _without_column_means(logs[..., None], known)[known, 0] / math.sqrt(
            errors.shape[1]
        )
        slopes = np.linalg.solve(
            design.T @ design + _USUAL_WEIGHT * np.eye(2),
            design.T @ target + _USUAL_WEIGHT * _USUAL_SLOPES,
        ).clip(*_SLOPE_BOUNDS)
        rest = logs - causes @ slopes
        # Two imagined average objects steady a landmark that has few labels.
        usual = np.exp(((rest * known).sum(0) + 2 * rest[known].mean()) / (known.sum(0) + 2))
        predicted = usual * np.exp(causes @ slopes)
        widening = float(np.nanquantile(errors / predicted, _COVERAGE))
        ratios = np.nanmean(errors, 1) / (widening * predicted.mean(1) + 1e-12)
        return cls(usual * widening, usual_spreads, slopes, float(np.quantile(ratios, _COVERAGE)))

    def radii(self, spread: Array, match: float) -> Array:
        """Return the (n,) radii, in diameters, that hold the true points nine times in ten."""
        causes = _causes(spread / self.usual_spreads, np.array(match))
        return np.minimum(self.usual_radii * np.exp(causes @ self.slopes), 1)

    def doubtful(self, radii: Array) -> Array:
        return radii > _DOUBTFUL * self.usual_radii

    def may_be_wrong(self, radii: Array) -> bool:
        """Return whether the fit is wrong one time in ten or more, or has many doubtful points."""
        many = self.doubtful(radii).mean() > _DOUBTFUL_SHARE
        return bool(many or self.mean_error_ratio * radii.mean() > WRONG)


def _causes(spread_ratios: Array, matches: Array) -> Array:
    causes = np.empty((*spread_ratios.shape, 2))
    causes[..., 0] = np.log(spread_ratios)
    causes[..., 1] = np.minimum(matches, 1.3) - 1
    return causes


def _without_column_means(values: Array, known: Array) -> Array:
    weights = known / np.maximum(known.sum(0), 1)
    return values - (values * weights[..., None]).sum(0)
