"""Brings an amplifier's twin up to date with a new capture."""

import cmath
import math
from dataclasses import replace
from typing import NamedTuple

from scipy.optimize import minimize_scalar
from torch import nn

from dpdforge.adapting.recapture import MOST_DRIFT_DB
from dpdforge.model.capture import Capture, Split
from dpdforge.model.metrics import nmse_db
from dpdforge.model.model import Model, apply
from dpdforge.model.networks import Architecture
from dpdforge.model.networks._drifted import Drifted, without_drift
from dpdforge.model.training.recipe import Budget
from dpdforge.model.training.trainer import Trainer

_SETTLING_SAMPLES = 128  # A twin starts from a zero state, and the amplifier did not.
_LEVEL_SAMPLES = 1 << 16
_WORTH_DB = 0.1


class Drift(NamedTuple):
    """The change in an amplifier, as far as its drive level, its gain and its phase explain it."""

    drive: float
    gain: complex

    @property
    def figures(self) -> dict[str, float]:
        return {
            "drive_db": 20 * math.log10(self.drive),
            "gain_db": 20 * math.log10(abs(self.gain)),
            "phase_deg": math.degrees(cmath.phase(self.gain)),
        }

    def undone(self, split: Split) -> Split:
        return Split(split.input * self.drive, split.output / self.gain)


def _compared(module: nn.Module, split: Split) -> Split:
    return Split(apply(module, split.input), split.output)[_SETTLING_SAMPLES:]


def misfit_db(twin: Model, split: Split) -> float:
    pair = _compared(twin.module, split)
    return nmse_db(pair.input, pair.output)


def drift_from(module: nn.Module, split: Split) -> Drift:
    """Return the drift that brings `module` closest to `split`."""
    probe = split.strongest(_LEVEL_SAMPLES)[1]

    def driven(drive: float) -> Split:
        return _compared(module, Drift(drive, 1).undone(probe))

    def error(drive: float) -> float:
        pair = driven(drive)
        return 10 ** (nmse_db(pair.linear_gain * pair.input, pair.output) / 10)

    most = 10 ** (MOST_DRIFT_DB / 20)
    drive = float(minimize_scalar(error, bounds=(1 / most, most), options={"xatol": 1e-5}).x)
    return Drift(drive, driven(drive).linear_gain)


def updated(twin: Model, name: str, capture: Capture, steps: int, seed: int) -> Model:
    """Fit the drift, and then the twin's own weights if they follow the capture any better.

    Three numbers leave alone what the twin knows outside the band, where a capture says little.
    """
    network = without_drift(twin.module)
    drift = drift_from(network, capture.train)
    train, validation = drift.undone(capture.train), drift.undone(capture.validation)
    trainer = Trainer(replace(capture, train=train, validation=validation), seed=seed)
    if twin.architecture is None:  # No checkpoint could hold a user's own module.
        best = trainer.fit(name, Architecture("gru"), Budget(steps=3 * steps))
    else:
        architecture = replace(twin.architecture, drifted=False)
        kept = Model(network, name, architecture)
        tuned = trainer.fit(name, architecture, Budget(steps=steps), start=kept)
        better = misfit_db(tuned, validation) < misfit_db(kept, validation) - _WORTH_DB
        best = tuned if better else replace(tuned, module=network)
    assert best.architecture
    return replace(
        best,
        module=Drifted(best.module, *drift),
        architecture=replace(best.architecture, drifted=True),
    )
