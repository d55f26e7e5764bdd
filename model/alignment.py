"""Finding and removing the delay and phase between an amplifier's input and its recorded output."""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, signal

from dpdforge.model.capture import Split
from dpdforge.model.errors import InputError
from dpdforge.model.signals import Signal

_SEARCH_SAMPLES = 1 << 20  # The delay is sought in one stretch, so its cost does not grow.
_FIT_SAMPLES = 1 << 17
_REACH = 64  # The interpolator's taps on each side.
_EDGE = 16  # Nearer than this to an end of the record, it lacks too many of them.
_NEGLIGIBLE_SAMPLES = 1e-3
_RELATED = 0.7  # Less correlation than this leaves more error than signal.
_MAX_WANDER_DEG = 5.0
_MAX_SLIP = 0.1  # A change of delay that leaves an error of -20 dB.


@dataclass(frozen=True)
class Alignment:
    """The best fit of `output[n] = gain * input[n - delay_samples]`, in the files' own units."""

    delay_samples: float
    gain: complex
    already_aligned: bool


def align(raw: Split) -> tuple[Split, int, Alignment]:
    """Return the part where input and output overlap, and the input sample at which it starts.

    Only the output is changed: it is shifted in time and turned to the input's phase.
    """
    whole = _whole_delay(raw)
    raw, shift = _unrotated(raw, whole)
    paired = _overlap(raw, shift)
    fraction, is_significant = _fractional_delay(paired.strongest(_FIT_SAMPLES)[1])

    gain = paired.linear_gain
    if whole == 0 and not is_significant and _is_in_phase(gain):
        _refuse_drift(raw)
        return raw, 0, Alignment(fraction, gain, already_aligned=True)

    aligned, start = paired, max(0, -shift)
    if abs(fraction) > _NEGLIGIBLE_SAMPLES:
        # The input's first sample stays if it can, as a whole symbol would have to go with it.
        head = _EDGE if start else 0
        shifted = _overlap(Split(raw.input, _advance(raw.output, fraction)), shift)
        aligned, start = shifted[head : len(shifted) - _EDGE], start + head
    _refuse_drift(aligned)
    gain = aligned.linear_gain
    turned = Split(aligned.input, aligned.output * (abs(gain) / gain))
    return turned, start, Alignment(whole + fraction, gain, already_aligned=False)


def align_to(twin: Callable[[Signal], Signal], raw: Split) -> Split:
    """Return the strongest stretch, with its output timed like a twin's. Gain and phase stay.

    A twin keeps whatever delay its own capture was left with, so the input is no guide.
    """
    whole = _whole_delay(raw)
    pair = _overlap(*_unrotated(raw, whole)).strongest(_FIT_SAMPLES)[1]
    _refuse_drift(pair)
    already_aligned = (
        whole == 0 and _is_in_phase(pair.linear_gain) and not _fractional_delay(pair)[1]
    )
    fraction, is_significant = _fractional_delay(Split(twin(pair.input), pair.output))
    if already_aligned or not is_significant:
        return pair
    return Split(pair.input, _advance(pair.output, fraction))[_REACH:-_REACH]


def _is_in_phase(gain: complex) -> bool:
    return abs(cmath.phase(gain)) < math.radians(1)


def _unrotated(raw: Split, delay: int) -> tuple[Split, int]:
    """Undo the rotation of a looped waveform's record. Return it, and the delay that is left."""
    if _is_looped(raw, delay):
        return Split(raw.input, np.roll(raw.output, -delay)), 0
    return raw, delay


def _overlap(pair: Split, delay: int) -> Split:
    start, stop = max(0, -delay), len(pair) - max(0, delay)
    return Split(pair.input[start:stop], pair.output[start + delay : stop + delay])


def _correlation(pair: Split) -> float:
    size = np.linalg.norm(pair.input) * np.linalg.norm(pair.output)
    return float(abs(np.vdot(pair.input, pair.output)) / size) if size else 0.0


