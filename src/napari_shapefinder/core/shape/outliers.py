"""Labels that cannot be right, judged by shape alone."""

from collections.abc import Iterator

import numpy as np

from ..types import Array
from .alignment import align, diameter, procrustes, to_points

_LEAST_SHAPES = 5
_LEAST_SCATTER = 0.004  # diameters
_SWAPPED, _STRAY = 4.0, 14.0  # multiples of a landmark's median distance from its usual place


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
        odd = list(np.flatnonzero(distances > _SWAPPED))
        while odd:
            first = odd.pop(0)
            if_swapped = np.maximum(
                np.abs(z[first] - usual[odd]) / scatter[odd],
                np.abs(z[odd] - usual[first]) / scatter[first],
            )
            explained = if_swapped < np.minimum(distances[first], distances[odd]) / 2.5
            if explained.any():
                second = odd.pop(int(np.where(explained, if_swapped, np.inf).argmin()))
                yield index, (int(first), int(second))
            elif distances[first] > _STRAY and (distances > _STRAY / 3).sum() <= 2:
                yield index, (int(first),)
