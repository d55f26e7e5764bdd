"""How to train, and for how long."""

from dataclasses import dataclass

import torch

_RAMP_STEPS = 100
_PAPER_EPOCHS = 150
_PAPER_HALVINGS = 5


@dataclass(frozen=True)
class Budget:
    """Training stops at whichever limit it reaches first. Steps alone make a run repeatable."""

    seconds: float | None = None
    steps: int | None = None

    def used(self, seconds: float, steps: int) -> float:
        shares = seconds / (self.seconds or float("inf")), steps / (self.steps or float("inf"))
        return min(max(shares), 1.0)

    def part(self, share: float) -> "Budget":
        return Budget(
            self.seconds and self.seconds * share, self.steps and max(1, round(self.steps * share))
        )

    def less(self, seconds: float) -> "Budget":
        """Allow for time that goes on something else, but keep half at least."""
        return Budget(self.seconds and max(self.seconds - seconds, self.seconds / 2), self.steps)


@dataclass(frozen=True)
class Recipe:
    """The defaults are dpdforge's own. `paper` turns off all that the paper does not do."""

    learning_rate: float = 0.06
    frames: int = 32
    frame_samples: int = 72  # that are scored
    warmup: int = 16  # samples that a network with feedback is given to leave its zero state
    paper: bool = False
    steady: bool = False  # The rate neither ramps up nor decays.

    def rate_at(self, step: int, progress: float) -> float:
        if self.steady:
            return self.learning_rate
        if self.paper:
            return self.learning_rate * 0.5 ** int(_PAPER_HALVINGS * progress)
        return self.learning_rate * min(1, (step + 1) / _RAMP_STEPS) * (1 - progress)

    @classmethod
    def suited_to(cls, device: torch.device) -> "Recipe":
        """A GPU's step takes as long for a few frames as for hundreds."""
        return cls() if device.type == "cpu" else cls(frames=256)


# That of the EA-CCF-AttGRU paper: AdamW on the mean squared error, with a step decay.
PAPER = Recipe(learning_rate=5e-4, frames=256, frame_samples=200, warmup=0, paper=True)


def paper_steps(samples: int) -> int:
    """In one of the paper's epochs, a frame starts at every sample."""
    return _PAPER_EPOCHS * max(1, samples // PAPER.frames)
