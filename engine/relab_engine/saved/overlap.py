"""How many of a cohort's scans a model was fitted on, from a sketch that lists no one.

Each scan seeds a vector of random signs, and a cohort's sketch is their sum. The product of two
sketches, over their length, counts the scans in both, with an SD of √(n₁ n₂ / length). A sketch is
at most twice as long as its cohort is large, so that one scan counts for at most 1.4 SD.
"""

import hashlib
from collections.abc import Iterable

import numpy as np

from relab_engine.arrays import Floats32, Ints
from relab_engine.fitting.rows import reciprocal

_LONGEST = 4096
_PEAKS = 8  # a scan is known by its highest features, coarsely, which survives saving it as text
_BEYOND_CHANCE = 4  # SDs


def sketch_length(n_subjects: int) -> int:
    return min(_LONGEST, 1 << max(3, n_subjects.bit_length()))


def sketch(scans: Iterable[Floats32], means: Floats32, sds: Floats32, length: int) -> Ints:
    """All zeros if the features are too few to tell the scans apart."""
    gains, seeds = reciprocal(sds), []
    for scan in scans:
        z = np.nan_to_num((scan - means) * gains)
        peaks = np.flatnonzero(z >= np.partition(z, -min(_PEAKS, len(z)))[-_PEAKS:].min())
        seeds.append(np.array([peaks, np.rint(100 * z[peaks])]).astype("<i8").tobytes())
    total = np.zeros(length, np.int64)
    for seed in seeds if len(set(seeds)) == len(seeds) else ():
        bits = np.unpackbits(np.frombuffer(hashlib.shake_128(seed).digest(length // 8), np.uint8))
        total += np.where(bits, 1, -1)
    return total


def overlap(first: Ints, second: Ints, n_first: int, n_second: int) -> int:
    """0 unless it is beyond chance."""
    count, sd = int(first @ second) / len(first), np.sqrt(n_first * n_second / len(first))
    return min(round(count), n_first, n_second) if count > _BEYOND_CHANCE * sd else 0
