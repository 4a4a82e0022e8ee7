"""What the fitters share."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from ..image.pyramid import Pyramid
from ..shape.model import ShapeModel
from ..types import Array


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
    """

    z: Array
    match: float
    spread: Array


class Fitter(Protocol):
    """A local search under the shape model."""

    @property
    def shape(self) -> ShapeModel: ...

    def steps(self, pyramid: Pyramid, start: Start) -> Iterator[Estimate]:
        """Yield the estimate after each level, from coarse to fine."""
        ...


def finish(steps: Iterator[Estimate]) -> Estimate:
    """Run a search to its end."""
    *_, last = steps
    return last
