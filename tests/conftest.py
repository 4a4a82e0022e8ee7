import pytest

import napari_shapefinder as sf
from napari_shapefinder.core.synthetic import make_sample


@pytest.fixture(scope="session")
def sample():
    return make_sample()


@pytest.fixture(scope="session")
def model(sample):
    return sf.train(sample)
