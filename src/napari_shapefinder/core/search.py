"""From an image to verified objects: Cootes and Taylor's sections 3 and 5.4."""

import cmath
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from .confidence import MatchScale
from .detect.base import Detector, Poses, Responses
from .detect.hypotheses import Sets, SetTester, distinct
from .fit.base import Estimate, Fitter, Start
from .image.pyramid import Pyramid
from .poses import Request, TrainedPoses
from .shape.alignment import reflect
from .shape.model import ShapeModel
from .types import Array

_CANDIDATES = 16  # of each feature; more where an image has room for many objects
_MOST_CANDIDATES = 512
_BEAM = 16  # times the candidates
_POSE_GAP = 0.12  # diameters between hypotheses that count as two
_TRIALS = 8
_FEATURE_NOISE = 0.04  # diameters
_PROMISING = 0.55  # support that is worth a fit before the other poses are scanned
_RIVAL = 0.6  # of the best support, below which a hypothesis is not fitted
_LEAST_SUPPORT = 0.25
_SCREENING_STEPS = 2
_SUPPORT_WEIGHT = 0.6  # against the match, in choosing among fits
_PLACE_WEIGHT = 0.7  # of the trained place, against the trained angle
_OVERLAP = 1.5  # standard deviations of the shape's points


@dataclass(eq=False)
class Trial:
    """A hypothesis, and as much of its local search as has been needed."""

    steps: Iterator[Estimate]
    z: Array
    mirrored: bool
    support: float = 0.0
    promise: float = 0.0
    estimates: list[Estimate] = field(default_factory=list)

    def advance(self, until: int | None) -> None:
        self.estimates += islice(self.steps, until and max(0, until - len(self.estimates)))
        self.z = self.estimates[-1].z


