"""A new capture, in the units that the twin was fitted in.

Training scales a capture to unit peak and turns it to the input's phase. That would take the drift
out, so here only the delay is removed, and the scale and phase of the first capture are used again.
"""

import cmath
import math
from functools import partial
from pathlib import Path

import numpy as np

from dpdforge.model.alignment import align_to
from dpdforge.model.capture import Capture, Split, Units
from dpdforge.model.datasets import PUBLIC, load_recording
from dpdforge.model.errors import InputError
from dpdforge.model.metrics import nmse_db
from dpdforge.model.model import Model, apply
from dpdforge.model.preparation import compression, refuse_unusable
from dpdforge.model.signals import SignalSpec
from dpdforge.model.waveform import regrowth

LEAST_SAMPLES = 2048
_PROBE_SAMPLES = 1 << 15
_TRAINING_SHARE = 0.8
_PEAKS = (0.6, 2.0)  # Lower, a capture says nothing of compression. Higher, no word can hold it.
MOST_DRIFT_DB, MOST_DRIFT_DEG = 3.0, 45.0
_UNLIKE_DB = -15


def recorded_units(twin: Model) -> Units:
    """Return the units of the files that `twin` was fitted to."""
    if "units" in twin.recipe:
        return Units.from_json(twin.recipe["units"])
    if twin.data in PUBLIC:
        return Units()
    raise InputError(
        f"{twin.name} does not record the scale and phase of its capture, so drift cannot be told "
        "from them: give that capture as --reference"
    )


def measured_units(
    reference: str | Path, twin: Model, spec: SignalSpec, full_scale: float | None
) -> Units:
    """Return the units in which `reference` shows the amplifier as `twin` has it."""
    samples = _samples(reference, spec)
    share = spec.bandwidth_hz / spec.sample_rate_hz
    probe = samples.strongest(_PROBE_SAMPLES)[1]
    if full_scale is None and regrowth(probe.input, share) > regrowth(probe.output, share):
        raise InputError(
            f"the input of {reference} is predistorted, so its peak is no guide to its scale: "
            "give the value that stands for 1.0 as --full-scale"
        )
    input_unit = full_scale or float(abs(samples.input).max())
    pair = _aligned(reference, Split(samples.input / input_unit, samples.output), twin)
    return Units(input_unit, _against(twin, pair).linear_gain)


def recapture(data: str | Path, twin: Model, spec: SignalSpec, units: Units) -> Capture:
    """Load `data`, which has only a training and a validation split."""
    samples = _samples(data, spec)
    pair = _aligned(data, Split(samples.input / units.input, samples.output / units.output), twin)
    compared = _against(twin, pair)
    drift = compared.linear_gain
    drift_db, drift_deg = 20 * math.log10(abs(drift)), math.degrees(cmath.phase(drift))
    if abs(drift_db) > MOST_DRIFT_DB or abs(drift_deg) > MOST_DRIFT_DEG:
        raise InputError(
            f"the output of {data} is {drift_db:+.1f} dB and {drift_deg:+.0f} degrees from "
            f"{twin.name}'s, which is a change of recorder rather than drift: give --reference, a "
            "capture that this recorder took before the drift"
        )
    if (fit_db := nmse_db(drift * compared.input, compared.output)) > _UNLIKE_DB:
        raise InputError(
            f"{twin.name} follows {data} to only {fit_db:.0f} dB: check that it is the same "
            f"amplifier, at {spec.sample_rate_hz:g} samples a second"
        )
    cut = round(_TRAINING_SHARE * len(pair))
    train, validation = pair[:cut], pair[cut:]
    if min(abs(train.input).max(), abs(validation.input).max()) < _PEAKS[0] / 2:
        raise InputError(f"{data} is idle for a long stretch at one end: cut that off")
    return Capture(str(data), spec, train.peak_gain, train, validation, validation, units=units)


def _samples(data: str | Path, spec: SignalSpec) -> Split:
    """Return what was saved, less any test split."""
    recording = load_recording(data)
    rate_hz = recording.settings.get("sample_rate_hz", spec.sample_rate_hz)
    if abs(rate_hz / spec.sample_rate_hz - 1) > 1e-3:
        raise InputError(
            f"{data} has {rate_hz:g} samples a second, and the design's twin "
            f"{spec.sample_rate_hz:g}: record at that rate"
        )
    return recording.samples[: recording.split_ends and recording.split_ends[1]]


def _aligned(data: str | Path, samples: Split, twin: Model) -> Split:
    try:
        if len(samples) < LEAST_SAMPLES:
            raise InputError(f"{len(samples):,} samples are too few: record {LEAST_SAMPLES:,}")
        refuse_unusable(samples)
        pair = align_to(partial(apply, twin.module), samples)
        _refuse_swapped(pair, twin)
        if not _PEAKS[0] <= (peak := float(np.abs(pair.input).max())) <= _PEAKS[1]:
            raise InputError(
                f"the input peaks at {peak:.3g} of full scale: record it at full drive, or give "
                "the value that stands for 1.0 as --full-scale"
            )
    except InputError as error:
        raise InputError(f"{data}: {error}") from None
    return pair


def _refuse_swapped(pair: Split, twin: Model) -> None:
    """Adapting to such a capture would double the distortion."""
    x = pair.input / abs(pair.input).max()
    if compression(pair) > 1 and compression(Split(x, apply(twin.module, x))) < 0.99:
        raise InputError(
            f"the input and the output look swapped, as the peaks grow where {twin.name} "
            "compresses them: exchange them"
        )


def _against(twin: Model, pair: Split) -> Split:
    return Split(apply(twin.module, pair.input), pair.output)
