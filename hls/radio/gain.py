"""The wrapper's only arithmetic: a gain, and rounding to the DAC's bits."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dpdforge.hls.golden import Words

DAC_BITS = 14
GAIN_FRAC_BITS = 12  # Of 16, with no sign.
DROPPED_BITS = GAIN_FRAC_BITS + 16 - DAC_BITS
# For the peaks that the DAC's interpolator finds between samples, and those of other signals.
_HEADROOM_DB = 1.0


def to_dac(words: Words, gain: ArrayLike) -> tuple[Words, NDArray[np.bool_]]:
    """Return the DAC's words for the core's, and which of them were saturated."""
    codes = (words * np.asarray(gain, np.int64) + 2 ** (DROPPED_BITS - 1)) >> DROPPED_BITS
    kept = codes.clip(-(2 ** (DAC_BITS - 1)), 2 ** (DAC_BITS - 1) - 1)
    return (kept << 16 - DAC_BITS).astype(np.int16), kept != codes


def full_scale(gain: int, frac_bits: int) -> float:
    """Return the model's output that `gain` takes to the DAC's full scale."""
    return 2.0 ** (15 + GAIN_FRAC_BITS - frac_bits) / gain


def default_gain(peak: float, frac_bits: int) -> int:
    """Fill the DAC's range. `peak` is a magnitude, since a mixer turns it into I or Q alone."""
    gain = full_scale(1, frac_bits) / peak / 10 ** (_HEADROOM_DB / 20)
    return min(max(1, math.floor(gain)), 2**16 - 1)
