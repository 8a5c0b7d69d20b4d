"""Damage as a disk or a cable does it."""

import numpy as np


def with_a_bit_flipped(content, times=200):
    for bit in np.random.default_rng(0).integers(8 * len(content), size=times):
        damaged = bytearray(content)
        damaged[bit // 8] ^= 1 << bit % 8
        yield bytes(damaged)
