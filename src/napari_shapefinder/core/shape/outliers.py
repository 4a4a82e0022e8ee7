"""Labels that cannot be right, judged by shape alone."""

from collections.abc import Iterator

import numpy as np

from ..types import Array
from .alignment import align, diameter, procrustes, to_points

_LEAST_SHAPES = 5
_LEAST_SCATTER = 0.004  # diameters
# Multiples of a landmark's median distance from its usual place:
_ODD, _SWAPPED, _STRAY = 3.0, 5.5, 14.0
_GAIN = 2.0  # the factor by which exchanging two points must bring them nearer


def impossible_points(shapes: Array) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Yield (shape index, landmarks) for each swapped pair or far stray point in (m, n) shapes."""
    if len(shapes) < _LEAST_SHAPES or shapes.shape[1] < 4:
        return
    usual, aligned = procrustes(shapes)
    size = diameter(to_points(usual))
    usual, aligned = usual / size, aligned / size
    for _ in range(6):
        aligned = align(aligned, usual, 1 / (np.nan_to_num(np.abs(aligned - usual)) + 0.01) ** 2)
        usual = np.nanmedian(aligned.real, 0) + 1j * np.nanmedian(aligned.imag, 0)
    scatter = np.nanmedian(np.abs(aligned - usual), 0)
    scatter = np.maximum(scatter, max(float(np.median(scatter)), _LEAST_SCATTER))
    for index, z in enumerate(aligned):
        distances = np.nan_to_num(np.abs(z - usual) / scatter)
        odd = np.flatnonzero(distances > _ODD)
        while len(odd):
            first = odd[distances[odd].argmax()]
            before = np.hypot(distances[first], distances)
            partners = np.abs(z[first] - usual) / scatter
            after = np.hypot(partners, np.abs(z - usual[first]) / scatter[first])
            possible = (before > _SWAPPED) & (partners < distances)
            gains = np.where(possible, np.nan_to_num(before / (after + 0.5)), 0)
            second = gains.argmax()
            if gains[second] > _GAIN:
                yield index, tuple(sorted((int(first), int(second))))
                odd, distances[[first, second]] = odd[odd != second], 0
            elif distances[first] > _STRAY and (distances > _STRAY / 3).sum() <= 2:
                yield index, (int(first),)
            odd = odd[odd != first]
