"""An amplifier's input and output, aligned and split for training."""

from dataclasses import dataclass, field

import numpy as np

from dpdforge.model.signals import Signal, SignalSpec


@dataclass(frozen=True, eq=False)
class Split:
    """One stretch of a capture. Output sample n answers input sample n."""

    input: Signal
    output: Signal

    def __len__(self) -> int:
        return len(self.input)

    def __getitem__(self, samples: slice) -> "Split":
        return Split(self.input[samples], self.output[samples])

    @property
    def peak_gain(self) -> float:
        """The highest linear gain at which the amplifier can still deliver the input's peak."""
        return float(abs(self.output).max() / abs(self.input).max())

    @property
    def linear_gain(self) -> complex:
        """The gain and phase that fit the output best, by least squares."""
        return complex(np.vdot(self.input, self.output) / np.vdot(self.input, self.input))

    def strongest(self, samples: int) -> tuple[int, "Split"]:
        """The start and the samples of the stretch with most input: a probe that is not silent."""
        starts = [*range(0, len(self) - samples, samples), max(0, len(self) - samples)]
        start = max(starts, key=lambda n: float(np.linalg.norm(self.input[n : n + samples])))
        return start, self[start : start + samples]


@dataclass(frozen=True)
class Units:
    """What stands for 1.0 in a capture's files. The output's unit has a phase too."""

    input: float = 1.0
    output: complex = 1.0

    def to_json(self) -> list[float]:
        return [self.input, self.output.real, self.output.imag]

    @classmethod
    def from_json(cls, numbers: list[float]) -> "Units":
        return cls(numbers[0], complex(*numbers[1:]))


@dataclass(frozen=True, eq=False)
class Capture:
    """The input peaks at one, and a predistorter aims for an output of `gain * input`."""

    name: str
    spec: SignalSpec
    gain: float
    train: Split
    validation: Split
    test: Split
    units: Units = field(default=Units(), kw_only=True)
