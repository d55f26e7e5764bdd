"""Comparing models with a capture, on one unbroken stream."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dpdforge.model.capture import Capture, Split
from dpdforge.model.errors import InputError
from dpdforge.model.metrics import Scores, nmse_db, score
from dpdforge.model.model import Model, apply
from dpdforge.model.networks._drifted import without_drift

_MOST_SAMPLES = 1 << 20  # More would take memory and time, and change no figure.
_PROBE_SAMPLES = 1 << 13
_SAME_SCALE = 0.05
_UNLIKE_DB = -15

logger = logging.getLogger(__name__)


def twin_nmse_db(twin: Model, capture: Capture, split: Split) -> float:
    """How closely a twin follows the measured output."""
    split = split[:_MOST_SAMPLES]
    return score(apply(twin.module, split.input), split.output, capture.spec).nmse_db


def scores_through(model: Model, twin: Model, capture: Capture, split: Split) -> Scores:
    """How linear a twin is behind a predistorter."""
    x = split.input[:_MOST_SAMPLES]
    return score(apply(twin.module, apply(model.module, x)), capture.gain * x, capture.spec)


def at_scale_of(twins: Sequence[Model], capture: Capture) -> Capture:
    """Return `capture` with its output, and so its gain, in the units of `twins`.

    A raw capture is brought to unit peak, which a twin that was fitted elsewhere need not share.
    """
    scales = [_scale(twin, capture) for twin in twins]
    for twin, scale in zip(twins, scales, strict=True):
        if abs(scale / scales[0] - 1) > 2 * _SAME_SCALE:
            raise InputError(
                f"{twin.name} has {scale / scales[0]:.2f} times the gain of {twins[0].name}: "
                "give twins that were fitted to one capture"
            )
    if abs(scales[0] - 1) < _SAME_SCALE:
        return capture
    splits = {
        name: Split(split.input, scales[0] * split.output)
        for name, split in vars(capture).items()
        if isinstance(split, Split)
    }
    units = replace(capture.units, output=capture.units.output / scales[0])
    return Capture(capture.name, capture.spec, scales[0] * capture.gain, **splits, units=units)


def _scale(twin: Model, capture: Capture) -> float:
    rate_hz = capture.spec.sample_rate_hz
    if twin.spec is not None and abs(twin.spec.sample_rate_hz / rate_hz - 1) > 1e-3:
        raise InputError(
            f"{twin.name} models an amplifier at {twin.spec.sample_rate_hz:g} samples a second, "
            f"and {capture.name} has {rate_hz:g}: leave --twin out to fit twins to this capture"
        )
    if twin.twin is not None:
        raise InputError(f"{twin.name} is a predistorter: give a twin, as `train pa` makes them")
    probe = capture.train.strongest(_PROBE_SAMPLES)[1]
    # Drift is no change of units.
    output = apply(without_drift(twin.module), probe.input)
    scale = float(np.linalg.norm(output) / np.linalg.norm(probe.output))
    if not 0 < scale < np.inf:
        raise InputError(f"{twin.name} puts out {output[-1]} for {capture.name}: give another twin")
    if (fit_db := nmse_db(output, scale * probe.output)) > _UNLIKE_DB:
        logger.warning(
            "%s is not the amplifier of %s: NMSE %.0f dB", twin.name, capture.name, fit_db
        )
    return scale
