"""The golden model: a stream cut into the plan's blocks and run through the interpreter."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dpdforge.hls.interpreter import Banks, Interpreter
from dpdforge.hls.netlist import WORD, Netlist
from dpdforge.hls.plan import StreamPlan
from dpdforge.model.signals import to_columns

Words = NDArray[np.int16]  # [sample, (I, Q)]
Tags = NDArray[np.bool_]  # [sample]
_SAMPLES_AT_A_TIME = 1 << 20


class Reloads(NamedTuple):
    """Two banks, and for each stream which of them is active at each sample."""

    banks: Banks
    tags: Sequence[Tags]


def to_words(signal: NDArray[np.complex128], frac_bits: int) -> Words:
    """Round half up, then saturate."""
    scaled = to_columns(signal) * 2.0**frac_bits
    words: Words = np.floor(scaled + 0.5).clip(*WORD).astype(np.int16)
    return words


def to_signal(words: Words, frac_bits: int) -> NDArray[np.complex128]:
    return (words * 2.0**-frac_bits).view(np.complex128)[..., 0]


def windows(plan: StreamPlan, words: Words, tags: Tags | None = None) -> NDArray[np.int16]:
    """Return what the lanes are given for one stream, as `[block, step, (i, q, outside, bank)]`."""
    block = plan.block or len(words)
    lead = plan.lead if plan.block else 0
    padded = np.zeros((lead + len(words) + -len(words) % block + plan.lookahead, 4), np.int16)
    padded[:, 2] = -1
    inside = padded[lead : lead + len(words)]
    inside[:, :2], inside[:, 2] = words, 0
    if tags is not None:
        inside[:, 3] -= tags
    steps = lead + block + plan.lookahead
    return sliding_window_view(padded, steps, axis=0)[::block].swapaxes(1, 2)


def _one_antenna(run: Interpreter, plan: StreamPlan, words: Words, tags: Tags | None) -> Words:
    blocks, block = windows(plan, words, tags), plan.block or len(words)
    output = np.empty((len(blocks), block, 2), np.int16)
    chunk = max(1, _SAMPLES_AT_A_TIME // block)
    for first in range(0, len(blocks), chunk):
        output[first : first + chunk] = run(blocks[first : first + chunk])[:, -block:]
    return output.reshape(-1, 2)[: len(words)]


def golden(
    netlist: Netlist,
    plan: StreamPlan,
    words: Words,
    banks: Banks | None = None,
    tags: Tags | None = None,
) -> Words:
    """Return the output words for one stream of input words, in which the antennas take turns.

    `tags` say which of the `banks` was active as each sample came. With none it is the first.
    """
    run, output = Interpreter(netlist, netlist.output, banks), np.empty_like(words)
    for channel in range(min(plan.channels, len(words))):
        own = slice(channel, None, plan.channels)
        output[own] = _one_antenna(run, plan, words[own], None if tags is None else tags[own])
    return output


def golden_streams(
    netlist: Netlist, plan: StreamPlan, streams: Sequence[Words], reloads: Reloads | None = None
) -> list[Words]:
    if reloads is None:
        return [golden(netlist, plan, words) for words in streams]
    pairs = zip(streams, reloads.tags, strict=True)
    return [golden(netlist, plan, words, reloads.banks, tags) for words, tags in pairs]
