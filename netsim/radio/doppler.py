"""Records of Rayleigh fading with the Doppler spectrum of Clarke and Jakes.

A record is the inverse Fourier transform of that spectrum under random phases: a sum of 8,000
sinusoids, whose autocorrelation is J0(2 pi f t). Each link and sub-band adds two records of
different lengths, each from a random point, so that its fading repeats only after 16 million
Doppler cycles, and can be looked up at any time at the cost of two reads.
"""

from functools import cache

import numpy as np

SAMPLES_PER_CYCLE = 32
FIRST_LENGTH, SECOND_LENGTH = 4096 * SAMPLES_PER_CYCLE, 4095 * SAMPLES_PER_CYCLE


@cache
def jakes_records() -> np.ndarray:
    """Two periodic complex records, each of mean power 1/2. They are the same for every seed."""
    phases = np.random.default_rng(0)
    records = np.zeros((2, FIRST_LENGTH), np.complex64)
    for record, length in zip(records, (FIRST_LENGTH, SECOND_LENGTH), strict=True):
        cycles = length // SAMPLES_PER_CYCLE
        shifts = np.arange(-cycles, cycles + 1)
        edges = np.clip(np.append(shifts - 0.5, cycles) / cycles, -1, 1)
        power = np.diff(np.arcsin(edges)) / np.pi / 2
        spectrum = np.zeros(length, complex)
        spectrum[shifts] = np.sqrt(power) * np.exp(2j * np.pi * phases.random(len(shifts)))
        record[:length] = np.fft.ifft(spectrum, norm="forward")
    return records
