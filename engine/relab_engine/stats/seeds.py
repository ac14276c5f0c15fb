"""Random draws that depend on what they are for, and on nothing else."""

import hashlib

import numpy as np


def generator(seed: int, *purpose: object) -> np.random.Generator:
    digest = hashlib.sha256("\0".join(map(str, (seed, *purpose))).encode()).digest()
    return np.random.Generator(np.random.PCG64(int.from_bytes(digest)))
