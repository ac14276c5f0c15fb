"""Copies of a target with a chosen amount of noise."""

import numpy as np

from relab_engine.arrays import Floats


def noisy_copies(
    target: Floats, correlation: float, count: int, rng: np.random.Generator
) -> Floats:
    """Rows with the target's mean and SD, each correlating with it at exactly `correlation`."""
    centred = target - target.mean()
    noise = rng.standard_normal((count, len(target)))
    noise -= noise.mean(axis=1, keepdims=True)
    noise -= np.outer(noise @ centred, centred / (centred @ centred))
    noise *= np.linalg.norm(centred) / np.linalg.norm(noise, axis=1, keepdims=True)
    copies: Floats = target.mean() + correlation * centred + np.sqrt(1 - correlation**2) * noise
    return copies
