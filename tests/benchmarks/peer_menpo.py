"""menpofit's CLM and holistic AAM from rough starts: `peer_menpo.py SET` prints JSON.

It runs in an environment of its own: menpofit, numpy<2, scipy<1.14, opencv-python-headless 4.10.
"""

import json
import sys

import protocol
from menpo import feature, image, shape
from menpofit import aam, clm

LEVELS, MODES = (0.25, 0.5, 1), [3, 8, 20]


def labelled(cases):
    images = [image.Image(pixels / 255) for pixels, _ in cases]
    for each, (_, points) in zip(images, cases):
        each.landmarks["truth"] = shape.PointCloud(points)
    return images


def measure(fitter, data):
    def fit(pixels, start):
        try:
            result = fitter.fit_from_shape(pixels, shape.PointCloud(start), max_iters=30)
        except IndexError:  # the CLM fails on a flat patch, and has only its start to offer
            return start
        return result.final_shape.points

    cases = [(each, points) for each, (_, points) in zip(labelled(data.test), data.test)]
    return protocol.score(fit, cases, data.rough_starts())


if __name__ == "__main__":
    data = protocol.Set(sys.argv[1])
    images = labelled(data.train)
    local = clm.CLM(images, diagonal=300, scales=LEVELS, holistic_features=feature.double_igo)
    holistic = aam.HolisticAAM(images, diagonal=200, scales=LEVELS, holistic_features=feature.igo)
    fitters = {
        "clm": clm.GradientDescentCLMFitter(local, n_shape=MODES),
        "aam": aam.LucasKanadeAAMFitter(holistic, n_shape=MODES, n_appearance=30),
    }
    print(json.dumps({name: measure(fitter, data) for name, fitter in fitters.items()}))
