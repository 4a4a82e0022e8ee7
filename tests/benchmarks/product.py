"""The product, as the benchmarks call it."""

import protocol

import napari_shapefinder as sf


def train(data, count=None, **options):
    """Return a model of a set's first `count` training images, and the seconds that it took."""
    images, shapes = zip(*data.train[:count])
    groups = data.groups[:count]
    dataset = sf.Dataset.from_arrays(images, shapes, outlines=data.outlines, groups=groups)
    return protocol.timed(sf.train, dataset, **options)


def found(model, cases, **options):
    return protocol.score(
        lambda image: next((f.points for f in model.find(image, **options)), None), cases
    )


def refined(model, data, starts):
    return protocol.score(lambda image, start: model.refine(image, start).points, data.test, starts)


def nearest_fits(model, cases):
    """Return (the nearest fit or None, truth) for each labelled object, and the fits an image."""
    pairs, count = [], 0
    for image, objects in cases:
        fits = model.find(image)
        count += len(fits)
        for truth in objects.reshape(-1, *objects.shape[-2:]):
            pairs.append((min(fits, key=lambda f: error(f, truth), default=None), truth))
    return pairs, count / len(cases)


def error(fit, truth):
    return protocol.error(fit and fit.points, truth)
