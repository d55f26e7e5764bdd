"""The amplifier and the signal that a model is judged with."""

import logging
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from dpdforge.model.capture import Capture
from dpdforge.model.datasets import PUBLIC, load_capture
from dpdforge.model.errors import InputError, ToolError
from dpdforge.model.loading import ModelSource, load_model
from dpdforge.model.metrics import Scores, score
from dpdforge.model.model import Model, apply, located
from dpdforge.model.signals import DEFAULT_SPEC, Signal, SignalSpec, ofdm
from dpdforge.model.training.scoring import at_scale_of, twin_nmse_db

log = logging.getLogger(__name__)
_GENERATED_SAMPLES = 98_304


@dataclass(frozen=True)
class Setting:
    """`gain` is that of the linear amplifier wanted. With no data, signals are generated."""

    spec: SignalSpec
    gain: float | None
    data: str | None
    twin: Model | None
    unseen_twin: Model | None
    held: Capture | None = None  # In place of the one that `data` names.

    @classmethod
    def around(cls, model: Model, capture: Capture) -> "Setting":
        """Return that of `model`'s twins on `capture`, which is at their scale."""
        return cls(capture.spec, capture.gain, capture.name, model.twin, model.unseen_twin, capture)

    @property
    def twins(self) -> dict[str, Model]:
        """Those of `twin` and `unseen_twin` that there are."""
        roles = {"twin": self.twin, "unseen_twin": self.unseen_twin}
        return {role: twin for role, twin in roles.items() if twin}

    @cached_property
    def capture(self) -> Capture | None:
        """The measured data, unless it cannot be fetched or is no longer where it was."""
        if self.held or self.data is None:
            return self.held
        try:
            capture = load_capture(self.data, **({} if self.data in PUBLIC else asdict(self.spec)))
            return at_scale_of([self.twin], capture) if self.twin else capture
        except (ToolError, InputError) as error:
            log.warning("Using a generated signal in place of %s: %s", self.data, error)
            return None

    def signal(self, split: Literal["validation", "test"]) -> Signal:
        if self.capture:
            measured: Signal = getattr(self.capture, split).input
            return measured
        symbols = max(1, _GENERATED_SAMPLES // self.spec.symbol_samples)
        return ofdm(self.spec, symbols, seed=1 + (split == "test"))

    def signal_name(self, split: Literal["validation", "test"]) -> str:
        return f"the {split} split of {self.data}" if self.capture else "generated OFDM"

    def score(self, twin: Model, predistorted: Signal, original: Signal) -> Scores:
        """Score what `twin` makes of `predistorted`. With no known gain, the best fit counts."""
        output = apply(twin.module, predistorted)
        gain = self.gain or float(np.vdot(original, output).real / np.vdot(original, original).real)
        return score(output, gain * original, self.spec)

    def scores_by_twin(self, original: Signal, **predistorted: Signal) -> dict[str, Any]:
        """Return, for each twin's role, its name and the scores of each named signal through it."""
        return {
            role: {"name": twin.name}
            | {name: asdict(self.score(twin, x, original)) for name, x in predistorted.items()}
            for role, twin in self.twins.items()
        }

    def fit_nmse_db(self, twin: Model) -> float | None:
        """Return how well `twin` matches the measured output of the test split."""
        return twin_nmse_db(twin, self.capture, self.capture.test) if self.capture else None


def setting_of(
    model: Model,
    twin: ModelSource | None = None,
    data: str | Path | None = None,
    **signal: Any,
) -> Setting:
    """Return the model's own setting, with the twin or the data replaced where they are given.

    `signal` describes data whose files do not, as for `load_capture`.
    """
    amplifier = model.twin if twin is None else load_model(twin)
    known = [model, amplifier] if twin is None else [amplifier, model]
    spec, gain, source = (
        next((found for each in known if each and (found := getattr(each, fact))), None)
        for fact in ("spec", "gain", "data")
    )
    if amplifier and amplifier.twin:
        raise InputError(f"{amplifier.name} is a predistorter: give an amplifier's model as --twin")
    if data is not None or (signal and source):
        source = located(data or str(source))
        try:
            capture = load_capture(source, **signal)
        except InputError:
            if spec is None or signal:
                raise
            capture = load_capture(source, **asdict(spec))  # Files that do not state their rate.
        spec, gain = (
            capture.spec,
            (at_scale_of([amplifier], capture) if amplifier else capture).gain,
        )
    unseen = model.unseen_twin if twin is None else None
    return Setting(spec or DEFAULT_SPEC, gain, source, amplifier, unseen)
