"""Choosing the limit θ on each component of a subspace: Zhao and Chua's sections 3 and 4.

Limits are in standard deviations, and 0 drops a component.
"""

from collections.abc import Callable

import numpy as np

from ..subspace import USUAL_LIMIT, principal_components
from ..types import Array

_PERMUTATIONS = 10
_TRIED_LIMITS = np.linspace(0, USUAL_LIMIT, 31)
_DESCENT_ROUNDS = 3
_DIFFERENCE = 0.4


def parallel_limits(samples: Array, rng: np.random.Generator) -> Array:
    """Keep the leading components of (m, d) samples that vary more than those of shuffled data."""
    centred = samples - samples.mean(0)

    def spectrum(data: Array) -> Array:
        return np.pad(principal_components(data, 1.0)[1], (0, len(data)))[: len(data)]

    chance = np.mean([spectrum(rng.permuted(centred, axis=0)) for _ in range(_PERMUTATIONS)], 0)
    kept = np.logical_and.accumulate(spectrum(centred) > chance).sum()
    return np.full(kept, USUAL_LIMIT)


def subspace_errors(true: Array, found: Array, limits: Array) -> tuple[Array, Array]:
    """Return the reconstruction and search errors, (8) and (9), of true and found parameters."""
    held = np.clip(true, -limits, limits)
    return np.abs(true - held), np.abs(held - np.clip(found, -limits, limits))


def independent_limits(true: Array, found: Array) -> Array:
    """Minimise (15) for each component alone, given (m, t) true and found parameters."""
    reconstruction, search = subspace_errors(true, found, _TRIED_LIMITS[:, None, None])
    errors = ((reconstruction + search) ** 2).mean(1)
    # A limit that no example reached is no reason to stop there, so the widest of equals wins.
    return _TRIED_LIMITS[::-1][errors[::-1].argmin(0)]


def descend_limits(error: Callable[[Array], float], limits: Array) -> Array:
    """Lower `error(limits)` by gradient descent on finite differences: (16) and (17).

    Every evaluation searches the held-out images again, so the later components move in blocks.
    """
    blocks = np.floor(1.5 * np.log2(np.arange(len(limits)) + 1))
    moves = (blocks == np.unique(blocks)[:, None]).astype(float)
    least = error(limits)
    for _ in range(_DESCENT_ROUNDS if len(limits) else 0):
        gradient = np.zeros(len(limits))
        for move in moves:
            step = _DIFFERENCE if limits[move > 0].mean() < USUAL_LIMIT / 2 else -_DIFFERENCE
            gradient += move * (error((limits + step * move).clip(0)) - least) / step
        direction = -gradient / (np.abs(gradient).max() + 1e-30)
        tried = [(limits + size * direction).clip(0, USUAL_LIMIT) for size in (0.3, 0.8, 1.6)]
        errors = [error(each) for each in tried]
        if min(errors) >= least:
            break
        limits, least = tried[int(np.argmin(errors))], min(errors)
    return limits
