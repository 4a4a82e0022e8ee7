"""Ranking a detector at every landmark, and choosing a few: Cootes and Taylor's 4.4."""

import numpy as np

from ..results import FeatureRanking
from ..size_limits import MAX_KEY_LANDMARKS
from ..types import Array

HIT_RADIUS = 0.08
"""A response within this many diameters of its landmark has found it."""

_SUCCESS_RANK = 10
_FEWEST = 8
_SPREAD = 0.3  # diameters, beyond which two features count as well apart


def rank_features(beaten_by: Array, margins: Array, cost: Array) -> FeatureRanking:
    """Rank n detectors by how they did on m held-out objects.

    `beaten_by` (m, n) counts the false responses that were stronger than the true one, and is NaN
    where the landmark is missing. `margins` (n,) breaks ties, higher being better.
    """
    tried = np.maximum(np.isfinite(beaten_by).sum(0), 1)
    success = (beaten_by < _SUCCESS_RANK).sum(0) / tried
    false_positives = np.nansum(beaten_by, 0) / tried
    order = np.lexsort((-margins, cost, false_positives, -success))
    return FeatureRanking(success, false_positives, cost, order)


def choose_features(ranking: FeatureRanking, mean: Array) -> Array:
    """Return good, well-spread landmarks of the (n,) complex mean; more where all are weak."""
    place = np.argsort(ranking.order) / len(mean)
    quality = (ranking.success + 0.01) / (1 + ranking.false_positives) ** 0.25 * (1 - 0.3 * place)
    chosen: list[int] = []
    distances = np.full(len(mean), _SPREAD)
    while len(chosen) < min(len(mean), MAX_KEY_LANDMARKS):
        reliable = (1 / (1 + ranking.false_positives[chosen])).sum()
        if len(chosen) >= _FEWEST and reliable >= 0.75 * _FEWEST:
            break
        merit = quality * (distances + 1e-6)
        merit[chosen] = -1
        chosen.append(int(merit.argmax()))
        distances = np.minimum(distances, np.abs(mean - mean[chosen[-1]]))
    return np.array(chosen)
