"""Seeded NumPy data for the scripts in scripts/, since MXNet and ndrt draw different random numbers."""

import numpy as np

TEXT = "the quick brown fox jumps over the lazy dog and the dog barks back at the fox " * 3


def normal(*shape, seed=0):
    return np.random.RandomState([seed, *shape]).standard_normal(shape).astype("float32")


def weights(shape):
    return normal(*shape) / np.sqrt(np.prod(shape[1:]) + 1, dtype="float32")


def pictures(count, side=12):
    """Noisy uint8 images with a bright bar in one of three places, and those places."""
    labels = np.arange(count, dtype="int32") % 3
    images = np.random.RandomState(count).randint(0, 120, (count, side, side, 1)).astype("uint8")
    for image, label in zip(images, labels, strict=True):
        image[3 * label + 1 : 3 * label + 3] += 130
    return images, labels