def _whole_delay(raw: Split) -> int:
    probe = raw.strongest(_SEARCH_SAMPLES)[1]
    source, response = probe.input - probe.input.mean(), probe.output - probe.output.mean()

    def search(pair: Split) -> int | None:
        reach = len(pair) // 2
        match = signal.correlate(pair.output, pair.input, method="fft")
        delay = int(abs(match[len(pair) - 1 - reach : len(pair) + reach]).argmax()) - reach
        return delay if _correlation(_overlap(pair, delay)) > _RELATED else None

    if (delay := search(Split(source, response))) is not None:
        return delay
    if search(Split(source, response.conj())) is not None:
        raise InputError(
            "the output's spectrum is the mirror image of the input's: exchange its I and Q"
        )
    raise InputError(
        f"the output does not resemble the input at any delay up to {len(probe) // 2:,} samples: "
        "check that they belong together, and share one sample rate and one centre frequency"
    )


def _is_looped(raw: Split, delay: int) -> bool:
    """A waveform played in a loop is recorded rotated: what one end lacks is at the other."""
    if abs(delay) < 256:  # Too little to tell by, or to miss.
        return False
    rest = _overlap(raw, delay - len(raw) if delay > 0 else delay + len(raw))
    return _correlation(rest) > 0.95 * _correlation(_overlap(raw, delay))


def _fractional_delay(pair: Split) -> tuple[float, bool]:
    """Return the delay of the best linear fit, and whether it matters.

    An amplifier's own memory looks like a little delay, which is not worth resampling for.
    """
    taper = signal.windows.tukey(len(pair), 0.2)
    source, response = np.fft.fft(pair.input * taper), np.fft.fft(pair.output * taper)
    turn = 2j * np.pi * np.fft.fftfreq(len(pair))

    def misfit(delay: float) -> float:
        return 1 - _correlation(Split(source, response * np.exp(turn * delay))) ** 2

    best = optimize.minimize_scalar(misfit, bounds=(-1, 1), options={"xatol": 1e-6})
    return float(best.x), bool(abs(best.x) > 0.1 or misfit(0) - best.fun > 0.1 * misfit(0) + 1e-12)


def _advance(samples: Signal, fraction: float) -> Signal:
    """Interpolate with a Kaiser-windowed sinc, which errs by under -90 dB to 0.47 of the rate."""
    times = np.arange(-_REACH, _REACH + 1) + fraction
    window = np.i0(10 * np.sqrt(1 - (times / (_REACH + 1)) ** 2)) / np.i0(10)
    advanced = np.zeros(len(samples) + 2 * _REACH, np.complex128)
    for start in range(0, len(samples), _FIT_SAMPLES):  # Block by block, to spare memory.
        block = signal.oaconvolve(samples[start : start + _FIT_SAMPLES], np.sinc(times) * window)
        advanced[start : start + len(block)] += block
    return advanced[_REACH:-_REACH]


def _refuse_drift(pair: Split) -> None:
    """One delay and one phase have to hold throughout, or a model would learn their average."""
    step = max(256, len(pair) // 16)
    parts = {start: pair[start : start + step] for start in range(0, len(pair) - step + 1, step)}
    levels = {start: float(np.linalg.norm(part.input)) for start, part in parts.items()}
    active = {start: parts[start] for start in parts if levels[start] > max(levels.values()) / 2}
    if len(active) < 2:
        return
    remedy = "lock the generator and the analyser to one reference"
    first, *_ = active.values()
    expected = _timing_error(first)
    for start, part in active.items():
        if _correlation(part) < _RELATED or abs(_timing_error(part) - expected) > _MAX_SLIP:
            raise InputError(
                f"the output stops following the input near sample {start:,}: look for dropped "
                f"samples, and {remedy}"
            )
    gains = np.array([part.linear_gain for part in active.values()])
    wander_deg = np.angle(gains * gains.mean().conjugate(), deg=True).std()
    if wander_deg > _MAX_WANDER_DEG:
        raise InputError(
            f"the output's phase drifts by {wander_deg:.0f} degrees rms, as a frequency offset "
            f"makes it: {remedy}"
        )


def _timing_error(pair: Split) -> float:
    """How much of the output is shaped like the input's slope, which a small delay adds."""
    gain, slope = pair.linear_gain or 1, np.gradient(pair.input)
    size = np.linalg.norm(slope) * np.linalg.norm(pair.input)
    return float(np.vdot(slope, pair.output / gain - pair.input).real / (size or 1))
