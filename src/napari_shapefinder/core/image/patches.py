"""Square patches in an object's own frame."""

from functools import cache

import numpy as np

from ..types import Array
from .pyramid import Pyramid


@cache
def square_grid(side: int) -> Array:
    """Return the (side²,) complex offsets of a centred square grid, row by row."""
    axis = np.arange(side) - (side - 1) / 2
    return (axis[:, None] + 1j * axis).ravel()


def sample_patches(
    pyramid: Pyramid,
    centres: Array,
    pixel: complex,
    mirrored: bool,
    side: int,
    smooth: bool = False,
) -> Array:
    """Return (k, side, side) float32 patches around k complex `centres`.

    `pixel` is the scale and turn of one patch pixel. With `mirrored`, the centres and the turn
    are those of the image's mirror image (their conjugates), and so are the patches.
    With `smooth`, they are blurred about as much as `Pyramid.resample` blurs.
    """
    offsets = pixel * square_grid(side)
    if mirrored:
        centres, offsets = centres.conj(), offsets.conj()
    return pyramid.sample(centres, offsets, abs(pixel) * (1.25 if smooth else 1)).reshape(
        -1, side, side
    )
