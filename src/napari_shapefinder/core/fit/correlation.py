"""Multi-channel correlation filters, trained and applied in the frequency domain.

Only the low frequencies that the Gaussian target holds are kept, so a transform is one small
matrix product, with the window folded in, and a response can be had on any grid.
"""

import numpy as np

from ..image.channels import DIRECTIONS, gradient_channels, side_for
from ..image.patches import sample_patches, square_grid
from ..image.pyramid import Pyramid
from ..types import Array

CELL = 2
"""Pixels a cell, at a level's resolution."""

GRID = square_grid(19) * (2 / 3)
"""The offsets, in cells, at which responses are given."""

_CELLS = 16
_TARGET_WIDTH = 0.7  # cells
_HIGHEST_FREQUENCY = 0.38  # cycles a cell


def _frequencies() -> Array:
    axis = np.fft.fftfreq(_CELLS)
    every = (axis[:, None] + 1j * axis).ravel()
    upper_half = (every.imag > 0) | ((every.imag == 0) & (every.real > 0))
    return every[upper_half & (np.abs(every) <= _HIGHEST_FREQUENCY)]


_FREQUENCIES = _frequencies()


def _waves(offsets: Array) -> Array:
    phases = -2 * np.pi * (offsets[..., None] * _FREQUENCIES.conj()).real
    phases = phases.astype(np.float32)
    return np.cos(phases) + 1j * np.sin(phases)


def _forward() -> Array:
    cells = square_grid(_CELLS)
    turns = np.pi * cells / (_CELLS + 1)
    window = np.cos(turns.real) * np.cos(turns.imag)
    windowed = _waves(cells) * window[:, None]
    without_mean = windowed - np.outer(window / window.sum(), windowed.sum(0))
    return without_mean.astype(np.complex64).view(np.float32)


_FORWARD = _forward()
_BACKWARD = np.ascontiguousarray(_waves(GRID).view(np.float32).T)
_TARGET = np.exp(-2 * (np.pi * _TARGET_WIDTH * np.abs(_FREQUENCIES)) ** 2).astype(np.float32)
_TARGET /= _TARGET.sum()


def spectra(pyramid: Pyramid, centres: Array, pixel: complex, mirrored: bool) -> Array:
    """Return the (DIRECTIONS, k, frequencies) spectra of patches around k complex centres."""
    patches = sample_patches(pyramid, centres, pixel, mirrored, side_for(_CELLS, CELL))
    cells = gradient_channels(patches, CELL).reshape(DIRECTIONS * len(centres), -1)
    return (cells @ _FORWARD).view(np.complex64).reshape(DIRECTIONS, len(centres), -1)


def respond(patch_spectra: Array, filters: Array) -> Array:
    """Return (k, len(GRID)) responses, which a perfect match brings to 1."""
    return (patch_spectra * filters).sum(0).view(np.float32) @ _BACKWARD


def normal_equations(patch_spectra: Array, offsets: Array) -> Array:
    """Return the (k, frequencies, DIRECTIONS, DIRECTIONS + 1) sums [XᴴX | Xᴴy] over m patches.

    `patch_spectra` is (m, DIRECTIONS, k, frequencies), and `offsets` (m, k) holds where each
    landmark lies in its patch, in cells; NaN leaves a patch out.
    """
    present = np.isfinite(offsets)
    targets = _TARGET * _waves(np.where(present, offsets, 0))
    both = np.concatenate([patch_spectra, targets[:, None]], 1) * present[:, None, :, None]
    both = np.ascontiguousarray(both.transpose(2, 3, 1, 0))
    return both[:, :, :DIRECTIONS].conj() @ both.swapaxes(2, 3)


def solve_filters(equations: Array, ridge: float) -> Array:
    """Return the (DIRECTIONS, k, frequencies) solution; `ridge` is a share of the mean power."""
    power, target = equations[..., :DIRECTIONS], equations[..., DIRECTIONS:]
    added = ridge * np.einsum("kfcc->k", power).real / (DIRECTIONS * len(_FREQUENCIES)) + 1e-6
    system = power + added[:, None, None, None] * np.eye(DIRECTIONS, dtype=np.float32)
    return np.ascontiguousarray(np.linalg.solve(system, target)[..., 0].transpose(2, 0, 1))


def explained(equations: Array, filters: Array) -> float:
    """Return how much of the targets' energy in other `equations` the filters explain, rescaled."""
    weights = filters.transpose(1, 2, 0)
    products = (weights.conj()[..., None, :] @ equations)[..., 0, :]
    overlap, energy = products[..., -1].sum().real, (products[..., :-1] * weights).sum().real
    return float(max(overlap, 0) ** 2 / (energy + 1e-12))
