"""The golden model: a stream cut into the plan's blocks and run through the interpreter."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numba import config
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dpdforge.hls.design import Design
from dpdforge.hls.interpreter import Bank, Banks, Interpreter
from dpdforge.hls.netlist import WORD, Netlist
from dpdforge.hls.plan import StreamPlan
from dpdforge.hls.simd import WIDTH
from dpdforge.model.signals import Samples, Signal, joined, to_columns

Words = NDArray[np.int16]  # [sample, (I, Q)]
Tags = NDArray[np.bool_]  # [sample]
_SAMPLES_AT_A_TIME = 1 << 15  # For one thread.
_PIECE = 1 << 20


class Reloads(NamedTuple):
    """Two banks, and for each stream which of them is active at each sample."""

    banks: Banks
    tags: Sequence[Tags]


def to_words(signal: Signal, frac_bits: int) -> Words:
    """Round half up, then saturate."""
    scaled = to_columns(signal) * 2.0**frac_bits
    words: Words = np.floor(scaled + 0.5).clip(*WORD).astype(np.int16)
    return words


def to_signal(words: Words, frac_bits: int) -> Signal:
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


def _kept(run: Interpreter, blocks: NDArray[np.int16], block: int) -> Words:
    """Return the last `block` outputs of each window, as `[window, sample, (I, Q)]`."""
    output = np.empty((len(blocks), block, 2), np.int16)
    chunk = WIDTH * max(1, _SAMPLES_AT_A_TIME // block // WIDTH)

    def fill(first: int) -> None:
        output[first : first + chunk] = run(blocks[first : first + chunk])[:, -block:]

    with ThreadPoolExecutor(config.NUMBA_NUM_THREADS) as threads:
        [*threads.map(fill, range(0, len(blocks), chunk))]
    return output


def _one_stream(run: Interpreter, plan: StreamPlan, words: Words, tags: Tags | None) -> Words:
    if not len(words):
        return words
    channels = min(plan.channels, len(words))
    # With no blocks, an antenna's whole stream is one window, as long as the longest of them.
    block = plan.block or math.ceil(len(words) / channels)
    whole = plan if plan.block else replace(plan, block=block, warmup=0, history=0)
    each = [
        windows(whole, words[n::channels], None if tags is None else tags[n::channels])
        for n in range(channels)
    ]
    kept = _kept(run, np.concatenate(each) if channels > 1 else each[0], block)
    output, ends = np.empty_like(words), np.cumsum([*map(len, each)])
    for n, own in enumerate(np.split(kept, ends[:-1])):
        output[n::channels] = own.reshape(-1, 2)[: len(output[n::channels])]
    return output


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
    return _one_stream(Interpreter(netlist, netlist.output, banks), plan, words, tags)


def golden_streams(
    netlist: Netlist, plan: StreamPlan, streams: Sequence[Words], reloads: Reloads | None = None
) -> list[Words]:
    run = Interpreter(netlist, netlist.output, reloads.banks if reloads else None)
    return [
        _one_stream(run, plan, x, reloads.tags[n] if reloads else None)
        for n, x in enumerate(streams)
    ]


def golden_pieces(design: Design, signal: Samples, bank: Bank | None = None) -> Iterator[Signal]:
    """Yield one antenna's output a piece at a time, so that a long signal needs little memory."""
    netlist, plan, length = design.netlist, design.plan, len(signal)
    run = Interpreter(netlist, netlist.output, None if bank is None else (bank, bank))
    # A piece starts whole blocks early, and the blocks that lack their warm-up are dropped.
    block = plan.block or max(1, length)
    early, piece = block * math.ceil(plan.lead / block), block * math.ceil(_PIECE / block)
    for first in range(0, length, piece):
        start, stop = max(0, first - early), first + piece + plan.lookahead
        words = to_words(signal[start:stop], design.input_frac_bits)
        if stop >= length and plan.channels == 1:  # The port takes whole beats.
            words = np.pad(words, ((0, -length % plan.samples_per_beat), (0, 0)))
        output = _one_stream(run, replace(plan, channels=1), words, None)[: length - start]
        yield to_signal(output[first - start :][:piece], design.output_frac_bits)


def golden_signal(design: Design, signal: Signal, bank: Bank | None = None) -> Signal:
    return joined(golden_pieces(design, signal, bank))
