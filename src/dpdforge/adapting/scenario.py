"""What a closed-loop run plays, and how its amplifier drifts."""

import cmath
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from dpdforge.adapting.recapture import LEAST_SAMPLES
from dpdforge.hls.folder import DesignFolder
from dpdforge.hls.golden import Words, to_signal
from dpdforge.model.capture import Split
from dpdforge.model.model import Model, apply
from dpdforge.model.networks._drifted import Drifted
from dpdforge.model.setting import setting_of
from dpdforge.model.signals import Signal, from_columns

# A round's windows: one at rest, three of drift of which the last is captured, and two to reload.
_PROGRESS = (0, 1 / 3, 2 / 3, 1, 1, 1)
_CAPTURED = 3
_CLOCKS_PER_COEFFICIENT = 7  # To write it and read it back.
ROUNDS = "rounds.json"
MARGIN = 128  # The samples on each side of a window that the amplifier may remember or foresee.


@dataclass(frozen=True)
class Scenario:
    """Time passes in windows, within which the amplifier holds still. All fields are JSON."""

    path: str
    twin: str | None
    rounds: int
    drive_db: float  # In each round, as is the phase.
    phase_deg: float
    noise_db: float

    @cached_property
    def folder(self) -> DesignFolder:
        return DesignFolder(Path(self.path))

    @cached_property
    def amplifier(self) -> Model:
        twin = setting_of(self.folder.model, self.twin).twin
        assert twin
        return twin

    @cached_property
    def window(self) -> int:
        """Whole symbols: enough to adapt from, and to load an image in."""
        design, symbol = self.folder.design, self.folder.setting.spec.symbol_samples
        clocks = _CLOCKS_PER_COEFFICIENT * len(design.netlist.coefficients)
        least = max(LEAST_SAMPLES, clocks * design.sample_rate_hz / design.clock_hz)
        return symbol * math.ceil(least / symbol)

    @property
    def windows(self) -> range:
        return range(self.rounds * len(_PROGRESS))

    @property
    def captured(self) -> range:
        return self.windows[_CAPTURED :: len(_PROGRESS)]

    @cached_property
    def signal(self) -> Signal:
        """One window of the test signal over and over, so that only the amplifier changes."""
        window = np.resize(self.folder.setting.signal("test"), self.window)
        return np.resize(window, len(self.windows) * self.window + MARGIN)

    @cached_property
    def words(self) -> Words:
        """Every antenna gets the same signal."""
        return self.folder.words(np.repeat(self.signal, self.folder.design.plan.channels))

    def samples(self, window: int) -> slice:
        return slice(window * self.window, (window + 1) * self.window)

    def drift(self, window: int) -> tuple[float, float]:
        """Return the drive in dB and the phase in degrees."""
        done, within = divmod(window, len(_PROGRESS))
        rounds = done + _PROGRESS[within]
        return rounds * self.drive_db, rounds * self.phase_deg

    def amplified(self, words: Words, window: int) -> Split:
        """Return the first antenna's amplifier's input and output, given the design's output."""
        design, at = self.folder.design, self.samples(window)
        before = min(MARGIN, at.start)
        own = words[:: design.plan.channels][at.start - before : at.stop + MARGIN]
        drive_db, phase_deg = self.drift(window)
        turn = cmath.rect(1, math.radians(phase_deg))
        x = to_signal(np.ascontiguousarray(own), design.output_frac_bits)
        y = apply(Drifted(self.amplifier.module, 10 ** (drive_db / 20), turn), x)
        return Split(x, y)[before : before + self.window]

    def capture(self, words: Words, window: int) -> Split:
        """Return the same, as a noisy receiver records it."""
        clean = self.amplified(words, window)
        return Split(clean.input, with_noise(clean.output, self.noise_db, seed=window))


def with_noise(signal: Signal, noise_db: float, seed: int) -> Signal:
    """Add white noise whose power is `noise_db` from the signal's."""
    noise = from_columns(np.random.default_rng(seed).normal(size=(len(signal), 2)))
    noisy: Signal = signal + noise * np.std(signal) * 10 ** (noise_db / 20) / math.sqrt(2)
    return noisy
