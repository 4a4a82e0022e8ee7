"""What the fitters share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from ..image.pyramid import Pyramid
from ..shape.model import Evidence, ShapeModel
from ..subspace import Subspace
from ..types import Array

PINNED = 1e8
"""The precision of a pinned point."""


class Start(NamedTuple):
    """Where a local search begins. Positions are those in the mirror image where `mirrored`.

    `z` is (n,) complex, and `pinned` a mask of the points that must stay where they are.
    """

    z: Array
    mirrored: bool
    pinned: Array | None = None


class Estimate(NamedTuple):
    """The state of a local search after one step.

    Attributes
    ----------
    z : (n,) complex positions.
    match : how well the image has agreed so far, higher being better, on the fitter's own scale.
    spread : (n,) how unsure the fitter is of each point, up to a factor.
    unconstrained : (n,) where the image alone would put the points, if the fitter has such a step.
    """

    z: Array
    match: float
    spread: Array
    unconstrained: Array | None = None


class Fitter(Protocol):
    """A local search under the shape model."""

    @property
    def shape(self) -> ShapeModel: ...

    @property
    def subspaces(self) -> dict[str, Subspace]:
        """Those whose limits bear on the search, by name, each before any that is built on it."""
        ...

    def with_limits(self, name: str, limits: Array) -> Self: ...

    def observe(self, name: str, pyramid: Pyramid, z: Array, mirrored: bool) -> Array:
        """Return the object at (n,) complex points as a sample of the named subspace."""
        ...

    def steps(self, pyramid: Pyramid, start: Start) -> Iterator[Estimate]:
        """Yield the estimate after each level, from coarse to fine."""
        ...


@dataclass(frozen=True, eq=False)
class ShapeFitter:
    """The part of a fitter whose only subspace is that of the shape."""

    shape: ShapeModel

    @property
    def subspaces(self) -> dict[str, Subspace]:
        return {"shape": self.shape.subspace}

    def with_limits(self, name: str, limits: Array) -> Self:
        return replace(self, shape=self.shape.with_limits(limits))

    def observe(self, name: str, pyramid: Pyramid, z: Array, mirrored: bool) -> Array:
        return self.shape.aligned(z)


def hold_pins(shape: ShapeModel, z: Array, start: Start) -> Array:
    """Bend (n,) complex points, as the shape model allows, until the pinned ones are back."""
    if start.pinned is None:
        return z
    factor, _ = shape.pose_of(z)
    moves = np.where(start.pinned, (start.z - z) / factor, 0)
    wanted = Evidence.at(moves, np.where(start.pinned, PINNED, 0.006**-2))
    return z + shape.expectations(wanted).plus(wanted).solve()[0] * factor


def finish(steps: Iterator[Estimate]) -> Estimate:
    """Run a search to its end."""
    *_, last = steps
    return last
