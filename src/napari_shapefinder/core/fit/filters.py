"""Active Shape Model search with a correlation filter at each landmark and level."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..image.pyramid import Pyramid
from ..types import Array
from .base import Estimate, ShapeFitter, Start
from .correction import Correction
from .filter_level import Belief, FilterLevel

# Standard deviations by which a response falls short of its usual height:
_POOR, _ODD, _ABSENT = 1.5, 2.5, 3.5
_MOST_ABSENT = 0.3  # share of the landmarks; with more, or most of them poor, the fit is in doubt
_RETRIED_LEVELS = 3


@dataclass(frozen=True, eq=False)
class FilterFitter(ShapeFitter):
    """`usual_heights` and `height_scatter` (n,) describe held-out responses at the last level."""

    levels: tuple[FilterLevel, ...]
    correction: Correction
    usual_heights: Array
    height_scatter: Array

    def steps(self, pyramid: Pyramid, start: Start) -> Iterator[Estimate]:
        belief = Belief.at(start.z)
        for level in self.levels:
            belief = self._advance(pyramid, start, belief, level)
            match = sum(belief.matches) / len(belief.matches)
            if level is not self.levels[-1]:
                yield Estimate(belief.z, match, belief.spread)

        z, shortfall = self.correction.apply(self.shape, belief.path[1:]), self._shortfall(belief)
        # The posterior knows nothing of a peak that is sharp but far too low to be the landmark.
        spread = belief.spread * np.exp(np.clip(shortfall - _ODD, 0, 2.5))
        absent = shortfall > _ABSENT
        absent = absent if start.pinned is None else absent & ~start.pinned
        if 0 < absent.mean() <= _MOST_ABSENT and np.median(shortfall) < _POOR:
            # An unusual specimen may have them where the shape model would never put them.
            retry = Belief.at(z)
            for level in self.levels[-_RETRIED_LEVELS:]:
                retry = self._advance(pyramid, start._replace(pinned=~absent), retry, level, absent)
            z = np.where(
                absent & (self._shortfall(retry) < np.minimum(shortfall - 2, _ABSENT + 1)),
                retry.z,
                z,
            )
        yield Estimate(z, match, spread)

    def _advance(
        self,
        pyramid: Pyramid,
        start: Start,
        belief: Belief,
        level: FilterLevel,
        loose: Array | None = None,
    ) -> Belief:
        responses = level.respond(pyramid, self.shape, belief.z, start.mirrored)
        return level.update(belief, self.shape, responses, start.pinned, loose)

    def _shortfall(self, belief: Belief) -> Array:
        return (self.usual_heights - belief.heights) / self.height_scatter
