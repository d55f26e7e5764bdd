"""The corner cases that hardware is checked on: streams, and banks of coefficients."""

from collections.abc import Sequence

import numpy as np

from dpdforge.hls.coefficients import trained
from dpdforge.hls.design import Design
from dpdforge.hls.golden import Reloads, Words
from dpdforge.hls.interleaving import interleaved_plan
from dpdforge.hls.interpreter import Bank
from dpdforge.hls.netlist import WORD, Netlist
from dpdforge.hls.plan import StreamPlan
from dpdforge.model.signals import Signal


def corner_streams(plan: StreamPlan) -> list[Words]:
    """Return streams at the edges of the format, and of lengths at the edges of a block."""
    beat = plan.samples_per_beat
    block, rng = interleaved_plan(plan).block or 8 * plan.channels, np.random.default_rng(0)
    levels = ((0, 0), (WORD.high, WORD.high), (WORD.low, WORD.low), (WORD.high, WORD.low))
    lengths = (beat, block - beat, block, block + beat, beat, plan.lanes * block + beat)
    return [
        *(np.full((block + 2 * beat, 2), level, np.int16) for level in levels),
        rng.choice(np.array(WORD, np.int16), (2 * block, 2)),
        rng.integers(*WORD, (2 * block, 2), np.int16),
        *(rng.integers(-(2**13), 2**13, (length, 2), np.int16) for length in lengths),
    ]


def on_antennas(signal: Signal, channels: int) -> Signal:
    """Interleave `signal` with a copy for each further antenna, which starts elsewhere."""
    copies = [np.roll(signal, len(signal) * n // channels) for n in range(channels)]
    return np.column_stack(copies).ravel()


def other_bank(netlist: Netlist, seed: int = 0) -> Bank:
    """Return a bank in which every word has changed a little, and a few are at their extremes."""
    rng, words = np.random.default_rng(seed), trained(netlist)
    low, high = np.array([value.range for value in netlist.coefficients]).T
    moved = words + rng.choice([-1, 1], len(words)) * rng.integers(1, high // 32 + 2)
    bank: Bank = np.where(rng.random(len(words)) < 0.02, (low, high)[seed % 2], moved)
    return bank.clip(low, high)


def swapping(design: Design, streams: Sequence[Words]) -> Reloads | None:
    """Swap the banks at random beats, about once a block."""
    if not design.control:
        return None
    plan, rng = design.interleaved.plan, np.random.default_rng(0)
    beat, tags = plan.samples_per_beat, []
    for number, stream in enumerate(streams):
        swaps = rng.random(len(stream) // beat) < beat / plan.steps
        tags.append(np.repeat((swaps.cumsum() + number) % 2 == 1, beat))
    return Reloads((trained(design.netlist), other_bank(design.netlist)), tags)
