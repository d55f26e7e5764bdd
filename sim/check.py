"""Checks a design's C++ and RTL against its golden model, and measures the RTL."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dpdforge.hls.corners import corner_streams, on_antennas, swapping
from dpdforge.hls.design import Design
from dpdforge.hls.folder import DesignFolder
from dpdforge.hls.golden import Words, golden_streams, to_signal
from dpdforge.model.errors import InputError, TargetError
from dpdforge.model.metrics import nmse_db
from dpdforge.model.model import apply
from dpdforge.model.signals import Signal
from dpdforge.sim.commits import LiveCommits
from dpdforge.sim.comparison import fault_in, first_mismatch
from dpdforge.sim.csim import run_cpp
from dpdforge.sim.layer_errors import layer_errors_db
from dpdforge.sim.rtl import Played, Rtl, Run, play

log = logging.getLogger(__name__)

_MOST_PACED_CYCLES = 200_000
_MOST_SAMPLES = 1 << 18
_WAVE_SAMPLES = 4096


def _round_beats(design: Design, loop_depth: int) -> int:
    """Return the beats after which every slot of every lane has had a block."""
    plan = design.interleaved.plan
    if plan.block is None:
        return 16 * design.interleaved.netlist.streams
    return plan.lanes * loop_depth * plan.block // plan.samples_per_beat


def standard_runs(design: Design, loop_depth: int, words: Words) -> list[Run]:
    """Return the runs of a full check. One of the first two is all of `words`."""
    beat, corners = design.plan.samples_per_beat, corner_streams(design.plan)
    pace = beat * design.clock_hz / design.interleaved.sample_rate_hz
    paced = words[
        : beat * max(design.interleaved.plan.lookahead + 2, int(_MOST_PACED_CYCLES / pace))
    ]
    rounds = np.resize(words, (5 * beat * _round_beats(design, loop_depth), 2))
    whole = len(paced) == len(words) or len(words) < len(rounds)
    cut = rounds[: len(rounds) // 5 * 2]
    return [
        Run("at the sample rate", [words if whole else paced], pace),
        Run("flat out", [rounds if whole else words]),
        Run("up to a reset in mid-stream", [cut], stall=0.2, reset_after=len(cut) // beat // 4),
        Run("corner cases back to back", corners),
        Run("with gaps and stalls", [*corners[::-1], cut], stall=0.3),
    ]


def measure_stream(
    design: Design, loop_depth: int, runs: Sequence[Run], played: Sequence[Played]
) -> dict[str, float]:
    """Count the rate of a channel, and the latency, in the first two of the standard runs."""
    paced, beats = played[0], _round_beats(design, loop_depth)
    due = paced.arrivals[0] + np.arange(len(paced.arrivals)) * runs[0].cycles_per_beat
    latency_cycles = float((paced.departures - due).max())
    # Output comes in bursts, so the rate is counted over whole rounds, after the first.
    ends = played[1].departures[beats::beats]
    samples_per_clock = design.plan.samples_per_beat * beats / np.diff(ends).mean()
    return {
        "sustained_rate_hz": float(samples_per_clock * design.clock_hz / design.plan.channels),
        "latency_cycles": math.ceil(latency_cycles),
        "latency_us": latency_cycles / design.clock_hz * 1e6,
        "input_backlog_cycles": int((paced.arrivals - due).max()),
    }


def _check_cpp(folder: DesignFolder, words: Words) -> dict[str, Any]:
    design, streams = folder.design, [words, *corner_streams(folder.design.plan)]
    reloads = swapping(design, streams)
    wanted = golden_streams(design.netlist, design.plan, streams, reloads)
    try:
        run = run_cpp(folder.path, streams, reloads)
    except TargetError as error:
        return {"fault": str(error)}
    return {
        "fault": first_mismatch(wanted, [*run.streams, words[:0]]),
        "samples_per_iteration": run.samples_per_clock,
        "latency_iterations": run.latency_cycles,
    }


def _quality(folder: DesignFolder, signal: Signal, output: Signal) -> dict[str, Any]:
    setting, floats = folder.setting, apply(folder.model.module, signal)
    return {
        "error_db": nmse_db(output, floats),
        "layer_error_db": layer_errors_db(folder.design, folder.graph, folder.words(signal)),
        "scores": setting.scores_by_twin(signal, rtl=output, float=floats),
    }


def check(
    folder: DesignFolder,
    samples: int | None = None,
    rtl: Rtl | None = None,
    simulator: str = "verilator",
    waves: Path | None = None,
) -> dict[str, Any]:
    """Run the test signal and the corner cases through the C++, and `rtl` or the design's own.

    `faults` lists what went wrong. The RTL's figures are there only if it was bit-exact.
    """
    design, said, setting = folder.design, folder.description, folder.setting
    channels, symbol = design.plan.channels, setting.spec.symbol_samples
    if samples is None:
        samples = min(_MOST_SAMPLES // channels, _MOST_SAMPLES if design.plan.block else symbol)
        samples = _WAVE_SAMPLES if waves else samples
    if samples < 1:
        raise InputError(f"--samples is {samples}: give 1 or more")
    signal = setting.signal("test")[:samples]
    words = folder.words(on_antennas(signal, channels))
    cpp = _check_cpp(folder, words)
    rtl = rtl or Rtl([folder.path / name for name in said["rtl"]], design.top)
    runs = standard_runs(design, said["loop_depth"], words)
    latency_cycles = round(said["estimate"]["latency_us"] * design.clock_hz / 1e6)
    commits = [LiveCommits(design, words, latency_cycles)] if design.control else []
    played = play(rtl, design, runs + [each.run for each in commits], simulator, waves)
    found = [fault_in(design, *pair) for pair in zip(runs, played, strict=False)]
    found += [each.fault(played[-1]) for each in commits]
    faults = [f"RTL, {fault}" for fault in found if fault]
    figures: dict[str, Any] = {
        "signal": setting.signal_name("test"),
        "samples": len(signal),
        "simulator": simulator,
        "bit_exact": not faults and not cpp["fault"],
        "rtl_bit_exact": not faults,
        "cpp": cpp,
    }
    if not faults:
        figures |= measure_stream(design, said["loop_depth"], runs, played)
        output = next(p.streams[0] for p in played if len(p.streams[0]) == len(words))
        first_antenna = output[::channels][: len(signal)]
        figures |= _quality(folder, signal, to_signal(first_antenna, design.output_frac_bits))
        if figures["sustained_rate_hz"] < design.sample_rate_hz * (1 - 1e-9):
            faults.append(f"RTL sustains only {figures['sustained_rate_hz'] / 1e6:.1f} MS/s")
        elif figures["input_backlog_cycles"] > 0:
            faults.append(f"RTL held its input back by {figures['input_backlog_cycles']} clocks")
    return figures | {"faults": faults + [f"C++: {cpp['fault']}"] * bool(cpp["fault"])}
