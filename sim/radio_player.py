"""Plays a script through the converter wrapper, and says what it should have given."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dpdforge.hls.golden import golden
from dpdforge.hls.radio.gain import to_dac
from dpdforge.hls.radio.sizing import Radio
from dpdforge.hls.render import render
from dpdforge.model.errors import TargetError
from dpdforge.sim.bus import Access, Answer
from dpdforge.sim.rtl import Rtl, run_bench

Beats = NDArray[np.int16]  # [clock, antenna, sample, (I, Q)]
Bits = NDArray[np.bool_]  # [clock, antenna]
_GAIN_CYCLES = 4  # From the gain port to the DAC.
_STOPPING_CYCLES = 2  # Beats that still play after TREADY has fallen.


class Upset(NamedTuple):
    """At a converter clock, a reset of the core's side and then a pause of its clock."""

    cycle: int
    reset_cycles: int = 0
    pause_cycles: float = 0


@dataclass
class Script:
    """The inputs on each converter clock. The source runs free, whatever TREADY says."""

    beats: Beats
    gain: NDArray[np.uint16]
    offered: Bits
    mute: Bits
    reset: Bits
    clear_flags: Bits
    upsets: list[Upset] = field(default_factory=list)
    accesses: list[tuple[int, Access]] = field(default_factory=list)  # None before its clock.

    @classmethod
    def steady(cls, beats: Beats, gain: int) -> "Script":
        low = np.zeros(beats.shape[:2], np.bool_)
        return cls(beats, np.full(low.shape, gain, np.uint16), ~low, low, low.copy(), low.copy())


@dataclass(frozen=True)
class Record:
    """The outputs on each converter clock."""

    spare_cycles: int  # How much shorter the latency could have been.
    answers: list[Answer]  # To the accesses that ended.
    beats: Beats
    ready: Bits
    valid: Bits
    underflow: Bits
    overflow: Bits
    clipped: Bits


@dataclass(frozen=True)
class Wrapper:
    """A wrapper's sources with its core's, and the latency to build it with."""

    radio: Radio
    files: Sequence[Path]
    latency_cycles: int

    def periods_ps(self, core_hz: float | None = None) -> tuple[int, int]:
        """Return periods with no common factor, so that each phase comes up in turn.

        Unless `core_hz` is given, the core's clock is the slowest that the wrapper allows.
        """
        dac_ps = math.ceil(1e12 / self.radio.clock_hz)
        longest = int(dac_ps * self.radio.clock_hz / (core_hz or self.radio.least_core_clock_hz))
        return dac_ps, next(ps for ps in range(longest, 0, -1) if math.gcd(ps, dac_ps) == 1)

    def play(
        self, script: Script, simulator: str, seed: int = 0, core_hz: float | None = None
    ) -> Record:
        """`seed` chooses the phase at which the clocks start."""
        radio, (dac_ps, core_ps) = self.radio, self.periods_ps(core_hz)
        job = {
            "dac_ps": dac_ps,
            "core_ps": core_ps,
            "phase_ps": random.Random(seed).randrange(core_ps),
            "cycles": len(script.beats),
            "upsets": [upset._asdict() for upset in script.upsets],
            "control": radio.design.control,
            "accesses": script.accesses,
        }
        fields = {"radio": radio, "design": radio.design, "latency_cycles": self.latency_cycles}
        with TemporaryDirectory() as name:
            scratch = Path(name)
            bench = scratch / "radio_bench.v"
            bench.write_text(render("radio/bench.v", top=radio.top, **fields))
            (scratch / "script.hex").write_text(_to_lines(script))
            rtl = Rtl([*self.files, bench], "radio_bench", scratch)
            results = run_bench(rtl, "dpdforge.sim.radio_bench", job, simulator)
            beats, levels = _from_lines((scratch / "record.hex").read_text(), script.beats.shape)
        answers = [Answer(*answer) for answer in results["answers"]]
        return Record(results["spare_words"] * radio.dac_beats, answers, beats, *levels)

    def expected(self, script: Script, record: Record) -> tuple[Beats, Bits, Bits]:
        """Return the beats, TVALID and where the gain saturates, given when TREADY was high."""
        design, silent = self.radio.design, script.mute | ~script.offered
        heard = np.where(silent[..., None, None], np.int16(0), script.beats)
        beats = np.zeros_like(heard)
        valid, clipped = np.zeros_like(silent), np.zeros_like(silent)
        for taken in streams(script, record):
            end = min(taken.stop + _STOPPING_CYCLES, len(beats))
            played = np.arange(taken.start + self.latency_cycles, end)
            interleaved = heard[taken].swapaxes(1, 2)
            words = golden(design.netlist, design.plan, interleaved.reshape(-1, 2))
            results = words.reshape(interleaved.shape).swapaxes(1, 2)[: len(played)]
            results = results * ~silent[played - self.latency_cycles, :, None, None]
            beats[played], over = to_dac(results, script.gain[played - _GAIN_CYCLES, :, None, None])
            valid[played], clipped[played] = True, over.any((2, 3))
        return beats, valid, clipped

    def first_mismatch(self, script: Script, record: Record) -> str | None:
        """Check every bit of the output on every clock, so its latency and its zeros too."""
        beats, valid, _ = self.expected(script, record)
        wrong = np.argwhere((beats != record.beats).any((2, 3)) | (valid != record.valid))
        if not len(wrong):
            return None
        at = tuple(wrong[0])
        return (
            f"on converter clock {at[0]}, antenna {at[1]} should have TVALID {valid[at]:d} and "
            f"{beats[at].tolist()}, and has {record.valid[at]:d} and {record.beats[at].tolist()}; "
            f"{len(wrong)} beats differ"
        )


def streams(script: Script, record: Record) -> list[slice]:
    """Return the clocks on which each stream's beats were taken."""
    edges = np.flatnonzero(np.diff(record.ready[:, 0], prepend=False, append=False))
    return [
        slice(int(start + offered[0]), int(stop))
        for start, stop in edges.reshape(-1, 2)
        if len(offered := np.flatnonzero(script.offered[start:stop].any(1)))
    ]


def _to_lines(script: Script) -> str:
    """Lay out each line as bench.v.j2 reads it, lowest word first and then turned round."""
    levels = np.stack([script.offered, script.mute, ~script.reset, script.clear_flags], -1)
    words = script.beats.reshape(*script.gain.shape, -1).view(np.uint16)
    rows = np.dstack([np.packbits(levels, -1, bitorder="little"), script.gain, words])
    return rows[..., ::-1].astype(">u2").tobytes().hex("\n", 2 * rows.shape[-1]) + "\n"


def _from_lines(text: str, shape: tuple[int, ...]) -> tuple[Beats, list[Bits]]:
    """Read what bench.v.j2 wrote, but for the first clock, which came before the script did."""
    clocks, antennas, samples, _ = shape
    try:
        words = np.frombuffer(bytes.fromhex(text), ">i2").astype(np.int16)
    except ValueError:
        raise TargetError("a port of the converter wrapper carries an unknown (X) value") from None
    rows = words.reshape(-1, antennas, 1 + 2 * samples)[1 : 1 + clocks, :, ::-1]
    return rows[..., 1:].reshape(shape), [rows[..., 0] >> bit & 1 == 1 for bit in range(5)]
