import numpy as np
import pytest
from scipy import ndimage

import napari_shapefinder as sf
from napari_shapefinder.core.fit.correlation import CELL, solve_filters, window_of
from napari_shapefinder.core.image.pyramid import Pyramid


@pytest.mark.parametrize("cells", [14, 16, 20])
def test_a_filter_peaks_where_its_landmark_lies(cells):
    rng, window, landmark = np.random.default_rng(0), window_of(cells), 50 + 60j
    pyramid = Pyramid(ndimage.gaussian_filter(rng.random((100, 120)), 2))
    offsets = rng.uniform(-4, 4, (60, 2)).view(complex)
    spectra = np.array([window.spectra(pyramid, landmark - CELL * o, 1, False) for o in offsets])
    filters = solve_filters(window.normal_equations(spectra[:40], offsets[:40]), 0.06)
    peaks = [window.grid[window.respond(each, filters).argmax(1)] for each in spectra[40:]]
    assert np.abs(peaks - offsets[40:]).max() < 0.75


def test_vague_landmarks_get_wider_windows_than_plain_ones(model, sample):
    rng, few = np.random.default_rng(0), sample.subset(range(8))
    vague = [points + rng.normal(0, 7, points.shape) for points in few.shapes]
    vague_model = sf.train(sf.Dataset.from_arrays(list(few.images), vague))
    plain, wide = ({v.cells for v in m.searcher.fitter.levels} for m in (model, vague_model))
    assert max(plain) < min(wide)