@dataclass(frozen=True, eq=False)
class Searcher:
    """The trained parts of the whole pipeline."""

    detector: Detector
    tester: SetTester
    fitter: Fitter
    poses: TrainedPoses
    scale: MatchScale

    def find(
        self, pyramid: Pyramid, request: Request, most: int | None, region: Array | None = None
    ) -> list[Trial]:
        """Return up to `most` finished trials that do not overlap, the best first.

        Where one is asked for, a convincing second is returned too.
        """
        trials: list[Trial] = []
        for poses in self.poses.plan(request, trained_first=most == 1):
            responses = self.scan(pyramid, poses, most)
            sets = self.plausible_sets(responses, most)
            new = self._trials(pyramid, responses, sets, region)
            if self.scale.round and request.angles is None:
                new += self._turned_back(pyramid, new[:most])
            trials += [trial for trial in new if not self._repeats(trial, trials)]
            if new and new[0].support >= _PROMISING:
                found = self._verify(trials, most)
                if found and self.match(found[0]) >= self.scale.convincing:
                    return found
        return self._verify(trials, most)

    def scan(self, pyramid: Pyramid, poses: Poses, most: int | None) -> Responses:
        extent = poses.box[1] - poses.box[0]
        room = extent.real * extent.imag / (poses.sizes[0] * poses.sizes[1])
        keep = np.clip(3 * min(room, most or room), _CANDIDATES, _MOST_CANDIDATES)
        return self.detector.scan(pyramid, poses, int(keep))

    def plausible_sets(self, responses: Responses, most: int | None) -> Sets:
        """Return sets of distinct poses, the likeliest first."""
        candidates = max(_CANDIDATES, len(responses.z) // len(self.detector.landmarks))
        sets, _ = self.tester.search(responses, _BEAM * candidates)
        return distinct(sets, _POSE_GAP, _TRIALS if most == 1 else 2 * candidates)

    def implied_shape(self, responses: Responses, sets: Sets, index: int) -> Array:
        """Return the (n,) complex shape that one set implies."""
        shape, members = self.fitter.shape, sets.members[index]
        z = np.full(len(shape.z), np.nan, complex)
        z[self.detector.landmarks[members >= 0]] = responses.z[members[members >= 0]]
        return shape.complete(z, _FEATURE_NOISE, (sets.factor[index], sets.shift[index]))

    def match(self, trial: Trial) -> float:
        return self.scale.relative(trial.estimates)

    def _trials(
        self, pyramid: Pyramid, responses: Responses, sets: Sets, region: Array | None
    ) -> list[Trial]:
        def steps(index: int) -> Iterator[Estimate]:
            z = self.implied_shape(responses, sets, index)
            yield from self.fitter.steps(pyramid, Start(z, bool(sets.mirrored[index])))

        z = sets.factor[:, None] * self.fitter.shape.z + sets.shift[:, None]
        wanted = np.ones(len(z), bool)
        if region is not None:
            wanted = pyramid.look_up(region, reflect(z, sets.mirrored)).mean(1) >= 0.5
        support = sets.support
        return [
            Trial(
                steps(index),
                z[index],
                bool(sets.mirrored[index]),
                float(support[index]),
                self._promise(sets, index, pyramid.extent),
            )
            for index in np.flatnonzero(wanted).tolist()
        ]

    def _turned_back(self, pyramid: Pyramid, trials: list[Trial]) -> list[Trial]:
        """Give the trained angle its chance wherever a round object was seen at another."""
        shape, turned = self.fitter.shape, []
        for trial in trials:
            factor, shift = shape.pose_of(trial.z)
            if not self.poses.is_trained_angle(cmath.phase(factor)):
                z = shape.z * abs(factor) + shift
                steps = self.fitter.steps(pyramid, Start(z, trial.mirrored))
                promise = trial.promise + self.scale.tie
                turned.append(Trial(steps, z, trial.mirrored, trial.support, promise))
        return turned

    def _repeats(self, trial: Trial, earlier: list[Trial]) -> bool:
        gap = _POSE_GAP / 2 * abs(self.fitter.shape.pose_of(trial.z)[0])
        return any(
            other.mirrored == trial.mirrored
            and other.support > _RIVAL * trial.support
            and np.abs(other.z - trial.z).mean() < gap
            for other in earlier
        )

    def _verify(self, trials: list[Trial], most: int | None) -> list[Trial]:
        """Fit the strong hypotheses coarsely, and the best of those to the end."""
        trials = sorted(trials, key=lambda trial: trial.promise, reverse=True)
        if not trials:
            return []
        support = np.array([trial.support for trial in trials])
        rivals = overlaps(self.fitter.shape, trials) | (most == 1)
        strong = support >= np.maximum(_RIVAL * (rivals * support).max(1), _LEAST_SUPPORT)
        strong[0] = True
        trials = [trial for trial, kept in zip(trials, strong) if kept]
        trials = trials[:_TRIALS] if most == 1 else trials
        for trial in trials:
            trial.advance(_SCREENING_STEPS)
        trials.sort(key=self._merit, reverse=True)

        found: list[Trial] = []
        covered = np.zeros(len(trials), bool)
        overlapping = overlaps(self.fitter.shape, trials) if len(trials) > 1 else covered[None]
        for index, trial in enumerate(trials):
            needed = self.scale.convincing if most == 1 and found else self.scale.least
            if covered[index] or self.match(trial) < 0.8 * needed:
                continue
            trial.advance(None)
            if self.match(trial) >= needed:
                found.append(trial)
                covered |= overlapping[index]
                if len(found) == (2 if most == 1 else most):
                    break
        return found if most == 1 else sorted(found, key=self.match, reverse=True)

    def _promise(self, sets: Sets, index: int, extent: complex) -> float:
        """Weigh a set's support with how usual its pose is, on the scale of a match."""
        factor, centre = sets.factor[index], sets.shift[index]
        centre = centre.conjugate() if sets.mirrored[index] else centre
        usual = _PLACE_WEIGHT * self.poses.is_trained_place(centre, extent)
        usual += self.poses.is_trained_angle(cmath.phase(factor))
        return float(_SUPPORT_WEIGHT * sets.support[index] + self.scale.tie * usual)

    def _merit(self, trial: Trial) -> float:
        return trial.promise + self.scale.relative(trial.estimates[:_SCREENING_STEPS])


def overlaps(shape: ShapeModel, trials: list[Trial]) -> Array:
    """Return whether each two trials overlap in pose: the centre of one lies well inside the other.

    "Inside" follows the spread of the shape's points, so long objects may lie side by side.
    """
    factor, centre = np.array([shape.pose_of(trial.z) for trial in trials]).T
    mirrored = np.array([trial.mirrored for trial in trials])
    others = np.where(mirrored[:, None] == mirrored, centre, centre.conj())
    offsets = (others - centre[:, None]) / factor[:, None]
    inside = (offsets.conj() * (shape.compactness @ offsets)).real < _OVERLAP**2
    return inside | inside.T
