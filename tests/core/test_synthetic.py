import numpy as np
import pytest
from scipy import ndimage

from napari_shapefinder.core.synthetic import make_sample


def test_a_seed_gives_the_same_images_and_another_seed_does_not():
    short, long, other = make_sample(2), make_sample(3), make_sample(2, rng=1)
    np.testing.assert_array_equal(short.images[1], long.images[1])
    np.testing.assert_array_equal(short.shapes[1], long.shapes[1])
    assert not np.array_equal(short.images[1], other.images[1])


@pytest.mark.parametrize("max_angle", [0, 25, 180])
def test_landmarks_lie_on_the_dark_veins(max_angle):
    sample = make_sample(8, rng=3, max_angle=max_angle)
    for image, shapes in zip(sample.images, sample.shapes):
        assert image.dtype == np.uint8
        assert np.all((shapes > 0) & (shapes < image.shape))
        points = shapes.reshape(-1, 2).T
        here = ndimage.map_coordinates(image.astype(float), points, order=1)
        around = ndimage.map_coordinates(ndimage.uniform_filter(image, 21), points, order=1)
        assert np.all(here < 0.9 * around)


def test_some_images_hold_two_wings_unless_that_is_turned_off():
    assert [len(shapes) for shapes in make_sample(4).shapes] == [1, 1, 1, 2]
    assert [len(shapes) for shapes in make_sample(4, max_objects=1).shapes] == [1, 1, 1, 1]
    with pytest.raises(ValueError, match="max_objects"):
        make_sample(max_objects=0)
