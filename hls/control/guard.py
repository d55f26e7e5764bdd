"""The guard between the core and the port: a bypass, and a limit on the output's magnitude."""

import math

import numpy as np

from dpdforge.hls.design import Design
from dpdforge.hls.golden import Words
from dpdforge.hls.netlist import WORD, Table
from dpdforge.hls.plan import StreamPlan

# 2**26 over the largest magnitude whose square has these upper 11 bits.
INVERSE_ROOTS = Table(
    "inverse_root", tuple(math.isqrt(2**32 // (n + 1)) for n in range(2048)), block_ram=True
)


def bypassed(design: Design, words: Words) -> Words:
    """Return input words in the output's format."""
    shift = design.output_frac_bits - design.input_frac_bits
    wide = words.astype(np.int64)
    return (wide << shift if shift >= 0 else wide >> -shift).clip(*WORD).astype(np.int16)


def limited(words: Words, limit: int) -> Words:
    """Scale each sample down to the magnitude `limit` or just under, and keep its phase."""
    wide = words.astype(np.int64)
    index = np.minimum((wide**2).sum(1) >> 20, len(INVERSE_ROOTS.entries) - 1)
    gain = np.minimum(limit * np.array(INVERSE_ROOTS.entries)[index] >> 9, 1 << 17)
    scaled: Words = (np.sign(wide) * (abs(wide) * gain[:, None] >> 17)).astype(np.int16)
    return scaled


def bypass_bits(plan: StreamPlan, loop_depth: int, lane_cycles: int = 0) -> int:
    """Return the address bits of a queue for every beat that either core can hold.

    `loop_depth` is the Verilog's. The C++ is given about twice that.
    """
    assert plan.block
    round_beats = plan.lanes * plan.block // plan.samples_per_beat
    period = max(plan.steps, round_beats)
    cycles = plan.steps * (2 * loop_depth + 6) + 2 * period + lane_cycles
    return (cycles * round_beats // period + 128).bit_length()
