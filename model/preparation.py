"""From a recording as it was saved to a capture that is checked, aligned, scaled and split."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from dpdforge.model.alignment import Alignment, align
from dpdforge.model.capture import Capture, Split, Units
from dpdforge.model.errors import InputError
from dpdforge.model.readers import Recording
from dpdforge.model.signals import SignalSpec
from dpdforge.model.waveform import count_carriers, find_symbols, occupied_share, regrowth

_MIN_SAMPLES = 256
_PROBE_SAMPLES = 1 << 19

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prepared:
    """A capture, and what was found on the way to it."""

    capture: Capture
    alignment: Alignment
    input_peak: float  # In the file's units; it is one in the capture.
    occupied_hz: float


def prepare(
    recording: Recording,
    sample_rate_hz: float | None = None,
    bandwidth_hz: float | None = None,
    carriers: int | None = None,
    symbol_samples: int | None = None,
) -> Prepared:
    """A setting comes from the caller, else from the files, else from the signal itself."""
    given = {
        "sample_rate_hz": sample_rate_hz,
        "bandwidth_hz": bandwidth_hz,
        "carriers": carriers,
        "symbol_samples": symbol_samples,
    }
    settings = recording.settings | {k: value for k, value in given.items() if value is not None}
    try:
        return _prepare(recording, settings, symbol_samples)
    except InputError as error:
        raise InputError(f"{recording.name}: {error}") from None


def _prepare(
    recording: Recording, settings: dict[str, float], symbol_samples: int | None
) -> Prepared:
    refuse_unusable(recording.samples)
    spec = _stated_spec(settings)
    aligned, start, alignment = align(recording.samples)
    if not alignment.already_aligned:
        logger.info("%s: removed a delay of %.3f samples", recording.name, alignment.delay_samples)

    probe_start, probe = aligned.strongest(_PROBE_SAMPLES)
    band_share = spec.bandwidth_hz / spec.sample_rate_hz
    _refuse_swapped(probe, band_share)
    occupied_hz = occupied_share(probe.input) * spec.sample_rate_hz
    if occupied_hz > 1.2 * spec.bandwidth_hz + 0.005 * spec.sample_rate_hz:
        raise InputError(
            f"the input occupies {occupied_hz:.3g} Hz around zero, but the bandwidth is given as "
            f"{spec.bandwidth_hz:g} Hz: give the width of all carriers together, and check the rate"
        )

    # Every split starts on a symbol, so that no window of a spectrum straddles a jump.
    step, origin = symbol_samples or 1, 0
    if symbols := find_symbols(probe.input, band_share):
        step, origin = symbols[0], start + probe_start + symbols[1]
    input_peak = float(abs(recording.samples.input).max())
    output_scale = _output_scale(aligned, input_peak, alignment)
    scaled = Split(aligned.input / input_peak, aligned.output / output_scale)
    splits = _split(scaled, start, recording, step, origin)
    turn = 1 if alignment.already_aligned else alignment.gain / abs(alignment.gain)
    units = Units(input_peak, output_scale * turn)

    if "symbol_samples" not in settings:
        window = step if symbols else min(spec.symbol_samples, *map(len, splits))
        spec = replace(spec, symbol_samples=window)
    if "carriers" not in settings:
        from_a_symbol = probe.input[(origin - start - probe_start) % step :]
        spec = replace(spec, carriers=count_carriers(from_a_symbol, spec))
    capture = Capture(recording.name, spec, splits[0].peak_gain, *splits, units=units)
    return Prepared(capture, alignment, input_peak, occupied_hz)


def _stated_spec(settings: dict[str, float]) -> SignalSpec:
    needed = {
        "sample_rate_hz": ("sample rate", "--rate HZ"),
        "bandwidth_hz": ("bandwidth", "--bandwidth HZ"),
    }
    if missing := [words for setting, words in needed.items() if setting not in settings]:
        things, options = zip(*missing, strict=True)
        raise InputError(
            f"the files do not state the {' or the '.join(things)}: give {' and '.join(options)}, "
            "or put input_signal_fs and bw_main_ch in a spec.json beside them"
        )
    counts = {name: value for name, value in settings.items() if name not in needed}
    for name, value in counts.items():
        if value % 1:
            raise InputError(f"{name} is {value}: give a whole number")
    whole = {name: int(value) for name, value in counts.items()}
    return SignalSpec(settings["sample_rate_hz"], settings["bandwidth_hz"], **whole)


def refuse_unusable(raw: Split) -> None:
    if len(raw) < _MIN_SAMPLES:
        raise InputError(f"{len(raw)} samples are too few: record at least {_MIN_SAMPLES}")
    for side, samples in vars(raw).items():
        if not samples.any():
            raise InputError(f"the {side} is all zeros: check that it was recorded")
        if not samples.imag.any():
            raise InputError(f"the {side} has no Q: record complex baseband samples")
        if min(samples.real.min(), samples.imag.min()) >= 0:
            raise InputError(
                f"the {side} is never negative, like offset-binary counts or magnitudes: "
                "save signed I and Q"
            )


def compression(pair: Split) -> float:
    """Return the gain at the input's peaks, over the gain as a whole."""
    peaks = abs(pair.input) >= np.quantile(abs(pair.input), 0.99)
    return abs(Split(pair.input[peaks], pair.output[peaks]).linear_gain / pair.linear_gain)


def _refuse_swapped(pair: Split, band_share: float) -> None:
    """An amplifier widens a spectrum, unless its input is predistorted; then it compresses."""
    if regrowth(pair.input, band_share) <= 2 * regrowth(pair.output, band_share) + 1e-8:
        return
    if compression(pair) > 0.995:
        raise InputError(
            "the input and the output look swapped, as the input leaks more into the adjacent "
            "channels and the output's peaks are not compressed: exchange them"
        )


def _output_scale(pair: Split, input_peak: float, alignment: Alignment) -> float:
    """Bring the output to unit peak, but keep the gain of data that someone has prepared.

    Models that were trained on such data elsewhere expect its gain.
    """
    output_peak = float(abs(pair.output).max())
    keep_gain = alignment.already_aligned and 0.25 <= output_peak / input_peak <= 4
    return input_peak if keep_gain else output_peak


def _split(pair: Split, start: int, recording: Recording, step: int, origin: int) -> list[Split]:
    """Cut at `origin` plus multiples of `step`. `pair` begins at the recording's sample `start`."""
    if len(pair) < 3.5 * step:
        step = 1
    first = (origin - start) % step
    if recording.split_ends:
        train_end, validation_end = (end - start for end in recording.split_ends)
    else:
        steps, (train, validation) = round((len(pair) - first) / step), recording.split_shares
        test_steps = max(1, round(steps * (1 - train - validation)))
        validation_end = first + step * (steps - test_steps)
        train_end = validation_end - step * max(1, round(steps * validation))
    if not first < train_end < validation_end - 16 < len(pair) - 32:
        raise InputError(
            f"training would end at sample {train_end + start:,} and validation at "
            f"{validation_end + start:,} of {len(pair) + start:,}: leave samples for each split"
        )
    splits = [pair[first:train_end], pair[train_end:validation_end], pair[validation_end:]]
    for name, split in zip(("training", "validation", "test"), splits, strict=True):
        if not split.input.any():
            raise InputError(f"the {name} split is silent: cut the silence off the recording")
    return splits
