"""Sizes the wrapper: its beats, its FIFOs and its latency."""

import math
from dataclasses import dataclass
from itertools import count

from dpdforge.hls.design import Design
from dpdforge.hls.pipeline import Pipeline
from dpdforge.hls.verilog.controller import GUARD_CYCLES
from dpdforge.hls.verilog.scheduler import address_bits
from dpdforge.hls.vitis.scheduler import default_loop_depth
from dpdforge.model.errors import InputError

BEATS = (1, 2, 4, 8, 16, 32)  # An RF-DAC takes up to 8.
FASTEST_CLOCK_HZ = 500e6  # What paths of 2 ns allow.
PLAYOUT_CYCLES = 8  # From the decision to fetch a word until the DAC takes its first beat.
ROUND_TRIP_WORDS = 24  # More than can pass while a FIFO's count crosses and comes back.
_CLOCK_TOLERANCE = 0.001  # Several times what two crystals differ by.
_SENDING_CYCLES = 3  # Into a word, into the RAM, and the count onto its wires; one more is on them.
_RECEIVING_CYCLES = 5  # Three registers, the comparison, and a first register that resolves late.
_DEALING_CYCLES = 6  # From a fetch, through the queue, to the core's port.
_VITIS_PORT_CYCLES = 64


def check_beat(beat: int | None) -> None:
    if beat is not None and beat not in BEATS:
        choices = ", ".join(map(str, BEATS))
        raise InputError(f"the converter's beat is {beat} samples: give one of {choices}")


def default_beat(design: Design) -> int:
    """Return the narrowest beat whose clock is no faster than the core's."""
    fastest = min(design.clock_hz, FASTEST_CLOCK_HZ)
    return next((beat for beat in BEATS if design.sample_rate_hz <= beat * fastest), BEATS[-1])


@dataclass(frozen=True)
class Radio:
    """A design behind converter streams of `beat` samples, one for each antenna."""

    design: Design
    beat: int

    @property
    def top(self) -> str:
        return f"{self.design.top}_radio"

    @property
    def antennas(self) -> list[str]:
        """What each has in its ports' names."""
        channels = self.design.plan.channels
        return [str(number) for number in range(channels)] if channels > 1 else [""]

    @property
    def clock_hz(self) -> float:
        return self.design.sample_rate_hz / self.beat

    @property
    def crossing_ns(self) -> float:
        """The longest that a crossing's wires may take, even if the core is run faster."""
        return 1e9 / max(FASTEST_CLOCK_HZ, self.clock_hz, self.design.clock_hz)

    @property
    def core_beat(self) -> int:
        return self.design.plan.samples_per_beat

    @property
    def word(self) -> int:
        """The samples that cross together: whole beats on both sides."""
        return math.lcm(self.beat * len(self.antennas), self.core_beat)

    @property
    def dac_beats(self) -> int:
        return self.word // (self.beat * len(self.antennas))

    @property
    def core_beats(self) -> int:
        return self.word // self.core_beat

    @property
    def least_core_clock_hz(self) -> float:
        """The lanes have 1% in hand, but the core's port may be busy on every clock."""
        beats_hz = self.design.interleaved.sample_rate_hz / self.core_beat
        return max(self.design.clock_hz * (1 - _CLOCK_TOLERANCE), beats_hz)

    @property
    def _opening_cycles(self) -> int:
        """How long the core may keep its port shut after a flush, for the first warm-up."""
        plan = self.design.interleaved.plan
        return 1 + math.ceil(plan.lead / self.core_beat) if plan.block else 1

    @property
    def input_bits(self) -> int:
        return address_bits(math.ceil(self._opening_cycles / self.core_beats) + ROUND_TRIP_WORDS)

    @property
    def queue_bits(self) -> int:
        """Half of the queue before the core is for beats that are on their way."""
        return 1 + address_bits(self.core_beats + _DEALING_CYCLES)

    def latency_cycles(self, core_cycles: float) -> int:
        """Return a latency, in converter clocks, that a core no slower than this always meets."""
        crossing = _SENDING_CYCLES + _RECEIVING_CYCLES
        core_side = crossing + _DEALING_CYCLES + self._opening_cycles + core_cycles
        # A word's first beat waits for its last, on the way in and on the way out.
        gathering = 2 * self.dac_beats - 1 - self.dac_beats / self.core_beats
        dac_side = crossing + gathering + PLAYOUT_CYCLES
        return math.ceil(dac_side + core_side * self.clock_hz / self.least_core_clock_hz)


def vitis_core_cycles(design: Design, pipeline: Pipeline) -> float:
    """Estimate the latency of the C++ from its timetable, with twice the Verilog's pipeline."""
    stream, depth = design.interleaved, default_loop_depth(design)
    plan, cycles_per_sample = stream.plan, stream.clock_hz / stream.sample_rate_hz
    passing = 2 * pipeline.latency_cycles + _VITIS_PORT_CYCLES + GUARD_CYCLES * design.control
    if plan.block is None:
        return passing + plan.lookahead * plan.lanes * cycles_per_sample
    # The timetable stops while it has no input, so a round lasts as long as its samples do.
    round_samples = plan.lanes * plan.block
    period = max(plan.steps, round_samples // plan.samples_per_beat)
    depth = next(n for n in count(depth) if math.gcd(n, period) == 1)
    rounds = 1 + (plan.steps * depth + passing) / period
    return rounds * round_samples * cycles_per_sample
