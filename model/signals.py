"""Complex baseband signals: what is known about one, and a generator of test signals."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from dpdforge.model.errors import InputError

Signal = NDArray[np.complex128]

_QAM_LEVELS = np.arange(-31, 32, 2)
_OCCUPIED_SHARE = 0.96  # Of each carrier's channel; the rest is its guard band.


@dataclass(frozen=True)
class SignalSpec:
    """A signal of `carriers` equal channels that together span `bandwidth_hz`, centred on zero.

    Spectra are taken over back-to-back windows of `symbol_samples`. Where the signal jumps from
    one symbol to the next, that has to be the symbol's length, or the jumps count as leakage.
    """

    sample_rate_hz: float
    bandwidth_hz: float
    carriers: int = 1
    symbol_samples: int = 16384

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < math.inf:
                raise InputError(f"{name} is {value}: give a number above zero")
        if self.bandwidth_hz >= self.sample_rate_hz:
            raise InputError(
                f"a bandwidth of {self.bandwidth_hz:g} Hz leaves no adjacent channel at "
                f"{self.sample_rate_hz:g} samples a second: check both, which are in Hz"
            )
        if self.channel_bins < 1:
            raise InputError(
                f"a channel of {self.bandwidth_hz / self.carriers:g} Hz is too narrow to resolve "
                f"in {self.symbol_samples} samples at {self.sample_rate_hz:g} a second: check the "
                "rate and the bandwidth, which are in Hz, or use a longer signal"
            )

    @property
    def edge_bin(self) -> int:
        """How many bins of one symbol's spectrum lie between zero and the edge of the band."""
        return int(self.symbol_samples * self.bandwidth_hz / (2 * self.sample_rate_hz) + 1e-9)

    @property
    def channel_bins(self) -> int:
        """How many bins one carrier's channel spans."""
        return 2 * self.edge_bin // self.carriers


DEFAULT_SPEC = SignalSpec(640e6, 160e6, carriers=4, symbol_samples=16384)


def ofdm(spec: SignalSpec = DEFAULT_SPEC, symbols: int = 6, seed: int = 0) -> Signal:
    """Generate 1024-QAM OFDM symbols with no cyclic prefix, each scaled to a peak of one.

    Nothing is clipped or filtered, so no symbol has any power outside its carriers.
    """
    occupied = math.ceil(_OCCUPIED_SHARE * spec.channel_bins)
    pitch = 2 * spec.edge_bin / spec.carriers
    centres = (np.arange(spec.carriers) + 0.5) * pitch - spec.edge_bin
    bins = np.add.outer(centres.round().astype(int), np.arange(occupied) - occupied // 2).ravel()

    levels = np.random.default_rng(seed).choice(_QAM_LEVELS, (symbols, len(bins), 2))
    grid = np.zeros((symbols, spec.symbol_samples), np.complex128)
    grid[:, bins] = from_columns(levels)
    waves = np.fft.ifft(grid)
    waves /= abs(waves).max(axis=1, keepdims=True)
    return waves.ravel()


class Samples(Protocol):
    """A signal, or a file that gives any stretch of one."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> Signal: ...


def joined(pieces: Iterable[Signal]) -> Signal:
    return np.concatenate([np.zeros(0, np.complex128), *pieces])


def to_columns(signal: Signal) -> NDArray[np.float64]:
    """Give I and Q a last axis of their own, as networks and files have them."""
    return np.stack([signal.real, signal.imag], axis=-1)


def from_columns(columns: NDArray[np.number]) -> Signal:
    """Join a last axis of I and Q into complex samples."""
    return np.array(columns, np.float64, order="C").view(np.complex128)[..., 0]
