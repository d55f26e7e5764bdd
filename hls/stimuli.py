"""The signals on which a model is studied."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from dpdforge.hls.netlist import WORD
from dpdforge.model.signals import from_columns
from dpdforge.model.training.frames import to_frames

Frames = NDArray[np.complex128]  # [frame, time]
_OVERDRIVE = 10 ** (2 / 20)


class Stimuli:
    """Batches of `[frame, time, 2]` from one calibration signal, on the input words' grid."""

    def __init__(self, signal: NDArray[np.complex128], frac_bits: int) -> None:
        self.signal, self.peak = signal, float(abs(signal).max())
        self._step = 2.0**-frac_bits

    def _tensor(self, *batches: Frames) -> Tensor:
        words = (to_frames(np.concatenate(batches)) / self._step).round().clamp(*WORD)
        return words * self._step

    def _cuts(self, starts: NDArray[np.intp], length: int) -> Frames:
        frames: Frames = self.signal.take(starts[:, None] + np.arange(length), mode="wrap")
        return frames

    def _frames(self, count: int, length: int) -> Frames:
        return self._cuts(np.linspace(0, len(self.signal), count, False, dtype=np.intp), length)

    def _constants(self, count: int, length: int) -> Frames:
        """Levels from silence to the peak, at phases a golden angle apart."""
        levels = np.linspace(0, self.peak, count) * np.exp(2.4j * np.arange(count))
        return np.repeat(levels[:, None], length, 1)

    def _bursts(self, count: int, length: int) -> Frames:
        period = np.linspace(8, 200, count)[:, None]
        frames: Frames = self._frames(count, length) * (np.arange(length) // period % 2)
        return frames

    @cached_property
    def typical(self) -> Tensor:
        """What the design should be most accurate on: the signal, and a little of it backed off."""
        return self._tensor(self._frames(160, 80), self._frames(31, 80) / 4)

    @cached_property
    def driven(self) -> Tensor:
        """What no value may saturate on: the signal's peaks 2 dB too high, bursts and constants."""
        length = 256
        peaks = self._cuts(np.argsort(-abs(self.signal))[:64] - length // 2, length)
        peaks = peaks * np.exp(2.4j * np.arange(len(peaks)))[:, None]
        others = self._frames(16, length) / 100, self._bursts(16, length)
        return self._tensor(_OVERDRIVE * peaks, self._constants(32, length), *others)

    @cached_property
    def sustained(self) -> Tensor:
        """Long stretches, on which a state that is slow to settle can show how far it goes."""
        return self._tensor(self._constants(6, 4096), self._frames(2, 4096))

    @cached_property
    def extreme(self) -> Tensor:
        """Full-scale noise, fast and slow, which shows the values that are bounded by nature."""
        noise = from_columns(np.random.default_rng(0).uniform(*WORD, (64, 128, 2)) * self._step)
        return self._tensor(noise, np.repeat(noise[:, ::32], 32, 1))

    def conditions(self, length: int) -> dict[str, Tensor]:
        """What a model has to forget its state on, before it can be run in blocks."""
        return {
            "the signal": self._tensor(self._frames(192, length)),
            "the signal at -20 dB": self._tensor(self._frames(32, length) / 10),
            "bursts with silent gaps": self._tensor(self._bursts(48, length)),
            "silence": self._tensor(self._constants(1, length)),
            "constant input": self._tensor(self._constants(24, length)),
        }
