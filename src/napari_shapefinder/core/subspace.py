"""The one linear model behind shapes, grey patches, texture and appearance."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .types import Array

USUAL_LIMIT = 3.0


@dataclass(frozen=True, eq=False)
class Subspace:
    """A factor model, x = mean + Pb + r: Cootes and Taylor's (1) and (6).

    Attributes
    ----------
    mean : (d,)
    modes : (t, d) orthonormal rows, the greatest variance first.
    variances : (t,) of the parameters b.
    residual_variances : (d,) of r, measured on samples that were left out.
    limits : (t,) Zhao and Chua's θ, in standard deviations; 0 drops a mode.
    """

    mean: Array
    modes: Array
    variances: Array
    residual_variances: Array
    limits: Array

    @classmethod
    def from_samples(cls, samples: Array, share: float, parts: Array | None = None) -> Self:
        """Keep the modes that explain `share` of the variance of (m, d) samples.

        Residual variances come from leaving out each of the (m,) `parts` in turn. Without two
        or more parts they are those of the samples themselves, which are too small.
        """
        mean = samples.mean(0)
        centred = samples - mean
        modes, variances = principal_components(centred, share)
        residuals = centred - centred @ modes.T @ modes
        for part in np.unique(parts) if parts is not None and np.ptp(parts) else ():
            left_out = parts == part
            rest_mean = centred[~left_out].mean(0)
            rest_modes, _ = principal_components(centred[~left_out] - rest_mean, share)
            unseen = centred[left_out] - rest_mean
            residuals[left_out] = unseen - unseen @ rest_modes.T @ rest_modes
        limits = np.full(len(modes), USUAL_LIMIT)
        return cls(mean, modes, variances, (residuals**2).mean(0), limits)

    def with_limits(self, limits: Array) -> Self:
        """Return a copy with these limits, cut or padded with zeros to the number of modes."""
        count = len(self.modes)
        return replace(self, limits=np.pad(limits, (0, count))[:count].astype(float))

    def project(self, samples: Array) -> Array:
        """Return the (..., t) parameters of (..., d) samples: Cootes and Taylor's (4)."""
        return (samples - self.mean) @ self.modes.T

    def reconstruct(self, parameters: Array) -> Array:
        """Return the (..., d) samples for (..., t) parameters."""
        return self.mean + parameters @ self.modes

    def constrain(self, parameters: Array) -> Array:
        """Clip (..., t) parameters to the limits: Zhao and Chua's (7)."""
        bound = self.limits * np.sqrt(self.variances)
        return np.clip(parameters, -bound, bound).astype(parameters.dtype, copy=False)

    def from_deviations(self, deviations: Array) -> Array:
        """Return the (d,) sample whose first parameters are these many standard deviations."""
        count = len(self.modes)
        padded = np.pad(np.asarray(deviations, dtype=float), (0, count))[:count]
        return self.reconstruct(padded * np.sqrt(self.variances))


def principal_components(centred: Array, share: float) -> tuple[Array, Array]:
    """Return the (t, d) modes and (t,) variances that explain `share` of centred (m, d) samples."""
    wide = len(centred) < centred.shape[1]
    scatter = centred @ centred.T if wide else centred.T @ centred
    sums, vectors = np.linalg.eigh(scatter.astype(float))
    sums, vectors = sums[::-1].clip(0), vectors[:, ::-1].T
    before = np.cumsum(sums) - sums
    kept = (before < share * sums.sum()) & (sums > max(1e-6 * sums.max(initial=0), 1e-20))
    sums, vectors = sums[kept], vectors[kept]
    modes = (vectors / np.sqrt(sums)[:, None]).astype(centred.dtype) @ centred if wide else vectors
    variances = sums / max(len(centred) - 1, 1)
    return modes.astype(centred.dtype), variances.astype(centred.dtype)
