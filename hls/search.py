"""Searches for the word lengths and the mapping that meet the budget in least of the part."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dpdforge.hls.budget import Judge
from dpdforge.hls.lowering import Precision
from dpdforge.hls.netlist import Netlist
from dpdforge.hls.parts import Resources
from dpdforge.hls.pipeline import Pipeline
from dpdforge.hls.statistics import Floats

log = logging.getLogger(__name__)

TARGET = 0.9  # Of the budget: other signals will not be quite like the calibration signal.
_CLOSE_ENOUGH = 0.85
_USUAL_TRIALS, _MOST_TRIALS = 7, 12
# Below these prices a DSP slice or a block RAM saves no more LUTs than its registers cost.
LEAST_DSP_PRICE, LEAST_BRAM18_PRICE = 6.0, 40.0


@dataclass(frozen=True)
class Trial:
    """A design, its estimated resources, and what it costs on the calibration signal."""

    precision: Precision
    netlist: Netlist
    pipeline: Pipeline  # With the channels interleaved.
    resources: Resources
    figures: dict[str, float]


class _Price:
    """The price of a resource in LUTs, raised until it is no scarcer than LUTs are."""

    def __init__(self, least: float, step: float) -> None:
        self.now, self._step, self._too_low, self._enough = least, step, 0.0, math.inf

    def update(self, scarce: bool) -> bool:
        """Move the price, and return whether there is still much to gain."""
        if scarce:
            self._too_low = self.now
            self._enough = self._enough if self._enough > self.now else math.inf
        elif self._too_low:
            self._enough = self.now
        else:
            return False
        if self._enough < 1.3 * self._too_low:
            self.now = self._enough
            return scarce
        self.now = min(self._step * self.now, math.sqrt(self._too_low * self._enough))
        return True


def search(
    attempt: Callable[[Precision], Trial],
    start: Precision,
    judge: Judge,
    floor: Floats,
    available: Resources,
    caps: Resources,
) -> Trial:
    """Return the smallest trial within the budget or, if there is none, the most accurate.

    `floor` is the share of the budget that is gone before any word is shortened.
    """
    target = np.maximum(TARGET, np.where(floor < 1, (1 + floor) / 2, floor + 1 - TARGET))
    dsp, bram = _Price(LEAST_DSP_PRICE, 4), _Price(LEAST_BRAM18_PRICE, 3)

    def excess(trial: Trial) -> float:
        """Return the error that word lengths add, as a multiple of what they may add."""
        return float(((judge.used(trial.figures) - floor) / (target - floor)).max())

    def rank(trial: Trial) -> tuple[float, ...]:
        over_cap = max(1, *trial.resources.shares(caps))
        return max(1, excess(trial)), over_cap, max(trial.resources.shares(available))

    trials: list[Trial] = []
    noise = start.noise
    while len(trials) < _MOST_TRIALS:
        trials.append(
            trial := attempt(replace(start, noise=noise, dsp_price=dsp.now, bram18_price=bram.now))
        )
        used, shares = trial.resources, trial.resources.shares(available)
        log.info(
            "  %3.0f%% of the error budget with %.0f LUT, %.0f DSP, %g BRAM36",
            100 * judge.used(trial.figures).max(),
            used.lut,
            used.dsp,
            used.bram36,
        )
        fabric = max(shares.lut, shares.ff) if used.lut <= caps.lut else 1
        moving = [
            dsp.update(used.dsp > caps.dsp or shares.dsp > fabric),
            bram.update(used.bram36 > caps.bram36 or shares.bram36 > fabric),
        ]
        best = min(trials, key=rank)
        settled = not any(moving) and _CLOSE_ENOUGH <= excess(trial) <= 1
        if settled or (len(trials) >= _USUAL_TRIALS and rank(best)[:2] == (1, 1)):
            break
        aim = (1 + _CLOSE_ENOUGH) / 2 if len(trials) < _USUAL_TRIALS - 1 else 0.8
        noise *= min(max(aim / max(excess(trial), 1e-3), 1 / 32), 8)
    return best
