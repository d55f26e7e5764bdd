"""Checks a design's converter wrapper: one long stream, then every kind of reset in mid-stream."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dpdforge.hls.folder import DesignFolder
from dpdforge.hls.golden import Words, to_signal
from dpdforge.hls.radio.sizing import Radio
from dpdforge.model.errors import InputError
from dpdforge.model.signals import Signal
from dpdforge.sim.radio_player import Record, Script, Upset, Wrapper, streams

_SAMPLES = 1 << 20
_USUAL_CORE_CYCLES, _MOST_CORE_CYCLES = 2_000_000, 200_000_000
_MOST_SAMPLES = 1 << 24  # Of all antennas together. Each takes about a hundred bytes.
_RESTART_CYCLES = 64  # Of the slower clock: longer than the handshake.
_REPLAYED_BEATS = 96
# Clocks of reset on the converter's side and on the core's, each in its own clock.
_RESETS = ((1, 0), (0, 1), (40, 0), (0, 40), (16, 16))


@dataclass(frozen=True)
class Trial:
    """A script, the clock at which its long stream starts, and that of each reset after it."""

    script: Script
    start: int
    resets: list[int]
    restart_cycles: int


def standard_trial(wrapper: Wrapper, words: Words, gain: int, seed: int = 0) -> Trial:
    """Play all of `words` untouched, and the streams after each reset with mutes and gains."""
    radio, dice = wrapper.radio, np.random.default_rng(seed)
    antennas, slower = len(radio.antennas), max(1, radio.clock_hz / radio.design.clock_hz)
    restart = math.ceil((_RESTART_CYCLES + np.max(_RESETS)) * slower)
    first = restart + math.ceil(len(words) / radio.beat) + wrapper.latency_cycles
    each = restart + wrapper.latency_cycles + _REPLAYED_BEATS
    cycles = first + each * len(_RESETS)
    # Each antenna starts at a place of its own, so that a swap would show.
    places = np.arange(cycles * radio.beat).reshape(-1, 1, radio.beat) - restart * radio.beat
    beats = words.take(places + 1009 * np.arange(antennas)[:, None], 0, mode="wrap")
    script = Script.steady(beats, gain)
    script.offered[:restart], script.reset[:16] = False, True
    script.upsets.append(Upset(0, reset_cycles=16))

    resets = list(range(first, cycles, each))
    for cycle, (dac_cycles, core_cycles) in zip(resets, _RESETS, strict=True):
        script.reset[cycle : cycle + dac_cycles] = True
        if core_cycles:
            core_cycles = max(core_cycles, 16 * radio.design.control)  # What the registers need.
            script.upsets.append(Upset(cycle, core_cycles, pause_cycles=dice.random()))
    later = (cycles - first, antennas)
    script.mute[first:] = np.cumsum(dice.random(later) < 0.05, 0) % 3 == 2
    script.gain[first:] = np.where(dice.random(later) < 0.2, dice.integers(2**16, size=later), gain)
    return Trial(script, restart, resets, restart)


def faults_in(wrapper: Wrapper, trial: Trial, record: Record) -> list[str]:
    """Return what is wrong with a standard trial: each reset, and nothing else, ends a stream."""
    faults = [
        f"{name} was raised on converter clock {np.flatnonzero(flag.any(1))[0]}"
        for name, flag in (("underflow", record.underflow), ("overflow", record.overflow))
        if flag.any()
    ]
    found = [(each.start, each.stop) for each in streams(trial.script, record)]
    due = zip([0, *trial.resets], [*trial.resets, len(record.beats)], strict=True)
    if len(found) != 1 + len(trial.resets) or not all(
        0 <= happened - cause <= trial.restart_cycles
        for stream, causes in zip(found, due, strict=True)
        for happened, cause in zip(stream, causes, strict=True)
    ):
        faults.append(f"resets came on clocks {trial.resets}, and streams ran over {found[:9]}")
    mismatch = wrapper.first_mismatch(trial.script, record)
    return [*faults, mismatch] if mismatch else faults


def _samples(radio: Radio, latency_cycles: int, asked: int | None) -> int:
    """Return the length of the long stream, which by default is shorter at a slow rate."""
    per_sample = radio.design.clock_hz / radio.design.sample_rate_hz
    around = (1 + len(_RESETS)) * (latency_cycles + 2 * _REPLAYED_BEATS) * radio.beat
    most = min(int(_MOST_CORE_CYCLES / per_sample) - around, _MOST_SAMPLES // len(radio.antennas))
    if most < 1:
        raise InputError(
            f"a sample lasts {per_sample:g} core clocks, which is too slow to simulate with "
            "--radio: compile with a lower --clock"
        )
    samples = min(_SAMPLES, most, math.ceil(_USUAL_CORE_CYCLES / per_sample))
    if asked is not None and not 1 <= asked <= most:
        raise InputError(f"--samples is {asked}: give 1 to {most}")
    return asked or samples


def _scores(folder: DesignFolder, signal: Signal, at_dac: Signal) -> dict[str, Any]:
    return folder.setting.scores_by_twin(signal, dac=at_dac, core=folder.run(signal))


def check_radio(
    folder: DesignFolder, samples: int | None = None, simulator: str = "verilator", seed: int = 0
) -> dict[str, Any]:
    """Play the test signal over and over, for `samples` on each antenna, and then the resets.

    `faults` lists what went wrong. The measured figures are there only if nothing did.
    """
    if not (said := folder.description.get("radio")):
        raise InputError(f"{folder.path} has no converter wrapper: compile the design again")
    radio = Radio(folder.design, said["samples_per_beat"])
    files = [folder.path / name for name in (*folder.description["rtl"], *said["rtl"])]
    wrapper = Wrapper(radio, files, said["latency_cycles"])
    samples = _samples(radio, wrapper.latency_cycles, samples)
    signal = folder.setting.signal("test")[:samples]
    words = np.resize(folder.words(signal)[: len(signal)], (samples, 2))
    trial = standard_trial(wrapper, words, said["gain"], seed)
    record = wrapper.play(trial.script, simulator, seed)
    faults = faults_in(wrapper, trial, record)
    dac_ps, core_ps = wrapper.periods_ps()
    figures = {
        "signal": folder.setting.signal_name("test"),
        "samples": samples,
        "simulator": simulator,
        "dac_clock_hz": 1e12 / dac_ps,
        "core_clock_hz": 1e12 / core_ps,
        "resets": len(trial.resets),
        "bit_exact": not faults,
        "faults": [f"Wrapper: {fault}" for fault in faults],
    }
    if faults:
        return figures
    latency = int(record.valid[:, 0].argmax()) - trial.start
    played = record.beats[trial.start + latency :, 0].reshape(-1, 2)[: len(signal)]
    at_dac = to_signal(played, 15)
    return figures | {
        "latency_cycles": latency,
        "latency_us": latency / radio.clock_hz * 1e6,
        "spare_cycles": record.spare_cycles,
        "peak_dbfs": 20 * math.log10(max(abs(at_dac).max(), 2.0**-15)),
        "clipped": bool(record.clipped[: trial.resets[0]].any()),
        "scores": _scores(folder, signal, at_dac * said["full_scale"]),
    }
